"""The data that the other packages share: records, field tables, causes, times and label selectors."""
