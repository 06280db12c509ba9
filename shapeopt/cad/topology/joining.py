"""Joins curves end to end, by distance, into chains and closed loops."""

from collections.abc import Sequence

import numpy as np
import shapely

from shapeopt.arrays import BoolArray, FloatArray, IntArray
from shapeopt.cad import limits
from shapeopt.cad.drawing import GeometryArray

FORK_RADIUS = 1e-5
"""Fraction of `gap` within which three ends coincide, and so form a fork."""


def make_lines(curves: Sequence[FloatArray]) -> GeometryArray:
    """Convert (n, 2) point arrays to LineStrings, without duplicates and zero-length curves."""
    curves = [points for points in curves if len(points) > 1]
    if not curves:
        return np.empty(0, object)
    indices = np.repeat(np.arange(len(curves)), [len(points) for points in curves])
    lines: GeometryArray = shapely.linestrings(np.concatenate(curves) + 0.0, indices=indices)
    lines = lines[shapely.length(lines) > 0]
    distinct = {key: index for index, key in enumerate(shapely.to_wkb(shapely.normalize(lines)))}
    return np.asarray(lines[list(distinct.values())])


def get_endpoints(lines: GeometryArray) -> FloatArray:
    """Return (2n, 2) points, in which rows 2i and 2i + 1 are the ends of line i."""
    points: FloatArray = shapely.get_coordinates(lines)
    counts = shapely.get_num_coordinates(lines)
    stops = np.cumsum(counts)
    return np.asarray(points[np.column_stack([stops - counts, stops - 1]).ravel()])


def get_segments(lines: GeometryArray) -> FloatArray:
    """Return the (n, 2, 2) start and end points of all edges of nonzero length."""
    points, index = shapely.get_coordinates(lines, return_index=True)
    segments = np.stack([points[:-1], points[1:]], axis=1)[index[:-1] == index[1:]]
    return np.asarray(segments[(segments[:, 0] != segments[:, 1]).any(axis=1)])


def join_lines(lines: GeometryArray, gap: float) -> GeometryArray:
    """Join `lines` into the longest chains, wherever exactly two ends meet within `gap`."""
    is_closed = shapely.is_closed(lines)
    if is_closed.all():
        return lines
    merged = shapely.get_parts(shapely.line_merge(shapely.multilinestrings(lines[~is_closed])))
    lines = np.concatenate([lines[is_closed], merged])
    is_closed = shapely.is_closed(lines)
    if is_closed.all():
        return lines
    open_lines = lines[~is_closed]
    partners = pair_endpoints(get_endpoints(open_lines), gap, gap * FORK_RADIUS)
    points, counts = shapely.get_coordinates(open_lines), shapely.get_num_coordinates(open_lines)
    first_indices = np.cumsum(counts) - counts
    chains = []
    for route, is_loop in trace_routes(partners):
        line_indices, is_reversed = np.divmod(route, 2)
        # The first point of the next line replaces the last point of each line.
        lengths = counts[line_indices] - 1
        entries = first_indices[line_indices] + is_reversed * lengths
        lengths[-1] += 1
        steps = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        directions = np.repeat(1 - 2 * is_reversed, lengths)
        chain = points[np.repeat(entries, lengths) + directions * steps]
        if is_loop:
            chain[-1] = chain[0]
        chains.append(chain)
    return np.concatenate([lines[is_closed], make_lines(chains)])


def pair_endpoints(
    endpoints: FloatArray, max_distance: float, fork_radius: float | None = None
) -> IntArray:
    """Pair endpoints greedily, the nearest first.

    Args:
        endpoints: (n, 2) points.
        max_distance: Largest distance within a pair.
        fork_radius: If given, points with two others within this distance stay unpaired.

    Returns:
        The index of each point's partner, or -1.
    """
    distances, neighbours = _query_neighbours(endpoints, max_distance, 4)
    is_eligible = np.isfinite(distances) & (neighbours != np.arange(len(endpoints))[:, None])
    if fork_radius is not None:
        is_fork = np.append(distances[:, 2] < fork_radius, True)
        is_eligible &= ~is_fork[:-1, None] & ~is_fork[neighbours]
    order = np.argsort(distances[is_eligible], kind="stable")
    partners = [-1] * len(endpoints)
    pairs = np.column_stack([np.nonzero(is_eligible)[0], neighbours[is_eligible]])[order]
    for first, second in pairs.tolist():
        if partners[first] < 0 and partners[second] < 0:
            partners[first], partners[second] = second, first
    return np.array(partners)


def trace_routes(partners: IntArray) -> list[tuple[list[int], bool]]:
    """Return each chain as the endpoints through which its lines are entered, and if it closes."""
    following = partners.tolist()
    is_visited = [False] * (len(following) // 2)
    routes = []
    for start in (*np.flatnonzero(partners < 0).tolist(), *range(0, len(following), 2)):
        route, endpoint = [], start
        while endpoint >= 0 and not is_visited[endpoint // 2]:
            is_visited[endpoint // 2] = True
            route.append(endpoint)
            endpoint = following[endpoint ^ 1]
        if route:
            routes.append((route, endpoint >= 0))
    return routes


def remove_retracing_lines(
    lines: GeometryArray, outlines: GeometryArray, gap: float
) -> GeometryArray:
    """Return the `lines` that do not merely run along `outlines`, as a marked edge does."""
    if not len(lines) or not len(outlines):
        return lines
    overlap_count = estimate_overlap_count(shapely.STRtree(outlines), lines)
    limits.enforce_limit(overlap_count, limits.MAX_OVERLAPS, "overlapping curves")
    outline = shapely.multilinestrings(shapely.get_parts(outlines))
    shapely.prepare(outline)
    is_distinct = np.zeros(len(lines), bool)
    for fraction in np.linspace(0, 1, 14):
        samples = shapely.line_interpolate_point(lines[~is_distinct], fraction, normalized=True)
        is_distinct[~is_distinct] = ~shapely.dwithin(outline, samples, 2 * gap)
    return lines[is_distinct]


def estimate_overlap_count(tree: shapely.STRtree, geometries: GeometryArray) -> float:
    """Estimate from 100 of `geometries` how many bounding boxes they overlap in `tree`."""
    sample = geometries[:: len(geometries) // 100 + 1]
    return float(tree.query(sample).shape[1] / len(sample) * len(geometries))


def find_free_endpoints(endpoints: FloatArray, gap: float) -> BoolArray:
    """Return which of (n, 2) endpoints have no other within `gap`."""
    return np.asarray(np.isinf(_query_neighbours(endpoints, gap, 2)[0][:, 1]))


def find_neighbour_pairs(points: FloatArray, radius: float, count: int) -> IntArray:
    """Return (2, m) indices that pair each point with its `count` nearest within `radius`."""
    distances, neighbours = _query_neighbours(points, radius, count)
    indices, ranks = np.nonzero(np.isfinite(distances))
    return np.array([indices, neighbours[indices, ranks]])


def label_components(pairs: IntArray, count: int) -> IntArray:
    """Label the connected components of `count` nodes that (2, m) index `pairs` connect."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(count, count))
    labels: IntArray = connected_components(graph, directed=False)[1]
    return labels


def group_indices(labels: IntArray) -> list[IntArray]:
    """Return the indices of the elements that have each label, from 0 upwards."""
    return list(np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1]))


def _query_neighbours(points: FloatArray, radius: float, count: int) -> tuple[FloatArray, IntArray]:
    from scipy.spatial import KDTree

    tree = KDTree(points, balanced_tree=False)
    distances, neighbours = tree.query(points, k=count, distance_upper_bound=radius)
    return distances, neighbours
