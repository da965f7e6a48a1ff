"""One module per store format, numbered in order."""
