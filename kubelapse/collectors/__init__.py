"""One file for each resource that is collected: where it is served, and how it is decoded."""
