"""Watching a running plant. `watch` drives all of it, and a value goes this way:

source      a plugin reads the wire, and gives `Updates`
inlets      a thread for each source; their updates merge as one array of `samples`
grid        `plantwatch.alignment` makes rows of them, while `jumps` judges odd timestamps
watch       the engine scores the rows, with `shelves` out of service; `vigil` keeps the health
outlets     results go to each `sink`, by a queue or by the `spool`, saved with a `checkpoint`
"""
