"""AMD RDNA2 and RDNA3."""
