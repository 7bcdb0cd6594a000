"""A small market of fictional companies, the same on every machine, for working with no vendor in reach."""
