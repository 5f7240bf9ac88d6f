"""Proposes invariants from plant documents."""
