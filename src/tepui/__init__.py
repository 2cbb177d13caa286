"""Tepui: an offline GPU shader compiler."""

__version__ = "0.1.0"
