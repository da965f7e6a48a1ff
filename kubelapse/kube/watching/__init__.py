"""Keeps up with one resource: the reflector, its lists and its watches."""
