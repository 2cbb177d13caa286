"""The rewrite rules, filed by subject. `tepui.opt.rule` explains the notation."""
