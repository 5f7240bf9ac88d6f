"""Judging hypotheses on history. Nothing here needs the `extract` extra."""
