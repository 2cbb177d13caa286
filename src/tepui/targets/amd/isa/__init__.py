"""The RDNA 2 and RDNA 3 instruction sets: one table, and the encoder, decoder and printer that it drives."""
