"""Names for array types, and the decorator for hot loops."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Arrays = dict[str, NDArray[Any]]

_Function = TypeVar("_Function", bound=Callable[..., Any])


single: Any = np.float32
"""Single precision, untyped so that compiled loops can mix it with `float`."""
at = np.uint64
"""An index known not to be negative. Loops over such indices are vectorised."""


def compiled(function: _Function, **options: Any) -> _Function:
    """Compile with numba: cached on disk, without the GIL, dividing by zero as NumPy does."""
    from numba import njit

    return cast(_Function, njit(cache=True, nogil=True, error_model="numpy", **options)(function))


def reordered(function: _Function) -> _Function:
    """Compile so that sums may be added up in any order, which lets them be vectorised."""
    return compiled(function, fastmath={"reassoc", "contract"})


def inlined(function: _Function) -> _Function:
    """Compile into each compiled caller. A caller that passes a count of rows as the constant 1
    gets a copy without loops over rows, which would take most of the time of a live step."""
    return compiled(function, forceinline=True)
