"""The instruction sets of RDNA 2 to 4: one table, and the encoder, decoder and printer that it drives."""
