"""Documents, parsed into text, tables and figures with page numbers."""
