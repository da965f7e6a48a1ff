"""Run them with `make bench`. docs/performance.md has the figures."""
