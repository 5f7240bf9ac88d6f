"""Self-contained HTML pages: the report on a recording, and the parts that others reuse."""
