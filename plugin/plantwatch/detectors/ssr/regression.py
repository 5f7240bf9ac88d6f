"""Least squares with an intercept in a sliding window, from running sums.

A window is a ring of hops, each summed to its count, means and centred cross-products. The
window's sums join the hops of this lap of the ring to the tail of the lap before. Nothing is ever
subtracted, so rounding cannot build up and a spike leaves no trace once it is out of the window.

>>> x = np.arange(6.0)
>>> fits = trace(np.array([x, 2 * x + 1]), np.array([0, 1]), np.array([0, 6]), 4, 2)[1]
>>> fits[:, [SSR, INTERCEPT, SLOPES]]
array([[nan, nan, nan],
       [ 0.,  1.,  2.],
       [ 0.,  1.,  2.]])
"""

import numpy as np

from plantwatch.arrays import Floats, Ints, at, compiled, inlined, reordered

SSR, INTERCEPT, SLOPES = range(3)
"""The columns of a fit. After the slopes comes each regressor's excitation: the sum of squares
of the part of it that the others do not explain, or 0 where its slope cannot be told."""
KNOWN = 0.75
"""The share of a window's rows that must be known."""
FILLED, _SLOT, _WARM, _HEADER = range(4)  # the start of a window's memory
_COLLINEAR = 1e-11  # of a regressor's sum of squares
_CONSTANT = 1e-28  # of its squared mean: only the last few bits move


def memory_size(columns: int, window: int, hop: int) -> int:
    """The length of a window's memory, which starts as zeros.

    It holds the header, the rows of the open hop, a matrix to solve in, and sums: the window's,
    this lap's, each hop's, and an empty one.
    """
    sums = 1 + columns + columns * (columns + 1) // 2
    return _HEADER + columns * (hop + columns) + sums * (window // hop + 3)


def trace(nodes: Floats, columns: Ints, edges: Ints, window: int, hop: int) -> tuple[Ints, Floats]:
    """The last row of every hop in the segments between `edges`, and the fit of its window."""
    lengths = np.diff(edges)
    long = lengths >= window
    ends = np.empty((lengths[long] // hop).sum(), np.int64)
    fits = np.empty((len(ends), 2 * len(columns)))
    done = 0
    for first, end in zip(edges[:-1][long], edges[1:][long], strict=True):
        memory = np.zeros(memory_size(len(columns), window, hop))
        count = (end - first) // hop
        _trace(nodes, columns, first, window, hop, memory, fits[done : done + count])
        ends[done : done + count] = np.arange(first + hop - 1, end, hop)
        done += count
    return ends, fits


@compiled
def _trace(
    nodes: Floats, columns: Ints, row: int, window: int, hop: int, memory: Floats, fits: Floats
) -> None:
    for fit in range(len(fits)):
        take_rows(nodes, columns, 0, len(columns), row + fit * hop, hop, hop, memory, 0)
        refit(memory, len(columns), window, hop, fits, fit)


@inlined
def take_rows(
    nodes: Floats,
    index: Ints,
    first: int,
    width: int,
    row: int,
    count: int,
    hop: int,
    memory: Floats,
    start: int,
) -> None:
    """Add `count` rows to the open hop of the window whose memory is at `start`.

    Its columns are the rows of `nodes` that `index` names from `first` on, the target last.
    """
    filled = int(memory[at(start + FILLED)])
    for column in range(width):
        node, to = at(index[at(first + column)]), start + _HEADER + column * hop + filled
        for t in range(count):
            memory[at(to + t)] = nodes[node, at(row + t)]
    memory[at(start + FILLED)] = filled + count


@compiled
def refit(memory: Floats, width: int, window: int, hop: int, fits: Floats, fit: int) -> None:
    """Move the window on by the open hop, which must be full, and write its fit to `fits[fit]`."""
    hops, size = window // hop, 1 + width + width * (width + 1) // 2
    matrix = _HEADER + width * hop
    whole = matrix + width * width
    lap = whole + size
    ring = lap + size
    slot = int(memory[_SLOT])
    if not _sum_hop(memory, ring + slot * size, width, hop, hop):
        _sum_hop(memory, ring + slot * size, width, hop, _pack_known(memory, width, hop))
    if hops == 1:
        whole = ring
    else:
        _join(memory, lap, lap, ring + slot * size, width)
        _join(memory, whole, lap, ring + (slot + 1) * size, width)
    memory[FILLED], memory[_SLOT] = 0, slot + 1
    if slot + 1 == hops:
        for tail in range(ring + (hops - 2) * size, ring, -size):
            _join(memory, tail, tail, tail + size, width)
        for cell in range(lap, ring):
            memory[at(cell)] = 0.0
        memory[_WARM], memory[_SLOT] = 1, 0
    if memory[_WARM] and memory[whole] >= max(KNOWN * window, width + 1):
        _solve(memory, whole, matrix, width, window, fits, fit)
    else:
        for cell in range(2 * width):
            fits[fit, cell] = np.nan


@reordered
def _sum_hop(memory: Floats, sums: int, width: int, hop: int, count: int) -> bool:
    """Sum the first `count` rows of the open hop about the first. False if a value is unknown."""
    memory[sums] = count
    share, product = 1.0 / max(count, 1), sums + 1 + width
    for i in range(width):
        x, total = at(_HEADER + i * hop), 0.0
        x0 = memory[x]
        for t in range(at(count)):
            total += memory[x + t] - x0
        if np.isnan(total):
            return False
        memory[at(sums + 1 + i)] = total * share
        for j in range(i + 1):
            y, products = at(_HEADER + j * hop), 0.0
            y0 = memory[y]
            for t in range(at(count)):
                products += (memory[x + t] - x0) * (memory[y + t] - y0)
            memory[at(product)] = products - total * memory[at(sums + 1 + j)]
            product += 1
    for i in range(width if count else 0):
        memory[at(sums + 1 + i)] += memory[at(_HEADER + i * hop)]
    return True


@compiled
def _pack_known(memory: Floats, width: int, hop: int) -> int:
    """Move the open hop's known rows to its start, and count them."""
    count = 0
    for t in range(hop):
        known = 1
        for x in range(_HEADER, _HEADER + width * hop, hop):
            memory[x + count] = memory[x + t]
            known &= not np.isnan(memory[x + t])
        count += known
    return count


@compiled
def _join(memory: Floats, into: int, a: int, b: int, width: int) -> None:
    """The sums of two sets of rows together (Chan, Golub and LeVeque). `into` may be `a`."""
    count = memory[a] + memory[b]
    share = memory[b] / max(count, 1.0)
    weight, product = memory[a] * share, 1 + width
    for i in range(1, width + 1):
        gap = (memory[at(b + i)] - memory[at(a + i)]) * weight
        for j in range(1, i + 1):
            cross = gap * (memory[at(b + j)] - memory[at(a + j)])
            memory[at(into + product)] = memory[at(a + product)] + memory[at(b + product)] + cross
            product += 1
    for i in range(1, width + 1):
        memory[at(into + i)] = memory[at(a + i)] + (memory[at(b + i)] - memory[at(a + i)]) * share
    memory[into] = count


@compiled
def _solve(
    memory: Floats, sums: int, matrix: int, width: int, window: int, fits: Floats, fit: int
) -> None:
    """Sweep each regressor in turn, passing over any that is constant or collinear."""
    count, terms, cells = memory[sums], width - 1, sums + 1 + width
    excitation, rank, tangled = SLOPES + terms, 1, False
    for i in range(width):
        for j in range(i + 1):
            memory[at(matrix + i * width + j)] = memory[at(cells)]
            memory[at(matrix + j * width + i)] = memory[at(cells)]
            cells += 1
    for k in range(terms):
        pivots = matrix + k * width
        pivot, squares = memory[at(pivots + k)], memory[at(sums + 1 + width + k * (k + 3) // 2)]
        constant = squares <= _CONSTANT * count * memory[at(sums + 1 + k)] ** 2
        swept = not constant and pivot > _COLLINEAR * squares
        fits[fit, at(excitation + k)] = swept
        if not swept:
            tangled |= not constant
            continue
        rank += 1
        inverse = 1.0 / pivot
        for i in range(width):
            if i != k:
                cells = matrix + i * width
                factor = memory[at(cells + k)] * inverse
                for j in range(width):
                    memory[at(cells + j)] -= factor * memory[at(pivots + j)]
                memory[at(cells + k)] = -factor
        for j in range(width):
            memory[at(pivots + j)] *= inverse
        memory[at(pivots + k)] = inverse
    intercept = memory[sums + width]
    for k in range(terms):
        swept = fits[fit, at(excitation + k)] > 0
        slope = memory[at(matrix + k * width + terms)] if swept else 0.0
        intercept -= slope * memory[at(sums + 1 + k)]
        fits[fit, at(SLOPES + k)] = slope
        told = swept and not tangled
        fits[fit, at(excitation + k)] = 1.0 / memory[at(matrix + k * width + k)] if told else 0.0
    fits[fit, INTERCEPT] = intercept
    ssr = max(memory[matrix + width * width - 1], 0.0)
    fits[fit, SSR] = ssr if count == window else ssr * (window - rank) / (count - rank)
