"""Tells people when an incident opens, gets worse and closes."""
