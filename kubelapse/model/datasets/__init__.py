"""A table of fields for each dataset. `catalog.py` lists them all."""
