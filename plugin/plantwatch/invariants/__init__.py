"""Invariants: their language, where they come from, and whether they hold."""
