"""The long-running process: it supervises the recorders, retention, schedules and notification routes."""
