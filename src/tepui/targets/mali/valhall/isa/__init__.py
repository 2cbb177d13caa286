"""The Valhall instruction set: its table, encoder, decoder and printer."""
