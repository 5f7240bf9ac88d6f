"""The host's commands. They parse and print; the work is in the Python API."""
