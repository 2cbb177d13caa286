"""Internal: checks of the compiler's own work."""
