"""Proposes invariants from plant documents, and reports what history says of them."""
