"""The `limits` detector."""
