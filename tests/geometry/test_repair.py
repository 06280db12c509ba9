import numpy as np
import pytest
import shapely

from shapeopt.dataset.families import build_member, sample_parameters
from shapeopt.geometry.constraints import GeometricConstraints
from shapeopt.geometry.contour import trace_image
from shapeopt.geometry.fairing import smooth_outline
from shapeopt.geometry.frame import Frame
from shapeopt.geometry.outline import compute_deviation
from shapeopt.geometry.raster import rasterise
from shapeopt.geometry.repair import Repair
from shapeopt.geometry.shape import Shape
from shapeopt.geometry.symmetry import symmetrise_shape
from shapeopt.geometry.thickness import measure_gaps, measure_walls
from shapeopt.planning.families import make_family
from shapeopt.problems.rotor import rotor_repair
from shapeopt_generators.classic import sandia_rotor
from shapeopt_surrogates.flow import FlowEvaluator

REPAIR = rotor_repair()
CONSTRAINTS = GeometricConstraints(min_wall=0.015, min_gap=0.015)
FRAME = Frame.around((-0.5, -0.5, 0.5, 0.5), 512, "m")


def build_strip(*points, wall=0.015):
    return shapely.LineString(points).buffer(wall / 2)


def compute_total_turning(shape):
    steps = [np.diff(np.vstack([ring, ring[:2]]), axis=0) @ [1, 1j] for ring in shape.rings()]
    return sum(np.abs(np.angle(step[1:] / step[:-1])).sum() for step in steps)


def test_round_trip_preserves_baseline_outline():
    baseline = sandia_rotor()
    repaired = REPAIR(trace_image(rasterise(baseline, FRAME), FRAME))
    assert compute_deviation(REPAIR(baseline), baseline) < 0.001
    assert compute_deviation(repaired, baseline) < 0.0005
    # Ripples add turning, however small they are.
    assert compute_total_turning(repaired) < 1.25 * compute_total_turning(baseline)


def test_fairing_removes_ripples_and_keeps_the_size():
    angle = np.linspace(0, 2 * np.pi, 4000, endpoint=False)
    radius = 0.3 + 0.001 * np.sin(60 * angle)
    wavy = Shape.of(shapely.Polygon(radius[:, None] * np.c_[np.cos(angle), np.sin(angle)]))
    assert np.hypot(*smooth_outline(wavy, 0.064).rings()[0].T) == pytest.approx(0.3, abs=2e-5)


@pytest.mark.parametrize("name", ["parabolic", "mixed"])
def test_repaired_rotors_satisfy_constraints_and_are_fixed_points(name):
    family = make_family(name)
    for row in sample_parameters(family, 20, seed=3):
        repaired = REPAIR(trace_image(rasterise(build_member(family, row), FRAME), FRAME))
        assert not CONSTRAINTS.compute_violations(repaired)
        assert repaired.swept_radius == pytest.approx(0.5)
        assert compute_deviation(repaired, repaired.rotated(180)) < 1e-6
        assert REPAIR(repaired).digest == repaired.digest


@pytest.mark.parametrize("wall", [0.001, 0.006, 0.013])
def test_repair_thickens_thin_wall(wall):
    repaired = REPAIR(sandia_rotor(wall=wall))
    assert repaired.regions == 2
    assert repaired.area == pytest.approx(sandia_rotor().area, rel=0.03)


def test_repair_fills_only_narrow_gaps():
    def build_pair(gap):
        return Shape.of(
            build_strip((0, 0), (1, 0)) | build_strip((0, 0.015 + gap), (1, 0.015 + gap))
        )

    assert measure_gaps(build_pair(0.008), 0.015).narrowest == pytest.approx(0.008)
    assert Repair(min_gap=0.015)(build_pair(0.008)).regions == 1
    assert Repair(min_gap=0.015)(build_pair(0.016)).regions == 2


def test_corners_and_wedges_satisfy_min_wall():
    cross = Shape.of(build_strip((-1, 0), (1, 0)) | build_strip((-1, -1), (1, 1)))
    assert not CONSTRAINTS.compute_violations(cross)
    assert measure_walls(Shape.of(shapely.box(0, 0, 1, 1)), 0.1).narrowest == np.inf


def test_sharp_corner_near_wall_violates_min_gap():
    arrow = shapely.Polygon([(0, 0.004), (0.2, 0.3), (-0.2, 0.3)])
    assert "min_gap" in CONSTRAINTS.compute_violations(
        Shape.of(arrow | shapely.box(-1, -0.1, 1, 0))
    )


def test_repair_removes_small_pieces_and_holes():
    plate = shapely.box(0, 0, 1, 1) - shapely.Point(0.3, 0.3).buffer(0.004)
    plate -= shapely.Point(0.7, 0.7).buffer(0.1)
    repaired = Repair(min_island_size=0.03)(Shape.of(plate | shapely.Point(2, 2).buffer(0.004)))
    assert (repaired.regions, repaired.holes) == (1, 1)


def test_distant_island_does_not_affect_scaling():
    with_island = sandia_rotor().polygons | shapely.Point(0.5, 0.5).buffer(0.003)
    assert compute_deviation(REPAIR(Shape.of(with_island)), sandia_rotor()) < 0.001


@pytest.mark.parametrize(("order", "overlap"), [(2, 0.15), (2, 0.0), (3, 0.3), (4, 0.0)])
def test_symmetrise_shape_preserves_wall_thickness(order, overlap):
    rotor = sandia_rotor(overlap, buckets=order, arc=150 if overlap else 180)
    symmetric = symmetrise_shape(
        smooth_outline(rotor.translated(0.001, 0.0005), 0.064), order, 0.006
    )
    assert compute_deviation(symmetric, symmetric.rotated(360 / order)) < 1e-9
    assert symmetric.area == pytest.approx(rotor.area, rel=0.01)


def test_repair_completes_missing_blade():
    blade = Shape.of(shapely.get_parts(sandia_rotor().polygons)[0])
    assert compute_deviation(REPAIR(blade), sandia_rotor()) < 0.001


def test_default_repair_is_identity():
    shape = Shape.of(shapely.box(3, 4, 5, 4.001), "mm")
    assert Repair()(shape) is shape


def test_compute_violations_names_and_scales_each_violation():
    two = Shape.of(shapely.box(0, 0, 1, 1) | shapely.box(2, 0, 3, 1))
    half = Shape.of(shapely.box(0, 0, 1, 1))
    constraints = GeometricConstraints(max_area=1.6, connected=True, keep_in=half, keep_out=half)
    expected = {"max_area": 0.25, "connected": 0.5, "keep_in": 0.5, "keep_out": 0.5}
    assert constraints.compute_violations(two) == pytest.approx(expected)
    assert GeometricConstraints(min_area=4).compute_violations(two) == {"min_area": 0.5}
    assert GeometricConstraints().compute_violations(Shape.of(shapely.MultiPolygon()))


def test_round_trip_preserves_baseline_cp():
    back = REPAIR(trace_image(rasterise(sandia_rotor(), FRAME), FRAME))
    before, after = (FlowEvaluator().evaluate(s, "standard") for s in (sandia_rotor(), back))
    assert after.metrics["cp"] == pytest.approx(before.metrics["cp"], abs=0.005)
