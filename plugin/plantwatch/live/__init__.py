"""Watching a running plant."""
