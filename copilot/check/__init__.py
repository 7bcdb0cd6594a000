"""Rendering what a writer refers to, and checking what it types."""
