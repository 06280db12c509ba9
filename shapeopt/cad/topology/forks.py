"""Finds closed loops among chains that fork, overlap or end on each other."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from shapeopt.arrays import BoolArray
from shapeopt.cad import limits
from shapeopt.cad.drawing import Curve, DrawingError, GeometryArray, format_point
from shapeopt.cad.topology.joining import (
    estimate_overlap_count,
    find_free_endpoints,
    find_neighbour_pairs,
    get_endpoints,
    get_segments,
    group_indices,
    join_lines,
    label_components,
    make_lines,
    remove_retracing_lines,
)

MAX_PRUNING_ROUNDS = 6
MAX_EXTENSION_OFFSET = 0.1
"""Largest distance between an extension line and the part, as a fraction of the strip's length."""


class Loops(NamedTuple):
    """Closed and open chains.

    `without_strips` is an alternative to `closed`, if rectangular strips adjoin an outline that
    dimension and extension lines may have formed. `dimensions` are the lines of strips that are
    certainly not material.
    """

    closed: GeometryArray
    open: GeometryArray
    without_strips: GeometryArray | None = None
    dimensions: tuple[shapely.LineString, ...] = ()


def find_loops(curves: Sequence[Curve], gap: float, resolves_forks: bool) -> Loops:
    """Join `curves` into loops and open chains.

    At a fork, a loop that closes within one layer takes precedence, then one that closes once
    dangling chains are removed. The remaining chains contribute the outline of their faces.

    Args:
        curves: The drawn curves.
        gap: Ends up to this distance apart are joined.
        resolves_forks: False if forked chains are centre lines, which enclose nothing.

    Raises:
        DrawingError: Lines connect an inner loop to the outline around it.
    """
    loops, chains = _join_curves(curves, gap)
    chains = remove_retracing_lines(chains, loops, gap)
    if not len(chains) or not resolves_forks:
        return Loops(loops, chains)
    if len(chains) > 1:
        loops, chains = _add_loops(loops, chains, _close_within_layers(curves, loops, gap), gap)
    if len(chains) > 1:
        loops, chains = _add_loops(loops, chains, _close_without_dangling_chains(chains, gap), gap)
    return _close_through_faces(loops, chains, gap) if len(chains) else Loops(loops, chains)


def is_rectangle(polygons: GeometryArray) -> BoolArray:
    """Return which polygons are rectangles, in any orientation."""
    envelopes = shapely.oriented_envelope(polygons)
    return np.asarray(shapely.area(polygons) > 0.999 * shapely.area(envelopes))


def _add_loops(
    loops: GeometryArray, chains: GeometryArray, new_loops: GeometryArray, gap: float
) -> tuple[GeometryArray, GeometryArray]:
    """Return the loops with `new_loops`, and the open chains that these have not used up."""
    if not len(new_loops):
        return loops, chains
    chains = join_lines(remove_retracing_lines(chains, new_loops, gap), gap)
    return np.concatenate([loops, new_loops, chains[shapely.is_closed(chains)]]), _get_open(chains)


def _get_open(chains: GeometryArray) -> GeometryArray:
    return np.asarray(chains[~shapely.is_closed(chains)])


def _join_curves(curves: Sequence[Curve], gap: float) -> tuple[GeometryArray, GeometryArray]:
    chains = join_lines(make_lines([curve.points for curve in curves]), gap)
    return chains[shapely.is_closed(chains)], _get_open(chains)


def _close_within_layers(
    curves: Sequence[Curve], known_loops: GeometryArray, gap: float
) -> GeometryArray:
    layers: dict[str, list[Curve]] = {}
    for curve in curves:
        if (curve.points[0] != curve.points[-1]).any():
            layers.setdefault(curve.layer, []).append(curve)
    if len(layers) < 2:
        return np.empty(0, object)
    loops = np.concatenate([_join_curves(members, gap)[0] for members in layers.values()])
    return remove_retracing_lines(loops, known_loops, gap)


def _close_without_dangling_chains(chains: GeometryArray, gap: float) -> GeometryArray:
    for _ in range(MAX_PRUNING_ROUNDS):
        is_dangling = find_free_endpoints(get_endpoints(chains), gap).reshape(-1, 2).any(axis=1)
        chains = chains[~is_dangling]
        if not len(chains) or not is_dangling.any():
            break
    chains = join_lines(chains, gap)
    return np.asarray(chains[shapely.is_closed(chains)])


def _close_through_faces(loops: GeometryArray, chains: GeometryArray, gap: float) -> Loops:
    """Add the outline of each group of faces that `chains` bound. Crossings bound no face."""
    edges = _split_at_endpoints(chains, gap)
    faces = shapely.get_parts(shapely.polygonize(edges))
    faces = faces[shapely.area(faces) > gap * shapely.length(faces)]
    if not len(faces):
        return Loops(loops, chains)
    faces = shapely.polygons(shapely.get_exterior_ring(faces))
    rings = shapely.get_exterior_ring(faces)
    groups = group_indices(
        label_components(shapely.STRtree(rings).query(rings, "intersects"), len(rings))
    )
    loop_tree, edge_tree = shapely.STRtree(loops), shapely.STRtree(edges)
    is_strip = is_rectangle(faces)
    is_strip[loop_tree.query(faces, "contains")[0]] = False
    outlines: list[shapely.LinearRing] = []
    core_outlines: list[shapely.LinearRing] = []
    dimension_outlines: list[shapely.LinearRing] = []
    has_strips = False
    for members in groups:
        outline = _get_union_outlines(faces[members])
        is_enclosed = shapely.disjoint(rings[members], shapely.multilinestrings(outline))
        if is_enclosed.any():
            location = rings[members][is_enclosed][0].coords[0]
            raise DrawingError(
                f"lines connect the loop at {format_point(location)} to the outline around it, so "
                "it may be a hole or material: remove them, or select the outline with `layers`",
                locations=[location],
            )
        if is_strip[members].all() and _has_extension_lines(outline[0], edge_tree, loop_tree):
            dimension_outlines.extend(outline)
            continue
        areas = shapely.area(faces[members])
        is_core = ~is_strip[members] | (areas > 0.6 * areas.max())
        has_strips |= not is_core.all()
        outlines.extend(outline)
        core_outlines.extend(_get_union_outlines(faces[members][is_core]))
    used_edges = edge_tree.query(np.array(outlines, np.object_), "covers")[1]
    dimension_edges = np.unique(
        edge_tree.query(np.array(dimension_outlines, np.object_), "intersects")[1]
    )
    return Loops(
        closed=np.append(loops, outlines),
        open=join_lines(np.delete(edges, np.append(used_edges, dimension_edges)), gap),
        without_strips=np.append(loops, core_outlines) if has_strips else None,
        dimensions=tuple(edges[dimension_edges]),
    )


def _get_union_outlines(faces: GeometryArray) -> GeometryArray:
    return np.asarray(shapely.get_exterior_ring(shapely.get_parts(shapely.union_all(faces))))


def _has_extension_lines(
    outline: shapely.LinearRing, edge_tree: shapely.STRtree, loop_tree: shapely.STRtree
) -> bool:
    """Return whether two or more edges lead from `outline` to a closed loop."""
    edges = edge_tree.geometries[edge_tree.query(outline, "touches")]
    endpoints = shapely.points(get_endpoints(edges))
    outer_ends = endpoints[shapely.disjoint(shapely.Polygon(outline), endpoints)]
    max_offset = MAX_EXTENSION_OFFSET * outline.length / 2
    return len(np.unique(loop_tree.query(outer_ends, "dwithin", max_offset)[0])) >= 2


def _split_at_endpoints(chains: GeometryArray, gap: float) -> GeometryArray:
    """Return the chains' edges, with near endpoints merged and edges cut where one lies on them."""
    points, chain_indices = shapely.get_coordinates(chains, return_index=True)
    starts = np.flatnonzero(np.diff(chain_indices, prepend=-1))
    ends = np.concatenate([starts, starts[1:] - 1, [len(points) - 1]])
    clusters = label_components(find_neighbour_pairs(points[ends], gap, 2), len(ends))
    nodes = points[ends[np.unique(clusters, return_index=True)[1]]]
    points[ends] = nodes[clusters]
    segments = get_segments(shapely.linestrings(points, indices=chain_indices))
    if not len(segments):
        return np.empty(0, object)
    tree = shapely.STRtree(shapely.linestrings(segments))
    if estimate_overlap_count(tree, shapely.points(nodes)) > limits.MAX_OVERLAPS:
        return make_lines(list(segments))  # In dense hatching, the search takes quadratic time.
    node_indices, edge_indices = tree.query(shapely.points(nodes), "dwithin", gap)
    origins = segments[edge_indices, 0]
    directions = segments[edge_indices, 1] - origins
    fractions = ((nodes[node_indices] - origins) * directions).sum(axis=1)
    fractions /= (directions**2).sum(axis=1)
    is_interior = (fractions > 0) & (fractions < 1)
    cuts: dict[int, list[list[float]]] = {}
    rows = np.column_stack([fractions, nodes[node_indices]])[is_interior]
    for index, row in zip(edge_indices[is_interior], rows.tolist(), strict=True):
        cuts.setdefault(index, []).append(row)
    edges = list(np.delete(segments, list(cuts), axis=0))
    for index, stops in cuts.items():
        path = np.vstack([segments[index, 0], np.array(sorted(stops))[:, 1:], segments[index, 1]])
        edges.extend(np.stack([path[:-1], path[1:]], axis=1))
    return make_lines(edges)
