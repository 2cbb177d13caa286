"""Internal: facts computed from the IR."""
