"""Pure functions that judge recorded values."""
