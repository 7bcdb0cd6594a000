"""The roles that a model plays, and their prompts."""
