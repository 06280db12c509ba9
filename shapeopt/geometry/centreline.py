"""Centre lines of thin walls, and constant-thickness sheet blades built on them."""

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra, minimum_spanning_tree
from scipy.spatial import Delaunay

from shapeopt.arrays import FloatArray, compile_kernel
from shapeopt.geometry.outline import compute_deviation, compute_edge_distances, get_edges
from shapeopt.geometry.shape import Shape

SHEET_TOLERANCE = 0.05  # Fraction of the thickness within which an outline counts as a sheet.
MIN_BEND_RATIO = 1.0  # Minimum centre-line radius over thickness.
BEND_MARGIN = 1.05  # An outline within SHEET_TOLERANCE of its sheet can bend this much tighter.
MAX_PASSES = 6
MAX_SAMPLE_COUNT = 10_000


def extract_centre_lines(shape: Shape) -> list[FloatArray]:
    """Extract the longest path of each region's medial axis.

    Args:
        shape: A shape made of thin walls.

    Returns:
        (n, 2) evenly spaced points for each region that is longer than it is thick. A line ends
        at the centre of a round end, and side branches are omitted.
    """
    lines = (_extract_centre_line(region) for region in shape.polygons.geoms)
    return [line for line in lines if line is not None]


def thicken_lines(lines: list[FloatArray], thickness: float, template: Shape) -> Shape:
    """Build blades with round ends on centre lines.

    Args:
        lines: (n, 2) points of each centre line.
        thickness: The sheet thickness, in the units of `template`.
        template: The source of the units and marks.

    Returns:
        The union of the blades.
    """
    blades = [shapely.LineString(line).buffer(thickness / 2, quad_segs=8) for line in lines]
    return template.replace_polygons(shapely.union_all(blades))


def convert_to_sheet(shape: Shape, thickness: float, min_bend_radius: float = 0.0) -> Shape:
    """Replace each region by an unbranched blade of constant thickness on its centre line.

    Args:
        shape: The shape to convert.
        thickness: The sheet thickness, in the shape's units.
        min_bend_radius: The minimum radius of a centre line; at least `thickness` applies.

    Returns:
        The blades, or `shape` itself if it is such a sheet to within 5% of the thickness.
    """
    radius = BEND_MARGIN * max(min_bend_radius, MIN_BEND_RATIO * thickness)
    for _ in range(MAX_PASSES):
        if shape.is_empty:
            break
        lines = [_limit_curvature(line, radius) for line in extract_centre_lines(shape)]
        sheet = thicken_lines(lines, thickness, shape)
        if not sheet.is_empty and compute_deviation(sheet, shape) < SHEET_TOLERANCE * thickness:
            break
        shape = sheet
    return shape


def _resample_evenly(points: FloatArray, spacing: float) -> FloatArray:
    """Resample complex `points` at about `spacing`, including both ends."""
    stations = np.append(0, np.abs(np.diff(points)).cumsum())
    count = int(np.clip(np.ceil(stations[-1] / spacing), 3, 2 * MAX_SAMPLE_COUNT)) + 1
    return np.asarray(np.interp(np.linspace(0, stations[-1], count), stations, points))


def _extract_centre_line(region: shapely.Polygon) -> FloatArray | None:
    wall = 2 * region.area / region.length
    spacing = max(0.7 * wall, region.length / MAX_SAMPLE_COUNT)
    rings = [
        shapely.get_coordinates(ring) @ np.array([1, 1j]) for ring in shapely.get_rings(region)
    ]
    samples = np.concatenate([_resample_evenly(ring, spacing)[:-1] for ring in rings])
    if len(samples) < 8:
        return None
    centres, radii = _find_medial_path(samples, region)
    stations = np.append(0, np.abs(np.diff(centres)).cumsum())
    # Beyond a blade's end the path continues into a corner, where the radii decrease quickly.
    first, last = (int(np.argmax(radii + sign * stations / 2)) for sign in (-1, 1))
    if first >= last or stations[last] - stations[first] < wall:
        return None
    line = _resample_evenly(centres[first : last + 1], wall / 2)
    sides = get_edges(Shape.of(region))
    line = _shift_to_midline(line, sides)
    # An end point may deviate towards a corner: project it onto the line of its neighbours.
    for end, inner, second_inner in ((0, 1, 2), (-1, -2, -3)):
        direction = np.exp(1j * np.angle(line[inner] - line[second_inner]))
        line[end] = line[inner] + direction * ((line[end] - line[inner]) / direction).real
    line = _shift_to_midline(line, sides)
    line = _resample_evenly(line, wall / 2)
    return np.column_stack([line.real, line.imag])


def _shift_to_midline(line: FloatArray, sides: tuple[FloatArray, FloatArray]) -> FloatArray:
    """Shift a complex line along its normals until it is equidistant from both faces."""

    def compute_clearance(points: FloatArray) -> FloatArray:
        return compute_edge_distances(np.column_stack([points.real, points.imag]), *sides)

    index = np.arange(len(line))
    normals = 1j * np.exp(
        1j * np.angle(line.take(index + 2, mode="clip") - line.take(index - 2, mode="clip"))
    )
    probe = 0.7 * compute_clearance(line) * normals
    imbalance = compute_clearance(line + probe) - compute_clearance(line - probe)
    return np.asarray(line + normals * imbalance / 2)


def _find_medial_path(
    samples: FloatArray, region: shapely.Polygon
) -> tuple[FloatArray, FloatArray]:
    """Return the complex centres and radii of the discs on the medial axis's longest path.

    The axis is made of the circumcentres of the Delaunay triangles that lie in the region.
    """
    centred = samples - samples.mean()
    mesh = Delaunay(np.column_stack([centred.real, centred.imag]))
    a, b, c = samples[mesh.simplices].T
    u, v = b - a, c - a
    with np.errstate(divide="ignore", invalid="ignore"):
        centres = a + u * v * (u - v).conj() / (2j * (u.conj() * v).imag)
    shapely.prepare(region)
    inside = shapely.contains_xy(region, centres.real, centres.imag)
    first, second = np.repeat(np.arange(len(a)), 3), mesh.neighbors.ravel()
    linked = (first < second) & inside[first] & inside[second]
    first, second = first[linked], second[linked]
    if not len(first):
        return centres[:1], np.zeros(1)
    radii = np.abs(centres - a)
    # The spanning tree cuts a cycle around a hole at its smallest radius.
    thinness = 1 / np.minimum(radii[first], radii[second])
    tree = minimum_spanning_tree(coo_array((thinness, (first, second)), (len(a), len(a)))).tocoo()
    tree.data = np.abs(centres[tree.row] - centres[tree.col]) + 1e-9 * radii[first].max()
    graph, end = tree.tocsr(), int(first[radii[first].argmax()])
    for _ in range(2):
        distance, previous = dijkstra(graph, False, end, return_predecessors=True)
        end = int(np.where(np.isfinite(distance), distance, -1).argmax())
    path = [end]
    while previous[path[-1]] >= 0:
        path.append(previous[path[-1]])
    return centres[path], radii[path]


def _limit_curvature(line: FloatArray, radius: float) -> FloatArray:
    """Return a line of equal length with no bend below `radius`, aligned to the original."""
    points = line @ np.array([1, 1j])
    steps = np.diff(points)
    heading = np.unwrap(np.angle(steps))
    _limit_turning_angles(heading, float(np.abs(steps).mean()) / radius)
    bent = np.append(0, np.cumsum(np.abs(steps) * np.exp(1j * heading)))
    bent -= bent.mean()
    bent = points.mean() + bent * np.exp(1j * np.angle(np.vdot(bent, points)))
    return np.column_stack([bent.real, bent.imag])


@compile_kernel()
def _limit_turning_angles(heading: FloatArray, max_angle: float) -> None:
    """Diffuse each turning angle's excess over `max_angle` to its neighbours, to within 0.1%."""
    excess = np.zeros(len(heading) - 1)
    for _ in range(200_000):
        max_excess = 0.0
        for i in range(len(excess)):
            turn = heading[i + 1] - heading[i]
            excess[i] = turn - min(max(turn, -max_angle), max_angle)
            max_excess = max(max_excess, abs(excess[i]))
        if max_excess < 1e-3 * max_angle:
            return
        for i in range(len(excess)):
            heading[i] += 0.45 * excess[i]
            heading[i + 1] -= 0.45 * excess[i]
