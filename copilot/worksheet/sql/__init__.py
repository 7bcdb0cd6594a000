"""Read-only SQL, for what the language cannot say."""
