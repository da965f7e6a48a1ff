"""Every question that a reader asks. Commands, pages, exports and routes all ask `reader.Reader`."""
