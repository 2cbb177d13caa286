"""Valhall (Mali-G610)."""
