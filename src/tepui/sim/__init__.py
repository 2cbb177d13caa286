"""Internal: running shaders with no GPU."""
