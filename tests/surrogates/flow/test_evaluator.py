import dataclasses
import subprocess
import sys

import numpy as np
import pytest
import shapely

from shapeopt.errors import InputError
from shapeopt.geometry.contour import trace_image
from shapeopt.geometry.frame import Frame
from shapeopt.geometry.raster import rasterise
from shapeopt.geometry.shape import Shape
from shapeopt.problems.rotor import rotor_repair
from shapeopt.protocols import Evaluator
from shapeopt_generators.classic import sandia_rotor
from shapeopt_surrogates.flow import LEVELS, FlowEvaluator, rotor
from shapeopt_surrogates.flow.scoring import solve_rotor, summarise_run

SANDIA = sandia_rotor()


def compute_cp(shape, fidelity="draft", **options):
    result = FlowEvaluator(**options).evaluate(shape, fidelity)
    assert result.ok, result.message
    return result.metrics["cp"]


def test_version_identifies_the_results():
    """If this fails, scores have changed: increment `FlowEvaluator.version` and record them."""
    expected = {"1": (0.2171, 0.2290)}[FlowEvaluator.version]
    actual = compute_cp(SANDIA), compute_cp(SANDIA, "standard")
    assert actual == pytest.approx(expected, abs=5e-4)


# Sheldahl, Blackwell and Feltz 1978.
@pytest.mark.parametrize("thickness", [0.003, 0.015])
@pytest.mark.parametrize(("tsr", "measured"), [(0.4, 0.159), (0.6, 0.214), (0.8, 0.238)])
def test_sandia_rotor_matches_wind_tunnel(thickness, tsr, measured):
    actual = compute_cp(sandia_rotor(wall=thickness), "standard", tsr=tsr)
    assert actual == pytest.approx(measured, abs=0.025)


def test_three_bucket_rotor_matches_wind_tunnel():
    actual = compute_cp(sandia_rotor(buckets=3, arc=150), "standard", tsr=0.7, reynolds=8.6e5)
    assert actual == pytest.approx(0.150, abs=0.025)


@pytest.mark.parametrize("fidelity", ["draft", "standard"])
def test_doubling_the_revolutions_changes_cp_within_tolerance(fidelity):
    result, run = solve_rotor(SANDIA, 0.9, 4.3e5, LEVELS[fidelity])
    assert result.warnings == ()
    while run.revolutions < 2 * result.metrics["revolutions"]:
        run.add_window()
    assert abs(summarise_run(run).metrics["cp"] - result.metrics["cp"]) < LEVELS[fidelity].tolerance


def test_cp_is_independent_of_scale_units_and_vertex_order():
    expected = compute_cp(SANDIA)
    assert compute_cp(SANDIA) == expected
    polygons = [shapely.Polygon(np.roll(ring, 17, 0)) for ring in SANDIA.rings()[::-1]]
    assert compute_cp(Shape.of(shapely.MultiPolygon(polygons))) == expected
    assert compute_cp(SANDIA.scaled(0.3).in_units("mm")) == pytest.approx(expected, abs=0.003)


def test_rotated_copy_has_same_cp_and_shifted_load_curves():
    original, rotated = (FlowEvaluator().evaluate(s, "draft") for s in (SANDIA, SANDIA.rotated(37)))
    assert rotated.metrics["cp"] == pytest.approx(original.metrics["cp"], abs=0.003)
    for name in ("ct", "cd", "cl"):
        curve = original.arrays[name]
        shifted = np.interp(
            rotated.arrays["angle"] + 37, original.arrays["angle"], curve, period=360
        )
        np.testing.assert_allclose(rotated.arrays[name], shifted, atol=0.02)
        assert curve.mean() == pytest.approx(original.metrics[name])
    assert original.arrays["ct"].min() == original.metrics["ct_min"]
    peak_force = np.hypot(original.arrays["cd"], original.arrays["cl"]).max()
    assert peak_force <= original.metrics["force_max"] < 1.1 * peak_force


def test_every_metric_has_a_definition():
    names = {metric.name for metric in FlowEvaluator.metric_definitions}
    assert FlowEvaluator().evaluate(SANDIA, "draft").metrics.keys() == names


def test_cp_survives_rasterisation_and_tracing():
    frame = Frame.around((-0.5, -0.5, 0.5, 0.5), 512, "m")
    traced = rotor_repair()(trace_image(rasterise(SANDIA, frame), frame))
    expected = compute_cp(SANDIA, "standard")
    assert compute_cp(traced, "standard") == pytest.approx(expected, abs=0.005)


def test_disc_and_reversed_rotor_absorb_power():
    assert -0.03 < compute_cp(Shape.of(shapely.Point(0, 0).buffer(0.5, 64))) < 0
    assert compute_cp(SANDIA.mirrored()) < -0.5


def test_blades_that_overlap_by_rounding_error_are_solved():
    halves = [shapely.box(-0.5, -0.01, 1e-13, 0.01), shapely.box(0, -0.01, 0.5, 0.01)]
    plate = Shape(shapely.MultiPolygon(halves))
    assert not plate.polygons.is_valid
    expected = compute_cp(Shape.of(shapely.union_all(halves)))
    assert compute_cp(plate) == pytest.approx(expected, abs=0.015)


def test_enclosed_holes_do_not_change_cp():
    solid = sandia_rotor(wall=0.03)
    hollow = solid.replace_polygons(solid.polygons - solid.polygons.buffer(-0.005))
    assert shapely.get_num_interior_rings(shapely.get_parts(hollow.polygons)).sum() == 2
    assert compute_cp(hollow) == pytest.approx(compute_cp(solid), abs=0.003)


@pytest.mark.parametrize(
    "addition",
    [
        shapely.Point(0, 0).buffer(0.04),
        shapely.box(-0.4, -0.001, 0.4, 0.001),
        shapely.LineString([(0.1, 0.2), (0.4, 0.25)]).buffer(0.004, cap_style="flat"),
        shapely.Polygon([(0.25, 0.26), (0.3, 0.38), (0.27, 0.26)]),
    ],
    ids=["fused shaft", "crossing sheet", "tangent vane", "spike"],
)
def test_degenerate_additions_are_solved_and_reduce_cp(addition):
    shape = SANDIA.replace_polygons(SANDIA.polygons | addition)
    assert -0.3 < compute_cp(shape) < compute_cp(SANDIA)


@pytest.mark.parametrize(
    ("shape", "options", "code", "text"),
    [
        (SANDIA, {"tsr": 1.3}, "outside_validated_range", "overpredicts"),
        (SANDIA, {"reynolds": 2e4}, "outside_validated_range", "Reynolds number"),
        (sandia_rotor(wall=0.001), {}, "outside_validated_range", "thickness"),
        (sandia_rotor(wall=0.06), {}, "outside_validated_range", "thickness"),
        (SANDIA, {"tsr": 0}, "static_torque_bias", "static torque"),
        (
            SANDIA.replace_polygons(SANDIA.polygons - shapely.box(0.25, 0, 0.252, 1)),
            {},
            "gaps_sealed",
            "solved as closed",
        ),
        (SANDIA.mirrored(), {}, "not_converged", "standard error"),
    ],
)
def test_result_carries_coded_warning(shape, options, code, text):
    result = FlowEvaluator(**options).evaluate(shape, "draft")
    assert result.ok
    assert any(warning.code == code and text in warning.message for warning in result.warnings)


def test_unsolvable_shape_fails_without_metrics(monkeypatch):
    bow_tie = shapely.MultiPolygon([shapely.Polygon([(0, 0), (1, 1), (1, 0), (0, 2)])])
    comb = shapely.MultiPolygon([shapely.box(x, -1, x + 0.002, 1) for x in np.arange(-1, 1, 0.01)])
    for polygons in (shapely.MultiPolygon(), bow_tie, comb):
        result = FlowEvaluator().evaluate(Shape(polygons), "draft")
        assert (result.status, result.metrics) == ("invalid", {})
    monkeypatch.setattr(rotor, "_compute_initial_wake", lambda positions: positions * np.nan)
    result = FlowEvaluator().evaluate(SANDIA, "draft")
    assert (result.status, result.metrics) == ("diverged", {})


@pytest.mark.parametrize("options", [{"tsr": -1}, {"tsr": 9}, {"tsr": np.nan}, {"reynolds": 10}])
def test_out_of_range_options_are_rejected(options):
    with pytest.raises(InputError, match="must be"):
        FlowEvaluator(**options)


def test_evaluator_satisfies_protocol_without_importing_torch():
    assert isinstance(FlowEvaluator(), Evaluator)
    assert dataclasses.asdict(FlowEvaluator()) == {"tsr": 0.9, "reynolds": 4.3e5}
    code = "import sys, shapeopt_surrogates.flow.scoring; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
