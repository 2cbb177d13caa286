"""Lets two 16-bit values share a VGPR. `narrow.py` chooses which, and `encode.py` names their halves."""
