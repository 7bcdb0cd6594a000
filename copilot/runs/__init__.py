"""Saved runs: storing them, checking them again, and exporting them."""
