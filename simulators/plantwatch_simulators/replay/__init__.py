"""Serving a recording as the plant that a config describes."""
