"""Reads SPIR-V into Tepui's IR."""

from tepui.frontend.spirv.reader import read_spirv

__all__ = ["read_spirv"]
