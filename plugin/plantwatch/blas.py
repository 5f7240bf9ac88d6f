"""Keeping NumPy's matrix products to one thread."""

from contextlib import AbstractContextManager
from functools import cache

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)


def one_thread() -> AbstractContextManager[object]:
    """For many small products, between which idle threads would spin and take a core."""
    limit: AbstractContextManager[object] = _controller().limit(limits=1, user_api="blas")
    return limit
