"""What the installed OpenBB can do."""
