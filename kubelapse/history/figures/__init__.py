"""Figures over a range: totals, summaries, targets, audits and the report's review."""
