"""Turns what a cluster's collectors see into committed history."""
