"""Hypotheses that need no model: from tag tables, naming conventions and the text."""
