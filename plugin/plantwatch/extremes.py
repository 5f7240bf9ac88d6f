"""Running maxima in compiled loops."""

import numpy as np

from plantwatch.arrays import inlined


@inlined
def higher(value: float, other: float) -> float:
    """The higher of two; unknown if `value` is, while an unknown `other` is passed over.

    Adding zero stops the compiler from storing the result only if it changed. Such masked stores
    are several times slower than plain ones on many processors.
    """
    return (other if other > value else value) + np.float32(0)
