"""Tables, formulas, findings and the figure check. Nothing here talks to a model."""
