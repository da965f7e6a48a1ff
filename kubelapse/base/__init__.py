"""What any part may need, and nothing about clusters: times, intervals, labels, errors and retries."""
