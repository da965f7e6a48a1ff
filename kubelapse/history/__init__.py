"""Questions about a time range or a moment, answered from the store."""
