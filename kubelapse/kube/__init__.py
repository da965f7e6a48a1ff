"""Talks to a cluster: credentials, requests, discovery and the list-and-watch loop."""
