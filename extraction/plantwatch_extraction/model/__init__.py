"""Hypotheses from a language model: retrieval, the endpoint and the tree of questions."""
