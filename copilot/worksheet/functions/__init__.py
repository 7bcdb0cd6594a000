"""The functions that are written in Python. Each module registers its own; see registry.MODULES."""
