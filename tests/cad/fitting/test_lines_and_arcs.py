"""The fit is checked on the exported DXF file, through ezdxf's own geometry."""

import ezdxf
import numpy as np
import pytest
import shapely
from pytest import approx

from shapeopt.cad import fit_lines_and_arcs, read_shape, write_shape
from shapeopt.errors import InputError
from shapeopt.geometry.contour import trace_image
from shapeopt.geometry.frame import Frame
from shapeopt.geometry.raster import rasterise
from shapeopt.geometry.shape import Shape


def export_polylines(shape, path):
    """Return each loop's rows of x, y and bulge, and the number of circles."""
    write_shape(shape, path)
    space = ezdxf.readfile(path).modelspace()
    assert {entity.dxftype() for entity in space} <= {"LWPOLYLINE", "CIRCLE"}
    loops = [np.array(polyline.get_points("xyb")) for polyline in space.query("LWPOLYLINE")]
    return loops, len(space.query("CIRCLE"))


def compute_kinks(rows):
    headings = np.angle(np.roll(rows[:, :2], -1, axis=0) @ [1, 1j] - rows[:, :2] @ [1, 1j])
    half_angles = 2 * np.arctan(rows[:, 2])
    return np.abs(
        np.angle(np.exp(1j * (headings - half_angles - np.roll(headings + half_angles, 1))))
    )


def measure_distance(first, second):
    outlines = [shape.polygons.boundary for shape in (first, second)]
    spacing = outlines[0].length / 1500
    return max(
        shapely.distance(a, shapely.points(shapely.get_coordinates(b.segmentize(spacing)))).max()
        for a, b in (outlines, outlines[::-1])
    )


def add_waviness(polygon, amplitude, seed=0):
    rng = np.random.default_rng(seed)
    points = shapely.get_coordinates(polygon.exterior.segmentize(0.5))[:-1]
    phases = np.linspace(0, 2 * np.pi, len(points), endpoint=False)[:, None]
    waves = sum(np.sin(k * phases + rng.uniform(0, 7, 2)) for k in (17, 29, 43)) / 3
    return shapely.Polygon(points + amplitude * waves)


@pytest.mark.parametrize("tolerance", [0.02, 0.1, 0.5])
def test_smooth_outline_becomes_few_tangent_arcs(tmp_path, tolerance):
    angles = np.linspace(0, 2 * np.pi, 700, endpoint=False)
    blob = (50 + 9 * np.cos(3 * angles) + 4 * np.sin(2 * angles)) * np.exp(1j * angles)
    shape = Shape.of(shapely.Polygon(np.column_stack([blob.real, blob.imag])), "mm")
    fit = fit_lines_and_arcs(shape, tolerance)
    (rows,), _ = export_polylines(fit.shape, tmp_path / "a.dxf")
    assert len(rows) == fit.line_count + fit.arc_count <= 10 / tolerance ** (1 / 3)
    assert compute_kinks(rows).max() < 1e-6
    assert measure_distance(read_shape(tmp_path / "a.dxf"), shape) <= tolerance
    assert fit.deviation == approx(measure_distance(fit.shape, shape), rel=0.05)


@pytest.mark.parametrize("seed", range(3))
def test_wavy_rounded_rectangle_recovers_its_design(tmp_path, seed):
    outline = add_waviness(shapely.box(10, 10, 90, 50).buffer(10), 0.1, seed)
    hole = add_waviness(shapely.Point(50, 30).buffer(12), 0.1, seed)
    fit = fit_lines_and_arcs(Shape.of(outline - hole, "mm"), "0.3mm")
    (rows,), circle_count = export_polylines(fit.shape, tmp_path / "a.dxf")
    assert (fit.line_count, fit.arc_count, circle_count) == (4, 5, 1)
    assert compute_kinks(rows).max() < 1e-6


def test_traced_bracket_keeps_corners_and_straight_edges():
    original = Shape.of(
        shapely.Polygon([(0, 0), (100, 0), (100, 20), (30, 35), (30, 60), (0, 60)]), "mm"
    )
    frame = Frame.around(original.rotated(7).bounds, 256, "mm")
    fit = fit_lines_and_arcs(trace_image(rasterise(original.rotated(7), frame), frame), 0.5)
    assert (fit.line_count, fit.arc_count) == (6, 0)
    assert measure_distance(fit.shape, original.rotated(7)) < 0.1


def test_exact_edges_and_marks_do_not_move(tmp_path, bracket):
    fit = fit_lines_and_arcs(bracket, 0.1)
    assert fit.shape.polygons.geoms[0].exterior.equals(bracket.polygons.geoms[0].exterior)
    write_shape(fit.shape, tmp_path / "a.dxf")
    bolt, mount = read_shape(tmp_path / "a.dxf", marks=["BOLT", "MOUNT"]).marks
    assert mount.line.equals(bracket.marks[1].line)
    assert bolt.line.hausdorff_distance(bracket.marks[0].line) < 1e-3
    assert fit.arc_count < 16


def test_straight_edge_between_curves_stays_on_its_line():
    angles = np.linspace(0, np.pi, 200)
    arch = np.column_stack([50 * np.cos(angles), 30 * np.sin(angles) + 3 * np.sin(3 * angles)])
    shape = Shape.of(shapely.Polygon(arch).buffer(5, quad_segs=30), "mm")
    points = fit_lines_and_arcs(shape, 0.5).shape.rings()[0]
    lengths = np.hypot(*(np.roll(points, -1, axis=0) - points).T)
    assert lengths.max() > 95
    assert np.roll(points, -lengths.argmax(), axis=0)[:2, 1] == approx([-5, -5], abs=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_random_shapes_stay_within_tolerance_and_keep_topology(tmp_path, make_random_shape, seed):
    shape = make_random_shape(seed)
    tolerance = [3e-4, 1e-3, 3e-3, 1e-2, 1e-1][seed] * np.sqrt(shape.area)
    fit = fit_lines_and_arcs(shape, tolerance)
    assert (fit.shape.regions, fit.shape.holes) == (shape.regions, shape.holes)
    assert fit.shape.polygons.is_valid and measure_distance(fit.shape, shape) <= tolerance
    write_shape(fit.shape.mirrored().in_units("in"), tmp_path / "a.wkt")
    loops, circle_count = export_polylines(read_shape(tmp_path / "a.wkt"), tmp_path / "a.dxf")
    assert sum(map(len, loops)) + circle_count == fit.line_count + fit.arc_count


def test_invalid_tolerance_is_refused(bracket):
    for tolerance in (0, "1e-9mm", "wide"):
        with pytest.raises(InputError, match="`arc_tolerance`"):
            fit_lines_and_arcs(bracket, tolerance)


def test_congruent_outlines_get_same_fit():
    blade = Shape.of(add_waviness(shapely.box(20, 0, 60, 8).buffer(4), 0.3), "mm")
    copies = [blade, blade.rotated(120), blade.mirrored().rotated(240)]
    fit = fit_lines_and_arcs(Shape.of(shapely.union_all([c.polygons for c in copies]), "mm"), 0.3)
    areas = shapely.area(shapely.get_parts(fit.shape.polygons))
    assert areas == approx([areas[0]] * 3, rel=1e-12) and 0 < fit.deviation <= 0.3


@pytest.mark.parametrize(("thickness", "tolerance"), [(2, 0.1), (2, 0.3), (9, 0.05), (15, 0.5)])
def test_thickened_semicircle_becomes_four_arcs(thickness, tolerance):
    angles = np.linspace(0, np.pi, 121)
    centre_line = shapely.LineString(165 * np.column_stack([np.cos(angles), np.sin(angles)]))
    blade = Shape.of(centre_line.buffer(thickness / 2, quad_segs=16), "mm")
    fit = fit_lines_and_arcs(blade, tolerance)
    assert (fit.line_count, fit.arc_count) == (0, 4)
