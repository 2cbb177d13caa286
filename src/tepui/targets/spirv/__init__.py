"""Optimised SPIR-V as a target."""
