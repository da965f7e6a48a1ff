"""The HTTP server around the dashboard."""
