"""Internal: source and SPIR-V to IR."""
