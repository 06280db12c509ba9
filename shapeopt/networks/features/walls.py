"""Centre lines of the thin walls in an image, traced along its maximal inscribed discs.

A disc is (right, down, radius) from the image's centre, in 1/512 of the image's width.
"""

from collections.abc import Sequence

import numpy as np

from shapeopt.arrays import (
    BoolArray,
    ComplexArray,
    FloatArray,
    IntArray,
    UInt8Array,
    compile_kernel,
)
from shapeopt.networks.features.distances import (
    REFERENCE_SIZE,
    compute_grid_distances,
    compute_signed_distances,
    find_edgels,
    pack_record,
    sample_distances,
    sample_edgels,
)

DISC_COUNT, STATION_COUNT = 768, 16
MIN_SYMMETRIC_FRACTION = 0.9  # Of the discs, whose rotated copies must lie in the material.
MIN_DISC_DEPTH = 1.0  # Pixels. An edgel nearer to another's tangent is on the same face.
STEP_LENGTH, MAX_STEP_LENGTH, MAX_STEP_COUNT = 9.0, 16.0, 400
MIN_WALL_LENGTH = 20.0  # A shorter path is a joint or a hub.
MIN_HUB_RATIO = 1.2  # Of the hub's radius to the median half-thickness of the walls.


def build_wall_record(
    image: UInt8Array, label: int, *, max_wall_count: int, symmetry_orders: Sequence[int]
) -> IntArray:
    """Return an image's distance record, followed by its walls, hub radius and symmetry order."""
    edgels = find_edgels(image)
    walls, order = find_walls(image, edgels, max_wall_count, symmetry_orders)
    return pack_record(
        compute_grid_distances(image, edgels),
        sample_distances(image, edgels),
        np.append(walls, [_measure_hub_radius(image, edgels, walls), order]) / REFERENCE_SIZE,
    )


def find_walls(
    image: UInt8Array, edgels: FloatArray, max_wall_count: int, symmetry_orders: Sequence[int]
) -> tuple[FloatArray, int]:
    """Trace the walls of an image, taking one of each set of rotated copies.

    Args:
        image: A (size, size) image.
        edgels: Its outline, from `find_edgels`.
        max_wall_count: The number of walls after which tracing stops.
        symmetry_orders: The candidate orders of rotational symmetry about the image's centre.

    Returns:
        (max_wall_count, STATION_COUNT, 3) equidistant discs along each wall, outermost wall
        first and zero for absent walls; and the highest order that the image has. An image with
        none of the orders has no walls, and the lowest order.
    """
    size, walls = len(image), np.zeros((max_wall_count, STATION_COUNT, 3))
    if not edgels.size:
        return walls, min(symmetry_orders)
    x, y, u, v = anchors = sample_edgels(image, edgels, DISC_COUNT)
    radii = _compute_disc_radii(anchors, edgels)
    centres = (x - radii * u + 1j * (y - radii * v)).astype(complex) - size / 2 * (1 + 1j)
    orders = [order for order in symmetry_orders if _has_symmetry(image, centres, order)]
    if not orders:
        return walls, min(symmetry_orders)
    rotations = get_rotations(max(orders))
    centres, radii = centres * (REFERENCE_SIZE / size), radii * (REFERENCE_SIZE / size)
    is_unvisited, wall_count = np.ones(DISC_COUNT, bool), 0
    while is_unvisited.any() and wall_count < max_wall_count:
        path = _trace_path(centres, int(((np.abs(centres) + 1) * is_unvisited).argmax()))
        unvisited_fraction = is_unvisited[path].mean()
        _mark_visited(centres, radii, np.outer(rotations, centres[path]).ravel(), is_unvisited)
        arc_lengths = np.append(0, np.cumsum(np.abs(np.diff(centres[path]))))
        if arc_lengths[-1] > MIN_WALL_LENGTH and unvisited_fraction > 0.5:
            # A path that continues into its own copy consists of two walls.
            end_gaps = np.abs(centres[path[0]] * rotations[1:] - centres[path[-1]])
            length = arc_lengths[-1] / (1 + (end_gaps < STEP_LENGTH).any())
            stations = np.linspace(0, length, STATION_COUNT)
            line = np.interp(stations, arc_lengths, centres[path])
            station_radii = np.interp(stations, arc_lengths, radii[path])
            walls[wall_count] = np.column_stack([line.real, line.imag, station_radii])
            wall_count += 1
    return walls, len(rotations)


def get_rotations(order: int) -> ComplexArray:
    """Return the `order` complex factors of a rotational symmetry."""
    return np.exp(2j * np.pi * np.arange(order) / order)


def _has_symmetry(image: UInt8Array, centres: ComplexArray, order: int) -> bool:
    size = len(image)
    copies = centres * get_rotations(order)[:, None] + size / 2 * (1 + 1j)
    rows, columns = (part.astype(int).clip(0, size - 1) for part in (copies.imag, copies.real))
    return bool((image[rows, columns] > 127).all(axis=0).mean() >= MIN_SYMMETRIC_FRACTION)


def _measure_hub_radius(image: UInt8Array, edgels: FloatArray, walls: FloatArray) -> float:
    """Return the radius of the solid disc at the centre, or 0 if it is no wider than a wall."""
    size, wall_radii = len(image), walls[..., 2][walls[..., 2] > 0]
    centre, limit = np.full((1, 2), size / 2, np.float32), np.full(1, size, np.float32)
    radius = -compute_signed_distances(image, edgels, centre, limit)[0] * REFERENCE_SIZE / size
    return (
        float(radius) if wall_radii.size and radius > MIN_HUB_RATIO * np.median(wall_radii) else 0
    )


@compile_kernel()
def _trace_path(centres: ComplexArray, start: int) -> IntArray:
    """Return the indices of the discs along the wall through `start`, straight at crossings."""
    offsets = centres - centres[start]
    axis = np.exp(0.5j * np.angle((offsets[np.abs(offsets) < MAX_STEP_LENGTH] ** 2).sum()))
    path = [start]
    for heading in (axis, -axis):
        path.reverse()
        for _ in range(MAX_STEP_COUNT):
            best_index, best_gain = -1, 0.3
            for index in range(len(centres)):
                step = (centres[index] - centres[path[-1]]) * heading.conjugate()
                gain = min(step.real, STEP_LENGTH) - 1.4 * abs(step.imag)
                if gain > best_gain and step.real < MAX_STEP_LENGTH:
                    best_index, best_gain = index, gain
            if best_index < 0:
                break
            step = centres[best_index] - centres[path[-1]] + 2 * heading
            heading = step / abs(step)
            path.append(best_index)
            is_closed = abs(centres[best_index] - centres[path[0]]) < STEP_LENGTH
            if is_closed and len(path) > MAX_STEP_LENGTH:
                return np.array(path)
    return np.array(path)


@compile_kernel(fastmath=True)
def _mark_visited(
    centres: ComplexArray, radii: FloatArray, path_points: ComplexArray, is_unvisited: BoolArray
) -> None:
    """Clear `is_unvisited` for the discs near `path_points`."""
    for index in np.flatnonzero(is_unvisited):
        for point in path_points:
            gap = centres[index] - point
            if gap.real**2 + gap.imag**2 < (STEP_LENGTH + radii[index] / 2) ** 2:
                is_unvisited[index] = False


@compile_kernel(fastmath=True)
def _compute_disc_radii(anchors: FloatArray, edgels: FloatArray) -> FloatArray:
    """Return the radius in pixels of the largest inscribed disc that touches each anchor edgel."""
    xs, ys = edgels[0], edgels[1]
    radii = np.empty(anchors.shape[1], np.float32)
    for index in range(len(radii)):
        x, y, u, v = anchors[0, index], anchors[1, index], anchors[2, index], anchors[3, index]
        min_bits = np.float32(1e4).view(np.int32)
        for k in range(len(xs)):
            dx, dy = x - xs[k], y - ys[k]
            depth = dx * u + dy * v
            diameter = (dx * dx + dy * dy) / depth if depth > MIN_DISC_DEPTH else np.float32(1e4)
            # Positive floats order as their bits do, and only an integer minimum is vectorised.
            min_bits = min(min_bits, np.float32(diameter).view(np.int32))
        radii[index] = np.int32(min_bits).view(np.float32) / 2
    return radii
