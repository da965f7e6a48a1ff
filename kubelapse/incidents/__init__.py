"""Rules turn records into signals, and the signals that last become incidents."""
