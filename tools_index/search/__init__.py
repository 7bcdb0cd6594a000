"""Finding tools by keywords."""
