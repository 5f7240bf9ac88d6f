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


def compiled(function: _Function) -> _Function:
    """Compile with numba: cached on disk, without the GIL, dividing by zero as NumPy does."""
    from numba import njit

    return cast(_Function, njit(cache=True, nogil=True, error_model="numpy")(function))
