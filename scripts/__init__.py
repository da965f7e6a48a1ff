"""Tools for working on kubelapse. Run them as `python -m scripts.NAME`."""
