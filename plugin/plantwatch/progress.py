"""Progress bars for long work. They show only on a terminal, and only for the main thread."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

_Item = TypeVar("_Item")


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Show a bar for the length of the block; call the result with each amount done."""
    if not sys.stderr.isatty() or threading.current_thread() is not threading.main_thread():
        yield lambda amount: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(description), total=total)
        yield lambda amount: bar.advance(task, amount)


def track(items: Sequence[_Item], description: str) -> Iterator[_Item]:
    with progress(description, len(items)) as advance:
        for item in items:
            yield item
            advance(1)
