"""Signed distances from an anti-aliased image to its outline, to a small fraction of a pixel.

Distances are negative in the material. Points are (column, row) in pixels, with the first
pixel's centre at (0.5, 0.5). The outline is a set of edgels: short straight elements, each with
a position and an outward normal.
"""

import numpy as np

from shapeopt.arrays import FloatArray, IntArray, UInt8Array, compile_kernel

REFERENCE_SIZE = 512  # Lengths that must not depend on the image size are in 1/512 of its width.
GRID_SIDE = 32
SAMPLE_COUNT = 1024
QUANTISATION_STEPS = 30_000  # The int16 value in a record of one image width.
DISTANCE_RECORD_LENGTH = GRID_SIDE**2 + 3 * SAMPLE_COUNT

# Edgels lie up to sqrt(2) pixels apart, so this half-length leaves no gap between them.
EDGEL_HALF_LENGTH = np.float32(0.71)
SAMPLE_DEVIATIONS = (1.0, 1.0, 3.0, 8.0, 24.0)  # From the outline, with equal probabilities.
# Tips and corners are short, and a small error at a slit joins two regions: both are oversampled.
CURVATURE_RADIUS, CURVATURE_WEIGHT = 3.0, 6.0
MAX_SLIT_WIDTH, SLIT_WEIGHT = 4, 8.0

_RNG = np.random.default_rng(0)
_SAMPLE_OFFSETS = (
    _RNG.normal(size=(SAMPLE_COUNT, 2))
    * _RNG.choice(SAMPLE_DEVIATIONS, (SAMPLE_COUNT, 1))
    / REFERENCE_SIZE
)
_GOLDEN_RATIO_SEQUENCE = (np.arange(SAMPLE_COUNT) + 0.5) * (np.sqrt(5) - 1) / 2 % 1


def get_cell_centres(side: int) -> FloatArray:
    """Return the (side * side, 2) cell centres of a grid on the unit square, row by row."""
    coordinates = (np.arange(side, dtype=np.float32) + 0.5) / side
    return np.stack(np.meshgrid(coordinates, coordinates), -1).reshape(-1, 2)


def pack_record(*arrays: FloatArray) -> IntArray:
    """Return arrays of numbers from -1 to 1 as one row of int16."""
    values = np.concatenate(arrays, axis=None).clip(-1, 1)
    record: IntArray = np.rint(values * QUANTISATION_STEPS).astype(np.int16)
    return record


def build_distance_record(image: UInt8Array, label: int) -> IntArray:
    """Return the packed grid distances and outline samples of an image."""
    edgels = find_edgels(image)
    return pack_record(compute_grid_distances(image, edgels), sample_distances(image, edgels))


def compute_grid_distances(image: UInt8Array, edgels: FloatArray) -> FloatArray:
    """Return the (GRID_SIDE ** 2,) signed distances at the cell centres, in image widths."""
    size = len(image)
    limits = np.full(GRID_SIDE**2, size, np.float32)
    points = get_cell_centres(GRID_SIDE) * size
    return compute_signed_distances(image, edgels, points, limits) / size


def sample_edgels(
    image: UInt8Array, edgels: FloatArray, count: int, extra_weights: FloatArray | float = 0.0
) -> FloatArray:
    """Return (4, count) edgels, of which any consecutive subset covers the whole outline.

    An edgel on a straight edge has a weight of 1, plus its entry in `extra_weights`.
    """
    curvatures = measure_curvature(image, edgels, CURVATURE_RADIUS)
    weights = np.cumsum(1 + extra_weights + CURVATURE_WEIGHT * curvatures)
    return edgels[:, np.searchsorted(weights, _GOLDEN_RATIO_SEQUENCE[:count] * weights[-1])]


def sample_distances(image: UInt8Array, edgels: FloatArray) -> FloatArray:
    """Return (SAMPLE_COUNT, 3) rows of column, row and signed distance, near the outline.

    All three are in image widths.
    """
    size = len(image)
    if not edgels.size:
        return np.tile([0.5, 0.5, 1.0], (SAMPLE_COUNT, 1))
    slit_weights = SLIT_WEIGHT * detect_slits(image, edgels, MAX_SLIT_WIDTH)
    anchors = sample_edgels(image, edgels, SAMPLE_COUNT, slit_weights)
    points = (anchors[:2].T + _SAMPLE_OFFSETS * size).clip(0, size).astype(np.float32)
    limits = (np.hypot(*_SAMPLE_OFFSETS.T) * size + 1).astype(np.float32)
    return np.column_stack([points, compute_signed_distances(image, edgels, points, limits)]) / size


@compile_kernel()
def _compute_gradient(image: UInt8Array, row: int, column: int, down: int, right: int) -> float:
    """Return the Prewitt gradient of coverage along (down, right) at (row, column)."""
    total = 0.0
    for side in (-1, 0, 1):
        r, c = row + side * right, column + side * down
        total += float(image[r + down, c + right]) - float(image[r - down, c - right])
    return total


@compile_kernel()
def find_edgels(image: UInt8Array) -> FloatArray:
    """Return the (4, n) column, row and outward normal of the outline's edgels.

    An outline that cuts a pair of pixels at 45 degrees or steeper stays within the pair, so their
    total coverage gives its position exactly. Edgels are ordered by row, to within a pixel. The
    plane outside the image is empty.
    """
    size = len(image)
    padded = np.zeros((size + 4, size + 4), np.uint8)
    for row in range(size):
        for column in range(size):
            padded[row + 2, column + 2] = image[row, column]
    edgels = []
    for row in range(1, size + 2):
        current, below = padded[row], padded[row + 1]
        for column in range(1, size + 2):
            if ((current[column] ^ current[column + 1]) | (current[column] ^ below[column])) < 128:
                continue
            for down, right in ((0, 1), (1, 0)):
                r, c = row + down, column + right
                a, b = padded[row, column], padded[r, c]
                if (a ^ b) < 128:
                    continue
                x = _compute_gradient(padded, row, column, 0, 1)
                x += _compute_gradient(padded, r, c, 0, 1)
                y = _compute_gradient(padded, row, column, 1, 0)
                y += _compute_gradient(padded, r, c, 1, 0)
                length = np.hypot(x, y)
                if length == 0 or abs(x * right + y * down) < 0.68 * length:
                    continue
                coverage = (float(a) + float(b)) / 255
                shift = (coverage if a > b else 2 - coverage) - 0.5
                centre = column - 1.5 + shift * right, row - 1.5 + shift * down
                edgels.append((centre[0], centre[1], -x / length, -y / length))
    result = np.empty((4, len(edgels)), np.float32)
    for index, edgel in enumerate(edgels):
        result[0, index], result[1, index], result[2, index], result[3, index] = edgel
    return result


@compile_kernel(fastmath=True)
def _find_min_distance(
    xs: FloatArray, ys: FloatArray, us: FloatArray, vs: FloatArray, x: float, y: float
) -> float:
    """Return the distance from (x, y) to the nearest edgel at (xs, ys) with normal (us, vs)."""
    min_bits = np.float32(1e30).view(np.int32)
    for k in range(len(xs)):
        dx, dy = x - xs[k], y - ys[k]
        across = dx * us[k] + dy * vs[k]
        along = max(abs(dx * vs[k] - dy * us[k]) - EDGEL_HALF_LENGTH, np.float32(0))
        # Positive floats order as their bits do, and only a minimum of integers is vectorised.
        min_bits = min(min_bits, np.float32(across * across + along * along).view(np.int32))
    return float(np.sqrt(np.int32(min_bits).view(np.float32)))


@compile_kernel()
def compute_signed_distances(
    image: UInt8Array, edgels: FloatArray, points: FloatArray, limits: FloatArray
) -> FloatArray:
    """Return the signed distances of (n, 2) `points`, clipped to their (n,) `limits`, in pixels.

    The sign comes from the coverage at the point, which is reliable beyond 0.1 pixel.
    """
    size = len(image)
    xs, ys, us, vs = edgels[0], edgels[1], edgels[2], edgels[3]
    row_starts = np.searchsorted(ys, np.arange(size + 1))
    distances = np.empty(len(points), np.float32)
    for index in range(len(points)):
        x, y, distance = points[index, 0], points[index, 1], limits[index]
        a = row_starts[max(int(y - distance) - 3, 0)] if y > distance + 3 else 0
        b = row_starts[int(y + distance) + 4] if y + distance + 4 < size else len(xs)
        if b > a:
            distance = min(distance, _find_min_distance(xs[a:b], ys[a:b], us[a:b], vs[a:b], x, y))
        distances[index] = -distance if _interpolate_coverage(image, x, y) > 127.5 else distance
    return distances


@compile_kernel()
def _interpolate_coverage(image: UInt8Array, x: float, y: float) -> float:
    """Return the image at (x, y), bilinearly interpolated between pixel centres."""
    size = len(image)
    column, row = int(np.floor(x - 0.5)), int(np.floor(y - 0.5))
    total = 0.0
    for r in range(max(row, 0), min(row + 2, size)):
        for c in range(max(column, 0), min(column + 2, size)):
            total += image[r, c] * (1 - abs(x - 0.5 - c)) * (1 - abs(y - 0.5 - r))
    return total


@compile_kernel()
def measure_curvature(image: UInt8Array, edgels: FloatArray, radius: float) -> FloatArray:
    """Return, from 0 to 1, how far the outline leaves each edgel's tangent at `radius` pixels."""
    result = np.zeros(edgels.shape[1])
    for index in range(edgels.shape[1]):
        x, y, u, v = edgels[0, index], edgels[1, index], edgels[2, index], edgels[3, index]
        for step in (-radius, radius):
            coverage = _interpolate_coverage(image, x - step * v, y + step * u)
            result[index] += (coverage / 127.5 - 1) ** 4 / 2
    return result


@compile_kernel()
def detect_slits(image: UInt8Array, edgels: FloatArray, max_width: int) -> FloatArray:
    """Return, from 0 to 1, the coverage that each edgel faces within `max_width` pixels."""
    result = np.zeros(edgels.shape[1])
    for index in range(edgels.shape[1]):
        x, y, u, v = edgels[0, index], edgels[1, index], edgels[2, index], edgels[3, index]
        for step in range(2, max_width + 1):
            coverage = _interpolate_coverage(image, x + step * u, y + step * v)
            result[index] += coverage / 255 / (max_width - 1)
    return result
