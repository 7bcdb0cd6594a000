"""A company report's specialists, and the text that is built from what they find."""
