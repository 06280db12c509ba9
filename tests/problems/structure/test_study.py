"""Structure studies from their keys to their report."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import shapely
from PIL import Image
from pytest import approx

import shapeopt
from shapeopt.geometry import Shape
from shapeopt.planning.overrides import load_problem

EXAMPLES = Path(__file__).parents[3] / "examples"
CORNER = Shape.of(shapely.box(-1, -1, 10, 10), "mm")


def test_study_lightens_a_part_with_new_holes_and_replays_on_resume(tables, tmp_path, monkeypatch):
    monkeypatch.setattr("shapeopt.problems.structure.topology.ITERATION_COUNT", 20)
    monkeypatch.setattr("shapeopt.problems.structure.refiner.REFINEMENT_SOLVES", 14)
    monkeypatch.setattr("shapeopt.problems.structure.refiner.OFFSPRING_COUNT", 6)
    tables |= {
        "topology": {"runs": 4, "retrainings": 1},
        "encoding": {"epochs": 80},
        "search": {"fidelities": ["draft"], "population": 6, "surrogate": False},
        "budget": {"solves": 40},
    }
    outcome = shapeopt.evolve(tables, output=tmp_path, workers=1)
    best, baseline = outcome.best, outcome.baseline
    assert len(outcome.solves) <= 40
    assert best.shape.holes > baseline.shape.holes
    assert best.metrics["area"] < 0.55 * baseline.metrics["area"]
    assert best.metrics["stress_max"] <= 120
    assert len(list(tmp_path.glob("elites-*.safetensors"))) == 1

    (exported,) = shapeopt.evaluate(tmp_path / "best.dxf", study=tables)
    assert exported.result.metrics["stress_max"] == approx(best.metrics["stress_max"], rel=0.015)
    page = (tmp_path / "report.html").read_text("utf-8")
    saving = f"{1 - best.metrics['area'] / baseline.metrics['area']:.1%}"
    assert all(text in page for text in (saving, "Safety factor", "Load cases", "Buckling"))

    resumed = shapeopt.evolve(tables, output=tmp_path, workers=1, report=False)
    assert resumed.best.shape.digest == best.shape.digest
    assert len(resumed.solves) == len(outcome.solves)


def test_evaluate_scores_the_bracket_and_draws_its_stress(cli):
    shutil.copytree(EXAMPLES / "bracket", ".", dirs_exist_ok=True)
    options = ["--study", "study.toml", "--fidelity", "draft", "--picture", "stress.png", "--json"]
    (entry,) = cli("evaluate", "bracket.dxf", *options).json
    assert entry["metrics"]["stress_max"] == approx(95.2, rel=0.02)
    pixels = np.asarray(Image.open("stress.png").convert("RGB")).astype(int)
    is_low_stress = (pixels[..., 2] > 80) & (pixels[..., 1] < 60) & (pixels[..., 0] < 90)
    assert is_low_stress.mean() > 0.05


@pytest.mark.parametrize(
    ("assignments", "message"),
    [
        ({"supports": []}, "baseline cannot be solved: the part is unsupported"),
        ({"supports": [{"layer": "FLOOR"}]}, "'FLOOR' is missing"),
        ({"constraints": {}}, "nothing limits how light"),
        ({"constraints": {"frequency": {"min": 500}}}, "frequency needs material.density"),
        ({"constraints": {"stres_max": {"max": 1}}}, "did you mean 'stress_max'"),
        ({"geometry": {"min_wall": 3}}, "needs geometry.thickness"),
        ({"geometry": {"thickness": 4, "min_wall": 6}}, "leaves only 5 mm"),
        ({"geometry": {"thickness": 4, "min_wall": "3 m"}}, "over half the part"),
        ({"geometry": {"thickness": 4, "mirror": "left-right"}}, "no symmetric counterpart"),
        ({"geometry": {"thickness": 4, "keep_out": CORNER}}, "excludes the layer 'WALL'"),
        ({"geometry": {"thickness": 4, "held_area": 20}}, "stay solid already"),
        ({"geometry": {"thickness": 4, "sheet": 1}}, "geometry.sheet does not apply"),
        ({"evaluator": {"thickness": 4}}, "give it as geometry.thickness"),
    ],
)
def test_invalid_study_is_refused_before_any_work(tables, tmp_path, assignments, message):
    with pytest.raises(shapeopt.InputError, match=message):
        shapeopt.evolve(tables | assignments, output=tmp_path)
    assert not list(tmp_path.glob("*.h5"))


def test_lengths_follow_the_drawing_units(tables, cantilever):
    tables["shapes"]["baseline"] = cantilever.in_units("in")
    tables["geometry"]["thickness"] = 0.25
    problem = load_problem(tables, {}, ())
    assert problem.build_evaluator().thickness == approx(6.35)
    assert problem.rules.min_wall == approx(3 / 25.4)
