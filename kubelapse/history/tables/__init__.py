"""Any dataset as a table, for exports and frames."""
