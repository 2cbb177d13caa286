"""The Python API. Only the names that `tepui` itself exports are public."""
