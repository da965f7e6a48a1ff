"""What happened, in words: the timeline and the postmortem."""
