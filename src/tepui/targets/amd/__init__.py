"""AMD RDNA 2, RDNA 3 and RDNA 4."""
