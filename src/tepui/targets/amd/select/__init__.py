"""Instruction selection: IR to AMD machine IR."""
