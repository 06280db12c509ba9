"""Algorithm 1 of the paper: normalisation of a segment list to a fixed length and order."""

import numpy as np

from shapeopt.arrays import ComplexArray, FloatArray, compile_kernel

OVERSAMPLING_FACTOR = 1.3


def normalise_segments(segments: FloatArray, count: int, keep_order: bool = False) -> FloatArray:
    """Drop, merge and split segments until there are exactly `count`.

    Args:
        segments: (n, 4) rows of (x0, y0, x1, y1), or (n, 5) with a salience. Only rows with a
            salience are dropped; the others are merged in their input order.
        count: Number of segments to return.
        keep_order: Skip the paper's greedy ordering, which jumps across a ring's thin walls.

    Returns:
        (count, 4) segments, all zero if the input is empty.
    """
    if not len(segments):
        return np.zeros((count, 4))
    endpoints = np.array(segments[:, :4], float, order="C").view(complex)
    if segments.shape[1] > 4:
        salient = np.argsort(-segments[:, 4], kind="stable")[: int(OVERSAMPLING_FACTOR * count)]
        endpoints = _order_segments(endpoints[salient])
    endpoints = _split_segments(_merge_segments(endpoints, count), count)
    return (endpoints if keep_order else _order_segments(endpoints)).view(float)


@compile_kernel()
def _compute_merge_cost(a: ComplexArray, b: ComplexArray) -> float:
    """Return the cost of merging `b` onto the end of `a`: their gap plus a corner measure.

    The corner's measure is that of discrete contour evolution (Latecki and Lakaemper 1999).
    """
    first, second = a[1] - a[0], b[1] - b[0]
    turn = abs(np.angle(second * first.conjugate()))
    corner = turn * abs(first) * abs(second) / (abs(first) + abs(second) + 1e-300)
    return float(corner + abs(b[0] - a[1]))


@compile_kernel()
def _merge_segments(endpoints: ComplexArray, count: int) -> ComplexArray:
    """Merge the lowest-cost neighbours until at most `count` segments are left."""
    total = len(endpoints)
    predecessors, successors = np.arange(total) - 1, np.arange(total) + 1
    costs, kept = np.full(total, np.inf), np.ones(total, np.bool_)
    for i in range(total - 1):
        costs[i] = _compute_merge_cost(endpoints[i], endpoints[i + 1])
    for _ in range(total - count):
        i = int(costs.argmin())
        removed = successors[i]
        endpoints[i, 1], successors[i], kept[removed] = (
            endpoints[removed, 1],
            successors[removed],
            False,
        )
        costs[i] = costs[removed] = np.inf
        if successors[i] < total:
            predecessors[successors[i]], costs[i] = (
                i,
                _compute_merge_cost(endpoints[i], endpoints[successors[i]]),
            )
        if predecessors[i] >= 0:
            costs[predecessors[i]] = _compute_merge_cost(endpoints[predecessors[i]], endpoints[i])
    return endpoints[kept]


@compile_kernel()
def _split_segments(endpoints: ComplexArray, count: int) -> ComplexArray:
    """Halve the longest segment until there are `count`."""
    result = np.zeros((count, 2), np.complex128)
    for i in range(len(endpoints)):
        result[i, 0], result[i, 1] = endpoints[i, 0], endpoints[i, 1]
    for total in range(len(endpoints), count):
        longest = np.abs(result[:total, 1] - result[:total, 0]).argmax()
        for i in range(total, longest, -1):
            result[i, 0], result[i, 1] = result[i - 1, 0], result[i - 1, 1]
        result[longest, 1] = result[longest + 1, 0] = (result[longest, 0] + result[longest, 1]) / 2
    return result


@compile_kernel()
def _order_segments(endpoints: ComplexArray) -> ComplexArray:
    """Order greedily: each segment starts at the unused endpoint nearest to the previous end.

    The first starts nearest to the reference: a horizontal segment of mean length on the centroid.
    """
    last, half_width = endpoints.mean(), np.abs(endpoints[:, 1] - endpoints[:, 0]).mean() / 2
    result, free = np.empty_like(endpoints), np.ones(len(endpoints), np.bool_)
    for index in range(len(endpoints)):
        min_squared, nearest, start = np.inf, 0, 0
        for i in np.flatnonzero(free):
            for end in range(2):
                gap = endpoints[i, end] - last
                squared = max(abs(gap.real) - half_width, 0.0) ** 2 + gap.imag**2
                if squared < min_squared:
                    min_squared, nearest, start = squared, int(i), end
        result[index, 0], result[index, 1] = (
            endpoints[nearest, start],
            endpoints[nearest, 1 - start],
        )
        last, half_width, free[nearest] = result[index, 1], np.float64(0), False
    return result
