"""Running maxima in compiled loops."""

from plantwatch.arrays import inlined, single


@inlined
def higher(value: float, other: float) -> float:
    """The higher of two; unknown if `value` is, while an unknown `other` is passed over.

    Adding zero stops the compiler from storing the result only if it changed. Such masked stores
    are several times slower than plain ones on many processors.
    """
    found: float = (other if other > value else value) + single(0)
    return found
