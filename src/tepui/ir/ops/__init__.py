"""The op table. `op.py` says what an entry holds; each other module declares a family."""
