"""Internal: one package for each family of targets."""
