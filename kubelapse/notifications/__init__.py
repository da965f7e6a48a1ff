"""Tells people when an incident opens and closes."""
