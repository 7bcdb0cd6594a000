"""The language between the model and the data: named lines of formulas over rows with units and lineage."""
