"""The `nsibf` detector."""
