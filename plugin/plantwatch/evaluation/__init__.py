"""Measuring detection against labels, which nothing else reads."""
