"""Instruction selection for Bifrost and Valhall, whose operations are much the same."""
