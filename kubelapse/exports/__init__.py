"""CSV files, on request and on a schedule."""
