"""Finds the extrusion axis of a triangle mesh, and cuts the mesh across it."""

from typing import NamedTuple

import numpy as np
import shapely

from shapeopt.arrays import FloatArray
from shapeopt.cad.config import ReadConfig
from shapeopt.cad.drawing import Sketch
from shapeopt.cad.topology.projection import make_plane_basis
from shapeopt.errors import InputError
from shapeopt.units import parse_length

AXES = dict(zip("zyx", np.eye(3)[::-1], strict=True))
SAMPLE_COUNT = 40
ALIGNMENT_TOLERANCE = 1e-3
"""Largest angle, in radians, by which a face may deviate from parallel or perpendicular."""
MIN_UNIFORMITY, HIGH_UNIFORMITY = 0.6, 0.85
"""Fractions of the lateral surface along which the section keeps its size. Below the higher one,
an axis with flat faces at both ends takes precedence."""


class SectionPlane(NamedTuple):
    """A cutting plane: its unit normal and its coordinate along that normal."""

    normal: FloatArray
    height: float

    @property
    def basis(self) -> FloatArray:
        """The (3, 2) axes of the section, as seen from the positive end of the normal."""
        return make_plane_basis(self.normal)


class _Mesh:
    """(n, 3, 3) triangle corners, with each triangle's area and unit normal."""

    def __init__(self, triangles: FloatArray) -> None:
        normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
        lengths = np.linalg.norm(normals, axis=1)
        if not lengths.any():
            raise InputError("no outline was found: the solid has no faces")
        self.triangles = triangles[lengths > 0]
        self.areas = lengths[lengths > 0] / 2
        self.normals = normals[lengths > 0] / lengths[lengths > 0, None]
        self._extents: dict[bytes, tuple[FloatArray, FloatArray]] = {}

    def get_extents(self, axis: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return each triangle's lowest and highest coordinate along `axis`."""
        if axis.tobytes() not in self._extents:
            a, b, c = (self.triangles.reshape(-1, 3) @ axis).reshape(-1, 3).T
            extents = np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)
            self._extents[axis.tobytes()] = extents
        return self._extents[axis.tobytes()]

    def get_range(self, axis: FloatArray) -> tuple[float, float]:
        """Return the mesh's lowest and highest coordinate along `axis`."""
        lows, highs = self.get_extents(axis)
        return float(lows.min()), float(highs.max())


def choose_section_plane(
    triangles: FloatArray, config: ReadConfig, units: str, sketch: Sketch
) -> SectionPlane:
    """Choose where to cut a solid, and describe the choice in the sketch's notes.

    Args:
        triangles: (n, 3, 3) corner coordinates.
        config: `section_axis` and `section_height` override the automatic choice.
        units: Units of the coordinates.
        sketch: Receives the notes.

    Raises:
        InputError: The solid has no evident axis, or `section_height` is outside it.
    """
    mesh = _Mesh(triangles)
    normal = AXES[config.section_axis] if config.section_axis else _find_axis(mesh, sketch)
    name = next((name for name, axis in AXES.items() if (axis == normal).all()), None)
    name = name or "the axis ({:.4g}, {:.4g}, {:.4g})".format(*normal.round(9) + 0.0)
    low, high = mesh.get_range(normal)
    if config.section_height is None:
        height, is_uniform = _find_mid_height(mesh, normal)
        reason = "mid-height, clear of any end plates; `section_height` selects another"
        if not is_uniform:
            sketch.add_warning("varying_section", f"the section changes along {name}")
    else:
        height, reason = parse_length(config.section_height, units), "`section_height`"
        margin = 1e-6 * (high - low)
        if not low - margin <= height <= high + margin:
            raise InputError(
                f"`section_height` is {config.section_height}, but along {name} the solid extends "
                f"only from {low:.6g} to {high:.6g}"
            )
        height = float(np.clip(height, low + margin, high - margin))
    sketch.add_note(
        f"cut the solid across {name} at {height + 0.0:.6g}, between {low + 0.0:.6g} and "
        f"{high:.6g} ({reason}); seen from the positive end of the axis"
    )
    return SectionPlane(normal, height)


def slice_triangles(triangles: FloatArray, plane: SectionPlane) -> FloatArray:
    """Return the (n, 2, 2) segments in which a plane cuts triangles, with material on the left."""
    heights = (triangles * plane.normal).sum(axis=2) - plane.height
    is_above = heights > 0
    is_cut = is_above.any(axis=1) & ~is_above.all(axis=1)
    triangles, heights, is_above = triangles[is_cut], heights[is_cut], is_above[is_cut]
    rows, is_next_above = np.arange(len(triangles)), np.roll(is_above, -1, axis=1)
    descending = (is_above & ~is_next_above).argmax(axis=1)
    ascending = (~is_above & is_next_above).argmax(axis=1)
    ends = []
    # Interpolating from the lower corner gives both triangles at an edge the same point.
    for below, above in (((descending + 1) % 3, descending), (ascending, (ascending + 1) % 3)):
        fractions = heights[rows, below] / (heights[rows, below] - heights[rows, above])
        steps = triangles[rows, above] - triangles[rows, below]
        points = triangles[rows, below] + fractions[:, None] * steps
        ends.append((points[:, :, None] * plane.basis).sum(axis=1))
    segments = np.stack(ends, axis=1)
    return np.asarray(segments[(segments[:, 0] != segments[:, 1]).any(axis=1)]) + 0.0


def _find_axis(mesh: _Mesh, sketch: Sketch) -> FloatArray:
    """Return the axis of a prism, or else the axis along which the section keeps its size."""
    candidates = list(AXES.values())
    # The axis of any extrusion is a principal direction of its face normals.
    principal = np.linalg.eigh((mesh.normals.T * mesh.areas) @ mesh.normals)[1].T
    for vector in (mesh.normals[mesh.areas.argmax()], *principal):
        if np.abs(np.array(candidates) @ vector).max() < np.cos(10 * ALIGNMENT_TOLERANCE):
            candidates.append(vector * np.sign(vector[np.abs(vector).argmax()]))
    prisms = [axis for axis in candidates if _is_prism(mesh, axis)]
    if len(prisms) > 1:
        sketch.add_note("the solid is an extrusion along several axes; `section_axis` selects one")
    if prisms:
        return np.asarray(prisms[0])
    scores = np.array([_measure_uniformity(mesh, axis) for axis in candidates])
    has_caps = np.array([_has_end_faces(mesh, axis) for axis in candidates])
    is_eligible = has_caps.copy()
    if scores.max() >= HIGH_UNIFORMITY or not is_eligible.any():
        if scores.max() < MIN_UNIFORMITY:
            raise InputError("the solid is not an extrusion: name the axis with `section_axis`")
        is_eligible[:] = True
    is_eligible &= scores >= scores[is_eligible].max() - 0.03
    alignments = np.array([_measure_aligned_fraction(mesh, axis) for axis in candidates])
    return np.asarray(candidates[np.argmax(is_eligible * (1 + alignments.round(3) + has_caps))])


def _has_end_faces(mesh: _Mesh, axis: FloatArray) -> bool:
    """Return whether both ends are flat over more than 1% of the middle section's area."""
    middle_area = _measure_sections(mesh, axis, _sample_heights(*mesh.get_range(axis), 1))[0, 1]
    return bool(min(_measure_cap_areas(mesh, axis)) > 0.01 * middle_area)


def _measure_cap_areas(mesh: _Mesh, axis: FloatArray) -> list[float]:
    """Return the area of the flat faces at each end of the axis."""
    (lows, highs), (low, high) = mesh.get_extents(axis), mesh.get_range(axis)
    margin = 1e-4 * (high - low)
    at_ends = (highs <= low + margin, lows >= high - margin)
    is_flat = np.abs(mesh.normals @ axis) > np.cos(10 * ALIGNMENT_TOLERANCE)
    return [float(mesh.areas[is_flat & at_end].sum()) for at_end in at_ends]


def _measure_aligned_fraction(mesh: _Mesh, axis: FloatArray) -> float:
    cosines = np.abs(mesh.normals @ axis)
    is_aligned = (cosines < ALIGNMENT_TOLERANCE) | (cosines > np.cos(ALIGNMENT_TOLERANCE))
    return float(mesh.areas[is_aligned].sum() / mesh.areas.sum())


def _is_prism(mesh: _Mesh, axis: FloatArray) -> bool:
    side_area = mesh.areas[np.abs(mesh.normals @ axis) < 10 * ALIGNMENT_TOLERANCE].sum()
    other_area = mesh.areas.sum() - side_area - sum(_measure_cap_areas(mesh, axis))
    return bool(side_area and other_area < 1e-6 * mesh.areas.sum())


def _measure_sections(mesh: _Mesh, axis: FloatArray, heights: FloatArray) -> FloatArray:
    """Return the (n, 2) perimeter and area of the section at each height, which twist preserves."""
    low, high = mesh.get_extents(axis)
    centre = mesh.triangles[0, 0] @ make_plane_basis(axis)
    measures = []
    for height in heights:
        triangles = mesh.triangles[(low <= height) & (high > height)]
        segments = slice_triangles(triangles, SectionPlane(axis, height)) - centre
        (x0, y0), (x1, y1) = segments.transpose(1, 2, 0)
        measures.append((np.hypot(x1 - x0, y1 - y0).sum(), abs((x0 * y1 - x1 * y0).sum()) / 2))
    return np.array(measures)


def _sample_heights(low: float, high: float, count: int) -> FloatArray:
    return low + (high - low) * (np.arange(count) + 0.5) / count


def _measure_uniformity(mesh: _Mesh, axis: FloatArray) -> float:
    """Return the fraction of the lateral surface along which the section has its commonest size."""
    measures = _measure_sections(mesh, axis, _sample_heights(*mesh.get_range(axis), SAMPLE_COUNT))
    perimeters = measures[:, 0]
    is_similar = np.isclose(measures[:, None], measures, rtol=0.02, atol=0)
    if not any(_measure_cap_areas(mesh, axis)):  # An open surface encloses no area.
        is_similar[..., 1] = True
    return float((is_similar.all(axis=2) @ perimeters).max() / (perimeters.sum() or 1))


def _find_mid_height(mesh: _Mesh, axis: FloatArray) -> tuple[float, bool]:
    """Return the middle of the span between plates that has the most lateral surface.

    The second value is whether the section has the same size throughout that span.
    """
    low, high = mesh.get_range(axis)
    if high == low:
        raise InputError("the mesh is flat along the axis: it needs a thickness to be cut")
    is_flat = np.abs(mesh.normals @ axis) > np.cos(10 * ALIGNMENT_TOLERANCE)
    bins = np.rint((mesh.get_extents(axis)[0][is_flat] - low) / (high - low) * 1e6)
    levels, indices = np.unique(bins, return_inverse=True)
    level_areas = np.bincount(indices, mesh.areas[is_flat], len(levels))
    levels = levels[np.argsort(-level_areas)[:SAMPLE_COUNT]]
    bounds = low + (high - low) * np.unique([0, *levels, 1e6]) / 1e6
    middles = (bounds[:-1] + bounds[1:]) / 2
    lateral_areas = _measure_sections(mesh, axis, middles)[:, 0] * np.diff(bounds)
    index = int(np.argmax(lateral_areas >= 0.99 * lateral_areas.max()))
    heights = _sample_heights(bounds[index], bounds[index + 1], 2)
    perimeters = _measure_sections(mesh, axis, heights)[:, 0]
    perimeters = np.append(perimeters, lateral_areas[index] / np.diff(bounds)[index])
    return float(middles[index]), bool(np.ptp(perimeters) <= 0.02 * perimeters.max())


def remove_collinear_points(geometry: shapely.Geometry, tolerance: float) -> shapely.Geometry:
    """Remove the vertices that the diagonals of flat faces add to a section."""
    rings, indices = shapely.get_rings(shapely.get_parts(geometry), return_index=True)
    simplified = []
    for ring in shapely.simplify(rings, tolerance):
        # Douglas-Peucker keeps a collinear vertex if its edge is parallel to a trial chord.
        points = shapely.get_coordinates(ring)[:-1]
        z = points @ np.array([1, 1j])
        before, after = np.roll(z, 1), np.roll(z, -1)
        is_kept = np.abs(((z - before) * (after - before).conj()).imag) > tolerance * np.abs(
            after - before
        )
        is_kept |= ~np.roll(is_kept, 1)
        simplified.append(shapely.LinearRing(points[is_kept]) if is_kept.sum() > 2 else ring)
    regions = shapely.polygons(simplified, indices=indices) if simplified else rings
    return (
        shapely.multipolygons(regions)
        if simplified and shapely.is_valid(regions).all()
        else geometry
    )
