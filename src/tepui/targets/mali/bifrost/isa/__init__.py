"""Bifrost machine code: the instruction table, clause packing, decoding and printing."""
