"""Properties of the repair of a machined part that hold for any incoming shape."""

import pytest
import shapely
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from shapeopt.geometry import Mark, Shape
from shapeopt.geometry.constraints import GeometricConstraints
from shapeopt.geometry.design_rules import DesignRules, MirrorLine
from shapeopt.geometry.envelope import build_envelope, build_solid_region
from shapeopt.geometry.outline import compute_outline_distances
from shapeopt.geometry.symmetry import Symmetry

HOLES = [shapely.Point(x, 20).buffer(5, quad_segs=30) for x in (12, 88)]
MARKS = (
    *(Mark("BOLT", shapely.LineString(hole.exterior.coords)) for hole in HOLES),
    Mark("PAD", shapely.LineString([(40, 0), (60, 0)])),
)
OUTLINE = shapely.box(0, 0, 100, 60) - shapely.box(35, 45, 65, 61)  # Two sharp inside corners.
BASELINE = Shape.of(OUTLINE - shapely.union_all(HOLES), "mm", MARKS)
PAD = Shape.of(shapely.box(45, 25, 55, 30), "mm")
RADIUS, WALL, EDGE_DISTANCE = 2.0, 3.0, 4.0

points = st.tuples(st.integers(-10, 110), st.integers(-10, 70))
bars = st.builds(
    lambda line, width: shapely.LineString(line).buffer(width / 2, cap_style="flat"),
    st.lists(points, min_size=2, max_size=3, unique=True),
    st.integers(1, 12),
)
designs = st.lists(bars, max_size=5).map(lambda bars: Shape.of(shapely.union_all(bars), "mm"))


def build_rules(baseline=BASELINE, keep_solid=PAD, **settings):
    return DesignRules(
        envelope=build_envelope(baseline, min_inside_radius=RADIUS),
        solid=build_solid_region(baseline, edge_distance=EDGE_DISTANCE, keep_solid=keep_solid),
        min_inside_radius=RADIUS,
        min_wall=WALL,
        **settings,
    )


def assert_follows_rules(part):
    constraints = GeometricConstraints(min_wall=WALL, keep_in=BASELINE, piece_count=1)
    assert not constraints.compute_violations(part)
    assert part.marks == MARKS
    for mark in MARKS:
        vertices = shapely.get_coordinates(mark.line.segmentize(1))
        assert compute_outline_distances(vertices, part).max() < 1e-9
    solid = shapely.union_all([PAD.polygons, *(h.buffer(EDGE_DISTANCE) - h for h in HOLES)])
    assert (solid - part.polygons).area < 1e-6
    uncut = part.polygons.buffer(0.95 * RADIUS).buffer(-0.95 * RADIUS) - part.polygons
    assert uncut.buffer(-0.03).is_empty


@settings(max_examples=25, phases=[Phase.generate])
@given(designs)
def test_any_shape_is_repaired_to_follow_the_rules(design):
    assert_follows_rules(build_rules().enforce_rules(design))


def test_sharp_envelope_corners_are_relieved_for_the_cutter():
    part = build_rules().enforce_rules(BASELINE)
    assert_follows_rules(part)
    assert part.area == pytest.approx(BASELINE.area, rel=0.01)


@settings(max_examples=10, phases=[Phase.generate])
@given(designs)
def test_mirror_symmetry_and_held_area_are_exact(design):
    mirror = MirrorLine("x", 50.0)
    part = build_rules(mirrors=(mirror,), area=3000.0).enforce_rules(design)
    assert_follows_rules(part)
    assert part.area == pytest.approx(3000, rel=1e-6)
    assert (part.polygons ^ part.map_points(mirror.reflect_points).polygons).area < 1e-3


def test_rotational_symmetry_is_enforced_about_its_centre():
    baseline = Shape.of(shapely.box(0, 0, 100, 40) - shapely.union_all(HOLES), "mm", MARKS[:2])
    rules = build_rules(baseline, None, symmetry=Symmetry(2, (50.0, 20.0)))
    design = Shape.of(shapely.LineString([(12, 20), (30, 35), (88, 20)]).buffer(2), "mm")
    centred = rules.enforce_rules(design).translated(-50, -20)
    assert centred.holes == 3
    assert (centred.polygons ^ centred.rotated(180).polygons).area < 1e-6
