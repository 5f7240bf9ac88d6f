"""The `residual` detector."""
