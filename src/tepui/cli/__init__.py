"""The `tepui` command. Each subcommand is the `command` of the module that has its name."""
