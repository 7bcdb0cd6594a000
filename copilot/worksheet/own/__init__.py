"""The user's own tables and portfolio, as values of the language."""
