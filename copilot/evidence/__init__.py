"""The records that answers rest on: tables, sources, findings and figures."""
