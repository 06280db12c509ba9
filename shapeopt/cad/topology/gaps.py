"""Detects open chains that are an outline with a gap, and not stray lines."""

import numpy as np
import shapely

from shapeopt.arrays import BoolArray, FloatArray
from shapeopt.cad.drawing import DrawingError, GeometryArray, format_point
from shapeopt.cad.topology.joining import (
    find_free_endpoints,
    find_neighbour_pairs,
    get_endpoints,
    group_indices,
    label_components,
    pair_endpoints,
    trace_routes,
)

type Gap = tuple[FloatArray, FloatArray]

MAX_GAP_FRACTION = 0.1
"""Largest fraction of a broken outline's length that its gaps make up."""


def reject_open_outline(chains: GeometryArray, material: shapely.Geometry, gap: float) -> None:
    """Raise a DrawingError if `chains` nearly close, or surround or exceed the `material`."""
    ends = (
        _find_gap_in_ring(chains, gap)
        or _find_gap_in_surrounding_network(chains, material, gap)
        or _find_ends_of_larger_chain(chains, material)
    )
    if ends:
        raise DrawingError(
            f"the outline is open, with a gap of {np.hypot(*(ends[0] - ends[1])):.3g} between "
            f"{format_point(ends[0])} and {format_point(ends[1])}: close it, join the ends with a "
            "larger `gap`, or set `wall` if it is a centre line",
            locations=ends,
        )


def is_bent(chains: GeometryArray) -> BoolArray:
    """Return which open chains are noticeably longer than the distance between their ends."""
    ends = get_endpoints(chains)
    return np.asarray(shapely.length(chains) > 1.02 * np.hypot(*(ends[::2] - ends[1::2]).T))


def _find_gap_in_ring(chains: GeometryArray, gap: float) -> Gap | None:
    """Return the widest gap in a ring of chains that short jumps would close."""
    ends, lengths = get_endpoints(chains), shapely.length(chains)
    partners = pair_endpoints(ends, MAX_GAP_FRACTION * lengths.sum())
    for route in (np.array(route) for route, is_loop in trace_routes(partners) if is_loop):
        starts, stops = ends[route], ends[partners[route]]
        jumps, drawn_length = np.hypot(*(starts - stops).T), lengths[route // 2].sum()
        if jumps.sum() > MAX_GAP_FRACTION * drawn_length:
            continue
        # Two parallel lines also form a ring with short jumps, but it is no wider than the jumps.
        ring = shapely.multilinestrings(chains[route // 2])
        hull = ring.convex_hull
        if hull.area > max(0.6 * jumps.max() * hull.length, gap * drawn_length):
            shapely.prepare(ring)
            is_overlap = shapely.dwithin(ring, shapely.points((starts + stops) / 2), gap / 4)
            widest = np.argmax(np.where(is_overlap, 1e-9 * jumps, jumps))
            return starts[widest], stops[widest]
    return None


def _find_gap_in_surrounding_network(
    chains: GeometryArray, material: shapely.Geometry, gap: float
) -> Gap | None:
    """Return the nearest two free ends of connected chains that surround the material."""
    pairs = find_neighbour_pairs(get_endpoints(chains), gap, 4) // 2
    for members in group_indices(label_components(pairs, len(chains))):
        if len(members) > 2 and shapely.multilinestrings(chains[members]).convex_hull.contains(
            material
        ):
            ends = get_endpoints(chains[members])
            ends = ends[find_free_endpoints(ends, gap)]
            partners = pair_endpoints(ends, np.inf) if len(ends) > 1 else np.array([], int)
            if len(paired := np.flatnonzero(partners >= 0)):
                nearest = paired[np.hypot(*(ends[paired] - ends[partners[paired]]).T).argmin()]
                return ends[nearest], ends[partners[nearest]]
    return None


def _find_ends_of_larger_chain(chains: GeometryArray, material: shapely.Geometry) -> Gap | None:
    """Return the ends of the longest bent chain that exceeds the material and lies around it."""
    boxes = shapely.bounds(np.append(chains, material))
    diagonals = np.hypot(*(boxes[:, 2:] - boxes[:, :2]).T)
    is_larger = is_bent(chains) & (diagonals[:-1] > diagonals[-1])
    hull = shapely.GeometryCollection(list(chains[is_larger])).convex_hull
    is_larger = (is_larger & hull.intersects(material)) | material.is_empty
    longest = int(np.argmax(shapely.length(chains) * is_larger))
    start, end = get_endpoints(chains[longest : longest + 1])
    return (start, end) if is_larger.any() else None
