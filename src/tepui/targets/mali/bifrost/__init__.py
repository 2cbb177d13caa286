"""Arm Mali Bifrost."""
