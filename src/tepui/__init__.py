"""Tepui: an offline GPU shader compiler."""
