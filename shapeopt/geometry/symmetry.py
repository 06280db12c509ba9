"""Detection and enforcement of rotational symmetry."""

from typing import NamedTuple

import numpy as np
import shapely

from shapeopt.arrays import FloatArray
from shapeopt.geometry.outline import (
    build_from_rings,
    compute_edge_distances,
    find_nearest_points,
    get_edges,
)
from shapeopt.geometry.shape import Shape, rotate_points

MAX_AREA_CHANGE = 0.05
MAX_ORDER = 24
MAX_PROBE_COUNT = 2000
# Largest mismatch between rotated copies, as fractions of the swept diameter:
AVERAGING_TOLERANCE = 0.006  # The copies are averaged, not united.
DETECTION_TOLERANCE = 0.001  # A drawing is reported as symmetric.


class Symmetry(NamedTuple):
    """A rotational symmetry of `order` about the point `centre`; order 1 is no symmetry."""

    order: int
    centre: tuple[float, float]


NO_SYMMETRY = Symmetry(1, (0.0, 0.0))


def detect_symmetry(shape: Shape) -> Symmetry:
    """Detect the highest rotational symmetry of a shape and of each of its marked layers.

    Args:
        shape: A drawing in any position.

    Returns:
        The order, up to 24 (which a disc also gives), and the centre in the shape's
        coordinates. Without symmetry, the order is 1 and the centre is the origin.
    """
    if shape.is_empty:
        return NO_SYMMETRY
    centre = _compute_centre(shape)
    centred = shape.translated(-centre[0], -centre[1])
    edge_sets = [get_edges(centred)]
    for layer in {mark.layer for mark in centred.marks}:
        lines = [shapely.get_coordinates(m.line) for m in centred.marks if m.layer == layer]
        edge_sets.append((np.vstack([p[:-1] for p in lines]), np.vstack([p[1:] for p in lines])))
    tolerance = DETECTION_TOLERANCE * 2 * centred.swept_radius
    for order in range(MAX_ORDER, 1, -1):
        if all(_is_symmetric(*edges, order, tolerance) for edges in edge_sets):
            return Symmetry(order, centre)
    return NO_SYMMETRY


def find_symmetry_centre(shape: Shape, order: int) -> tuple[float, float] | None:
    """Find the centre about which a shape's outline has a required rotational symmetry.

    Args:
        shape: A drawing in any position; its marks are ignored.
        order: The order of the symmetry.

    Returns:
        The centre in the shape's coordinates, or None if rotated copies differ by more than
        0.6% of the swept diameter.
    """
    if shape.is_empty:
        return None
    centre = _compute_centre(shape)
    centred = shape.translated(-centre[0], -centre[1])
    tolerance = AVERAGING_TOLERANCE * 2 * centred.swept_radius
    return centre if _is_symmetric(*get_edges(centred), order, tolerance) else None


def _compute_centre(shape: Shape) -> tuple[float, float]:
    """Return the centroid, which every rotational symmetry fixes, with rounding noise zeroed."""
    x, y = (0.0 if abs(value) < 1e-9 * shape.extent else value for value in shape.centroid)
    return x, y


def _is_symmetric(starts: FloatArray, ends: FloatArray, order: int, tolerance: float) -> bool:
    probes = np.vstack([starts, (starts + ends) / 2])
    probes = probes[:: len(probes) // MAX_PROBE_COUNT + 1]
    return all(
        compute_edge_distances(rotate_points(probes, step / order), starts, ends).max() <= tolerance
        for step in range(1, order)
    )


def build_circular_pattern(shape: Shape, order: int) -> Shape:
    """Return the union of `order` copies of `shape`, evenly rotated about the origin."""
    copies = [shape.rotated(360 * k / order).polygons for k in range(order)]
    return shape.replace_polygons(shapely.union_all(copies))


def symmetrise_shape(shape: Shape, order: int, tolerance: float) -> Shape:
    """Give a shape exact rotational symmetry about the origin.

    Args:
        shape: The shape to symmetrise.
        order: The order of the symmetry.
        tolerance: The mismatch, in the shape's units, below which the rotated copies are
            averaged, which preserves wall thickness. Otherwise they are united, so that no
            material is lost.

    Returns:
        The symmetric shape, or `shape` itself if it is symmetric already.
    """
    if order == 1 or shape.is_empty:
        return shape
    starts, ends = get_edges(shape)
    rotations = [step / order for step in range(1, order)]
    partners = [
        rotate_points(find_nearest_points(rotate_points(starts, t), starts, ends)[0], -t)
        for t in rotations
    ]
    mismatch = np.linalg.norm(partners - starts, axis=2).max()
    if mismatch < 1e-6 * tolerance:
        return shape
    if mismatch < tolerance:
        ring_starts = np.cumsum([len(ring) for ring in shape.rings()])[:-1]
        averaged = np.split(np.mean([starts, *partners], axis=0), ring_starts)
        symmetric = build_from_rings(_build_orbits(averaged, order), shape)
        if abs(symmetric.area / shape.area - 1) < MAX_AREA_CHANGE:
            return symmetric
    return build_circular_pattern(shape, order)


def _build_orbits(rings: list[FloatArray], order: int) -> list[FloatArray]:
    """Replace each set of rings that rotate into each other by exact copies of its first ring."""
    orbits, visited = [], set()
    for index, ring in enumerate(rings):
        if index in visited:
            continue
        probes = ring[:: max(len(ring) // 8, 1)]
        period = order
        for step in range(1, order):
            rotated = rotate_points(probes, step / order)
            distances = [
                compute_edge_distances(rotated, other, np.roll(other, -1, axis=0)).max()
                for other in rings
            ]
            partner = int(np.argmin(distances))
            if partner == index:
                period = step
                break
            visited.add(partner)
        prototype = ring if period == order else _rebuild_from_sector(ring, period / order)
        orbits += [rotate_points(prototype, step / order) for step in range(period)]
    return orbits


def _rebuild_from_sector(ring: FloatArray, turns: float) -> FloatArray:
    """Rebuild a ring around the origin from its first sector, of `turns` revolutions."""
    if not shapely.is_ccw(shapely.LinearRing(ring)):
        turns = -turns
    target = rotate_points(ring[:1], turns)
    last = int(find_nearest_points(target, ring, np.roll(ring, -1, axis=0))[1][0])
    # A last vertex that nearly coincides with the next sector's first would make a kink.
    is_duplicate = np.linalg.norm(target - ring[last]) < 0.2 * np.linalg.norm(ring[1] - ring[0])
    sector = ring[: max(last + 1 - is_duplicate, 1)]
    return np.vstack([rotate_points(sector, k * turns) for k in range(round(1 / abs(turns)))])
