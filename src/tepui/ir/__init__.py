"""Internal: the SSA intermediate representation."""
