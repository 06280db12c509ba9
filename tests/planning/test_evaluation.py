"""`evaluate` with evaluators other than the rotor's, and with a study."""

import json
import os
import shutil
from pathlib import Path

import pytest
import shapely

import shapeopt
from shapeopt import Shape

EXTRUSION = Path(__file__).parents[2] / "examples" / "extrusion" / "profile.dxf"
BAR = Shape.of(shapely.box(10, 10, 12, 15), "mm")
SOLVER = """
def score(shape, load=1.0):
    return {
        "stress": load * 1000 / shape.area,
        "left": shape.bounds[0],
        "mark_count": len({mark.layer for mark in shape.marks}),
    }
"""
STUDY = """
[shapes]
drawings = "profile.dxf"
baseline = "profile.dxf"
fixed_layers = ["MOUNT", "BOLT"]
count = 14
[encoding]
kind = "pca"
field = "distance"
length = 11
[objectives]
minimize = "stress"
[evaluator]
name = "solver.py:score"
points = [{ load = 1 }, { load = 3 }]
[search]
population = 4
surrogate = false
[budget]
generations = 1
"""


def test_function_and_shape_objects_are_accepted():
    [entry] = shapeopt.evaluate(
        BAR, lambda shape, scale: {"size": scale * shape.area}, options={"scale": 2}, workers=1
    )
    assert entry.result.metrics == {"size": 20}


def test_shape_is_scored_as_drawn_and_printed_with_units(cli):
    shapeopt.write_shape(BAR, "bar.dxf")
    rows = [
        line.split()
        for line in cli("evaluate", "bar.dxf", "--evaluator", "section").out.splitlines()
    ]
    assert ["area", "10", "mm^2"] in [row[:3] for row in rows]
    assert ["cx", "11", "mm"] in [row[:3] for row in rows]


def test_read_options_are_keywords(tmp_path):
    shapeopt.write_shape(BAR, tmp_path / "bar.wkt")
    [entry] = shapeopt.evaluate(
        tmp_path / "bar.wkt", "section", units="cm", options={"units": "mm"}
    )
    assert entry.result.metrics["area"] == pytest.approx(1000)


def test_study_converts_shape_to_its_units():
    study = {"shapes": {"family": "i-beam"}, "evaluator": {"name": "section"}}
    [entry] = shapeopt.evaluate(BAR.in_units("m"), study=study)
    assert entry.result.metrics["area"] == pytest.approx(10)


def test_solves_of_different_shapes_run_concurrently(tmp_path):
    def wait_for_other_solve(shape, directory):
        import time

        Path(directory, str(os.getpid())).touch()
        deadline = time.monotonic() + 60
        while len(os.listdir(directory)) < 2 and time.monotonic() < deadline:  # noqa: PTH208
            time.sleep(0.02)
        return {"process_count": len(list(Path(directory).iterdir()))}

    options = {"directory": str(tmp_path)}
    entries = shapeopt.evaluate(
        [BAR, BAR.scaled(2)], wait_for_other_solve, options=options, workers=2
    )
    assert [entry.result.metrics["process_count"] for entry in entries] == [2, 2]


def test_exported_design_keeps_its_layers_and_score(cli):
    shutil.copy(EXTRUSION, "profile.dxf")
    Path("solver.py").write_text(SOLVER)
    Path("study.toml").write_text(STUDY)
    shapeopt.evolve("study.toml", workers=1, report=False)
    expected = json.loads(Path("run/result.json").read_text())["best"]["metrics"]

    [entry] = cli("evaluate", "run/best.dxf", "--study", "study.toml", "--json").json
    assert entry["metrics"] == pytest.approx(expected, rel=2e-3, abs=0.05)
    assert entry["metrics"]["stress_2"] == pytest.approx(3 * entry["metrics"]["stress_1"])

    shutil.copy("run/best.dxf", "copy.dxf")
    files = ("run/best.dxf", "run/best.wkt", "copy.dxf")
    dxf, wkt, copy = cli("evaluate", *files, "--evaluator", "solver.py:score", "--json").json
    assert [e["metrics"]["mark_count"] for e in (dxf, wkt, copy)] == [2, 0, 0]
    assert dxf["notes"] == []
    assert "lacks the run's layers MOUNT, BOLT" in wkt["notes"][0]
    assert "MOUNT" in copy["notes"][0] and "`marks`" in copy["notes"][0]
