"""Documents that the history writes: the report and the postmortem."""
