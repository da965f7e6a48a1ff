"""One dataset over time: its rows, its gaps, and series for charts."""
