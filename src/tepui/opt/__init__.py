"""Internal: passes over the IR."""
