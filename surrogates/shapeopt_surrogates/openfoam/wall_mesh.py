"""The nodes on the rotor's wall, and the outer edge of the boundary-layer cells around it.

Lengths are in swept diameters. The layers are computed here so that they can be checked before
gmsh runs: its own boundary layers collide in slots and wedges.
"""

from dataclasses import dataclass

import numpy as np
import shapely

from shapeopt.arrays import BoolArray, FloatArray
from shapeopt.geometry.shape import Shape

MAX_WALL_SPACING = 0.008
MIN_EDGE_SPACING = 0.001
MIN_GAP_SPACING = 0.0015
SPACING_GROWTH_RATE = 0.15  # Maximum change of the spacing per unit arc length.
MAX_TURNING_RADIANS = 0.4  # Of the outline, along one wall face.
CURVATURE_WINDOW = 0.003
CORNER_WINDOW = 0.001  # Corners are detected over this arc length, so that noise creates none.
MIN_CORNER_RADIANS = 0.6
FIRST_LAYER_HEIGHT = 0.002
LAYER_COUNT = 3
LAYER_GROWTH_RATIO = 1.2
MAX_GAP_FRACTION = 0.3  # Of a gap's width, for the layers on each side.
MIN_GAP = 0.001  # Narrower gaps, and the tips of wedges, are filled.
MAX_DEVIATION = 0.0015
CUSP_OFFSET = 0.0001  # Applied to a rotor with a cusp, whose two sides would share their nodes.


class MeshingError(Exception):
    """The shape has a feature that the mesh cannot represent."""


@dataclass(frozen=True)
class WallMesh:
    """The boundary-layer cells of one outline.

    Attributes:
        nodes: (n, 2) wall nodes, with the solid on the left.
        outer_nodes: (n, 2) nodes on the outer edge of the layers, one above each wall node.
    """

    nodes: FloatArray
    outer_nodes: FloatArray

    @property
    def has_compressed_layers(self) -> bool:
        """Whether a wedge or a slot has reduced the layers to under half of their thickness."""
        thickness = np.hypot(*(self.outer_nodes - self.nodes).T)
        return bool(thickness.min() < thickness.max() / 2)

    @property
    def column_corners(self) -> list[FloatArray]:
        """The four (n, 2) corners of the column of cells above each wall face, in order."""
        next_outer, next_nodes = (np.roll(a, -1, 0) for a in (self.outer_nodes, self.nodes))
        return [self.nodes, self.outer_nodes, next_outer, next_nodes]


def build_wall_meshes(shape: Shape, refinement: float) -> list[WallMesh]:
    """Return the boundary-layer cells of each outline of `shape`.

    Args:
        shape: The solid, scaled so that the rotor's swept diameter is 1.
        refinement: Divisor of every cell size.

    Raises:
        MeshingError: If a feature is too small or too sharp for the mesh.
    """
    solid = _fill_holes_and_gaps(shape)
    try:
        return _mesh_outlines(solid, refinement)
    except MeshingError:
        return _mesh_outlines(Shape.of(solid.polygons.buffer(CUSP_OFFSET, quad_segs=2)), refinement)


def _fill_holes_and_gaps(shape: Shape) -> Shape:
    """Return the wetted solid: `shape` with its enclosed holes and narrowest gaps filled."""
    radius = MIN_GAP / 2
    closed = shape.polygons.buffer(radius, join_style="mitre").buffer(-radius, quad_segs=2)
    outlines = shapely.get_exterior_ring(shapely.get_parts(closed))
    return Shape.of(shapely.union_all(shapely.polygons(outlines)).simplify(1e-5))


def _mesh_outlines(solid: Shape, refinement: float) -> list[WallMesh]:
    edge_tree = _build_edge_tree(solid.rings())
    rings = [_sample_outline(ring, edge_tree, refinement) for ring in solid.rings()]
    meshed = shapely.MultiPolygon([shapely.Polygon(ring) for ring in rings if len(ring) >= 3])
    points = shapely.points(shapely.get_coordinates(solid.polygons))
    if (
        not rings
        or len(meshed.geoms) < len(rings)
        or not meshed.is_valid
        or not shapely.dwithin(meshed.boundary, points, MAX_DEVIATION).all()
    ):
        min_feature = 2 * MIN_EDGE_SPACING / refinement
        raise MeshingError(f"the outline has features below {min_feature:.2g} D")
    return _extrude_layers(rings, refinement)


def _compute_cross_product(a: FloatArray, b: FloatArray) -> FloatArray:
    return a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0]


def _normalise_vectors(vectors: FloatArray) -> FloatArray:
    return np.asarray(vectors / np.hypot(*vectors.T).clip(1e-300)[:, None])


def _compute_normals(ring: FloatArray) -> FloatArray:
    """Return the unit bisector at each node, pointing into the fluid."""
    directions = _normalise_vectors(np.roll(ring, -1, axis=0) - ring)
    tangents = _normalise_vectors(directions + np.roll(directions, 1, axis=0))
    return np.column_stack([tangents[:, 1], -tangents[:, 0]])


def _smooth_normals(normals: FloatArray) -> FloatArray:
    """Distribute a corner's turning angle over its neighbours, which reduces cell skewness."""
    smoothed = normals
    for _ in range(3):
        neighbours = np.roll(smoothed, 1, axis=0) + 2 * smoothed + np.roll(smoothed, -1, axis=0)
        smoothed = _normalise_vectors(neighbours)
    return _normalise_vectors(normals + 2 * smoothed)


def _measure_gaps(
    points: FloatArray, normals: FloatArray, edge_tree: shapely.STRtree, max_distance: float
) -> FloatArray:
    """Return the distance along each normal to the next wall, up to `max_distance`."""
    endpoints = [points + 1e-5 * normals, points + max_distance * normals]
    rays = shapely.linestrings(np.stack(endpoints, 1))
    ray_indices, edge_indices = edge_tree.query(rays, "intersects")
    hits = shapely.intersection(rays[ray_indices], edge_tree.geometries[edge_indices])
    gaps = np.full(len(points), max_distance)
    np.fmin.at(gaps, ray_indices, shapely.distance(shapely.points(points[ray_indices]), hits))
    return gaps


def _build_edge_tree(rings: list[FloatArray]) -> shapely.STRtree:
    edges = [np.stack([ring, np.roll(ring, -1, axis=0)], 1) for ring in rings]
    return shapely.STRtree(shapely.linestrings(np.concatenate(edges)))


def _limit_gradient(
    values: FloatArray, arc_lengths: FloatArray, perimeter: float, max_slope: float
) -> FloatArray:
    """Return the largest lower bound of `values` with at most `max_slope` on a closed outline."""
    ramp = max_slope * np.concatenate([arc_lengths + shift for shift in (-perimeter, 0, perimeter)])
    tiled = np.tile(values, 3)
    forward = np.minimum.accumulate(tiled - ramp) + ramp
    backward = np.minimum.accumulate((tiled + ramp)[::-1])[::-1] - ramp
    return np.asarray(np.minimum(forward, backward)[len(values) : 2 * len(values)])


def _sample_outline(ring: FloatArray, edge_tree: shapely.STRtree, refinement: float) -> FloatArray:
    """Return wall nodes: on every corner, and denser where the wall curves or faces another."""
    outline = shapely.get_coordinates(shapely.LinearRing(ring).segmentize(CORNER_WINDOW))
    knots = np.concatenate([[0], np.cumsum(np.hypot(*np.diff(outline, axis=0).T))])
    points, arc_lengths, perimeter = outline[:-1], knots[:-1], float(knots[-1])

    def interpolate_points(positions: FloatArray) -> FloatArray:
        return np.column_stack([np.interp(positions % perimeter, knots, x) for x in outline.T])

    def measure_turning(window: float) -> FloatArray:
        before = points - interpolate_points(arc_lengths - window)
        after = interpolate_points(arc_lengths + window) - points
        angles = np.arctan2(_compute_cross_product(before, after), (before * after).sum(axis=1))
        return np.asarray(np.abs(angles))

    corner_angles = measure_turning(CORNER_WINDOW)
    candidate_count = max(1, sum(corner_angles > MIN_CORNER_RADIANS))
    corners: list[float] = []
    for index in np.argsort(-corner_angles, kind="stable")[:candidate_count]:
        distances = np.abs(np.array(corners) - arc_lengths[index])
        if (np.minimum(distances, perimeter - distances) > 0.9 * CORNER_WINDOW).all():
            corners.append(arc_lengths[index])
    corners.sort()

    turning_angles = measure_turning(CURVATURE_WINDOW).clip(1e-9)
    curvature_spacing = MAX_TURNING_RADIANS * CURVATURE_WINDOW / turning_angles
    gap_spacing = _measure_gaps(points, _compute_normals(points), edge_tree, MAX_WALL_SPACING)
    spacing = np.minimum(
        curvature_spacing.clip(MIN_EDGE_SPACING), gap_spacing.clip(MIN_GAP_SPACING)
    )
    spacing = (spacing / refinement).clip(max=perimeter / 8)
    spacing = _limit_gradient(spacing, arc_lengths, perimeter, SPACING_GROWTH_RATE)
    # In this coordinate, which counts wall faces, the nodes between two corners are equidistant.
    face_counts = np.concatenate([[0], np.cumsum(np.diff(knots) / spacing)])
    starts = np.interp(corners, knots, face_counts)
    spans = zip(starts, [*starts[1:], starts[0] + face_counts[-1]], strict=True)
    nodes = [np.linspace(a, b, max(1, round(b - a)), endpoint=False) for a, b in spans]
    return interpolate_points(
        np.interp(np.concatenate(nodes) % face_counts[-1], face_counts, knots)
    )


def _find_folded_columns(wall: WallMesh) -> BoolArray:
    """Return, for each wall face, whether its column of cells is concave or nearly collapsed."""
    corners = wall.column_corners
    sides = [_normalise_vectors(corners[(i + 1) % 4] - corners[i]) for i in range(4)]
    is_concave = [_compute_cross_product(sides[i - 1], sides[i]) <= 1e-3 for i in range(4)]
    outer_width = np.hypot(*(corners[2] - corners[1]).T)
    wall_width = np.hypot(*(corners[3] - corners[0]).T)
    return np.asarray(np.any(is_concave, axis=0) | (outer_width < 0.3 * wall_width))


def _find_invalid_columns(walls: list[WallMesh]) -> list[BoolArray]:
    """Return, for each face of each wall, whether its column is folded or overlaps another."""
    corners = [np.stack(wall.column_corners, 1) for wall in walls]
    counts = [len(wall.nodes) for wall in walls]
    offsets = np.cumsum([0, *counts[:-1]])
    next_index = np.concatenate(
        [offset + np.roll(np.arange(n), -1) for offset, n in zip(offsets, counts, strict=True)]
    )
    columns = shapely.convex_hull(shapely.multipoints(np.concatenate(corners)))
    a, b = shapely.STRtree(columns).query(columns, "dwithin", distance=MIN_GAP / 20)
    is_invalid = np.concatenate([_find_folded_columns(wall) for wall in walls])
    is_invalid[a[(a != b) & (next_index[a] != b) & (next_index[b] != a)]] = True
    return np.split(is_invalid, offsets[1:])


def _extrude_layers(rings: list[FloatArray], refinement: float) -> list[WallMesh]:
    """Return the thickest layers, up to the nominal thickness, that neither fold nor overlap."""
    growth = sum(LAYER_GROWTH_RATIO**layer for layer in range(LAYER_COUNT))
    nominal_thickness = FIRST_LAYER_HEIGHT / refinement * growth
    edge_tree = _build_edge_tree(rings)
    normals = [_smooth_normals(_compute_normals(ring)) for ring in rings]
    min_free_gap = nominal_thickness / MAX_GAP_FRACTION
    thicknesses = [
        MAX_GAP_FRACTION * _measure_gaps(ring, normal, edge_tree, min_free_gap)
        for ring, normal in zip(rings, normals, strict=True)
    ]
    for _ in range(25):
        walls = []
        for ring, normal, thickness in zip(rings, normals, thicknesses, strict=True):
            arc_lengths = np.cumsum(np.hypot(*(ring - np.roll(ring, 1, axis=0)).T))
            perimeter = float(arc_lengths[-1])
            thickness[:] = _limit_gradient(
                thickness, arc_lengths, perimeter, 2 * SPACING_GROWTH_RATE
            )
            walls.append(WallMesh(ring, ring + thickness[:, None] * normal))
        masks = _find_invalid_columns(walls)
        if not any(mask.any() for mask in masks):
            return walls
        for thickness, mask in zip(thicknesses, masks, strict=True):
            thickness[mask | np.roll(mask, 1)] *= 0.8
    x, y = np.concatenate(rings)[np.concatenate(masks)][0]
    raise MeshingError(f"the gap or edge at ({x:.3f}, {y:.3f}) D is too sharp to mesh")
