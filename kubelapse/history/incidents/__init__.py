"""Incidents as readers see them, with the mutes and planned work that cover them."""
