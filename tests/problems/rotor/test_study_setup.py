"""How a rotor study treats the user's drawing, its operating points and its verification."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import shapeopt
from shapeopt import InputError, Result
from shapeopt.planning.overrides import load_problem
from shapeopt.problems.rotor.alignment import align_rotor, detect_symmetry_order
from shapeopt.problems.rotor.solvers import ParkedRotorEvaluator
from shapeopt_generators.classic import sandia_rotor

THREE_BLADES = Path(__file__).parents[1] / "data" / "three_blades_clockwise.dxf"
THREE_BLADE_STUDY = {
    "problem": "rotor",
    "shapes": {"drawings": THREE_BLADES, "baseline": THREE_BLADES, "wall": "12 mm", "count": 14},
    "encoding": {"kind": "pca", "field": "distance", "length": 11},
    "evaluator": {"name": "section"},
    "objectives": {"minimize": "area"},
}


@dataclass(frozen=True)
class AzimuthProbe:
    """Its torque is lowest when the shape's bounding box is tallest."""

    fidelities = ("draft",)

    def evaluate(self, shape, fidelity):
        return Result("ok", {"ct": 0.4 - shape.bounds[3], "ct_error": 0.0, "reynolds": 1e5})


@pytest.fixture(autouse=True)
def empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_clockwise_three_blade_rotor_is_exported_as_drawn():
    shapeopt.evolve(THREE_BLADE_STUDY, generations=2, population=4, workers=1, report=False)
    drawing = align_rotor(shapeopt.read_shape(THREE_BLADES, wall="12 mm"))
    best = shapeopt.read_shape("run/best.dxf")
    assert (best.units, best.regions) == ("mm", drawing.rotor.regions)
    assert 2 * best.swept_radius == pytest.approx(drawing.diameter, rel=1e-3)
    assert detect_symmetry_order(best) == 3
    assert align_rotor(best).sense == drawing.sense == "clockwise"


def test_symmetry_that_would_double_blades_is_refused():
    with pytest.raises(InputError, match="symmetry = 2, but the baseline has 3-fold"):
        shapeopt.check(THREE_BLADE_STUDY, set="geometry.symmetry=2")


def test_diameter_speed_and_fluid_set_reynolds_number():
    problem = load_problem(None, {"diameter": "600mm", "speed": 1.0, "fluid": "water"})
    assert problem.build_evaluator().reynolds == pytest.approx(0.6 / 1.004e-6)
    assert load_problem().build_evaluator().reynolds == 4.3e5


def test_point_at_zero_tsr_takes_worst_azimuth():
    study = {"evaluator": {"points": [{"tsr": 0}, {"tsr": 0.9}]}}
    parked, rotating = load_problem(study).build_evaluator().points
    assert isinstance(parked, ParkedRotorEvaluator) and rotating.tsr == 0.9
    rotor = sandia_rotor()
    result = ParkedRotorEvaluator(AzimuthProbe()).evaluate(rotor, "draft")
    assert AzimuthProbe().evaluate(rotor, "draft").metrics["ct"] > 0.05
    assert result.metrics["ct"] == result.metrics["ct_min"] == pytest.approx(-0.1, abs=0.005)
    assert result.metrics["ct"] == np.min(result.arrays["ct"])


def test_verification_scores_best_and_baseline_at_study_operating_point(cli):
    Path("solver.py").write_text(
        "def score(shape, tsr, reynolds):\n    return {'cp': -shape.area}\n"
    )
    command = cli(
        *("evolve", "--family", "semicircular", "--generations", 1, "--population", 2),
        *("--evaluator", "solver.py:score", "--maximize", "cp", "--tsr", 0.7, "--reynolds", 1e5),
        *("--verify", "flow", "--workers", 1),
    )
    assert "best in flow" in command.out and "baseline in flow" in command.out, command.err
    result = json.loads(Path("run/result.json").read_text())
    for design in ("best", "baseline"):
        metrics = result[design]["verified"]["flow"]["metrics"]
        assert (metrics["tsr"], metrics["reynolds"]) == (0.7, 1e5)
    assert 0.1 < metrics["cp"] < 0.3


@pytest.mark.parametrize("mode", [["--check"], []])
def test_verification_without_openfoam_is_refused_before_solving(cli, monkeypatch, mode):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("SHAPEOPT_OPENFOAM", raising=False)
    assert cli("evolve", "--verify", "openfoam", *mode).is_input_error("cannot find", "OpenFOAM")
    assert not Path("run").exists()


def test_verification_by_same_or_unknown_evaluator_is_refused(cli):
    assert cli("evolve", "--verify", "flow").is_input_error("--verify flow", "own evaluator")
    assert cli("evolve", "--verify", "fluent").is_input_error("'fluent'", "openfoam")
