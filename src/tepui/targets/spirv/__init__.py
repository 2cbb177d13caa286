"""Writes IR as SPIR-V for Vulkan 1.1."""
