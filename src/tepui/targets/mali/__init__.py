"""Arm Mali Bifrost and Valhall."""
