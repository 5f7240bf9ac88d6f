"""The `ssr` detector."""
