"""Whole runs on small problems with known answers."""

import csv
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import shapeopt
from shapeopt import Result
from shapeopt.planning.families import make_family
from shapeopt_generators.classic import sandia_rotor

SMALL = {"family": "parabolic", "population": 6, "workers": 1, "surrogate": False}


def measure_shape(shape, weight=1.0):
    return {"depth": weight * shape.bounds[3], "length": shape.polygons.length}


@dataclass(frozen=True)
class BiasedEvaluator:
    """The optimum is at a depth of 0.45 at the coarse fidelity, and 0.25 at the fine one."""

    fidelities: tuple = ("coarse", "fine")

    def evaluate(self, shape, fidelity):
        optimum = 0.45 if fidelity == "coarse" else 0.25
        return Result("ok", {"score": -((shape.bounds[3] - optimum) ** 2)})


@pytest.fixture(autouse=True)
def empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_history(run="run"):
    with Path(run, "history.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_exported_design_is_best_feasible_design():
    study = {"constraints": {"length": {"max": 3.6}}, "geometry": {"diameter": "800 mm"}}
    outcome = shapeopt.evolve(
        study, evaluator=measure_shape, maximize="depth", generations=8, **SMALL
    )
    result = json.loads(Path("run/result.json").read_text())
    feasible = [row for row in read_history() if row["gene_0"] and float(row["length"]) <= 3.6]
    assert result["best"]["metrics"]["depth"] == max(float(row["depth"]) for row in feasible)
    assert len(feasible) < 48 <= len(read_history())
    assert result["baseline"]["metrics"]["depth"] == sandia_rotor().scaled(0.8).bounds[3]
    assert (
        measure_shape(shapeopt.read_shape("run/best.wkt"))["depth"] == outcome.best.metrics["depth"]
    )
    for name in ("best.dxf", "best.svg"):
        exported = shapeopt.read_shape(f"run/{name}").in_units("m")
        assert exported.area == pytest.approx(outcome.best.shape.area, rel=0.01)
    assert outcome.best.shape.swept_radius == pytest.approx(0.4)


def test_best_design_is_selected_at_finest_fidelity():
    outcome = shapeopt.evolve(evaluator=BiasedEvaluator(), maximize="score", generations=8, **SMALL)
    assert outcome.best.fidelity == outcome.baseline.fidelity == "fine"
    promoted = [e for e in outcome.history if e.request.fidelity_index == 1 and not e.design.name]
    assert 3 < len(promoted) < 10
    assert outcome.best.metrics["score"] == max(entry.metrics["score"] for entry in promoted)


def test_two_objectives_give_pareto_front():
    options = {"maximize": "depth", "minimize": "length", "generations": 4}
    front = shapeopt.evolve(evaluator=measure_shape, **options, **SMALL).front
    depth, length = np.array([[m.metrics["depth"], m.metrics["length"]] for m in front]).T
    assert len(front) > 3
    assert (np.diff(depth) < 0).all() and (np.diff(length) < 0).all()
    assert len(list(Path("run/front").glob("*.dxf"))) == len(front)


def test_operating_points_are_averaged():
    study = {"evaluator": {"points": [{"weight": 1.0}, {"weight": 3.0}]}}
    best = shapeopt.evolve(
        study, evaluator=measure_shape, maximize="depth", generations=1, **SMALL
    ).best
    assert best.metrics["depth"] == pytest.approx(2 * best.shape.bounds[3])
    assert best.metrics["depth_2"] == pytest.approx(3 * best.shape.bounds[3])


def test_solve_budget_is_never_exceeded_and_sets_population():
    options = {"evaluator": measure_shape, "maximize": "depth", "family": "parabolic", "workers": 1}
    outcome = shapeopt.evolve(solves=30, **options)
    assert 26 < len(outcome.solves) <= 30
    assert outcome.generations >= 7


def test_infeasible_geometry_costs_no_solves_and_writes_report():
    study = {"geometry": {"max_area": 1e-4}}
    with pytest.raises(shapeopt.RunError, match="no design met the constraints"):
        shapeopt.evolve(study, evaluator=measure_shape, maximize="depth", generations=2, **SMALL)
    assert json.loads(Path("run/result.json").read_text())["evaluations"] == 1
    assert "max_area" in Path("run/report.html").read_text(encoding="utf-8")


def test_dct_search_starts_from_drawing_in_other_units(cli):
    start = make_family("elliptical").build(
        {"overlap": 0.2, "gap": 0, "depth": 0.7, "lean": 0, "shaft": 0}
    )
    shapeopt.write_shape(start.scaled(0.3).translated(2, 1).in_units("mm"), "start.dxf")
    Path("f.py").write_text("def f(shape):\n    return {'top': shape.bounds[3]}\n")
    options = ("--evaluator", "f.py:f", "--maximize", "top", "--population", 4, "--workers", 1)
    run = cli("evolve", "--encoding", "dct", "--family", "elliptical", "--start", "start.dxf",
              "--generations", 1, "--json", *options)  # fmt: skip
    assert "start.dxf is reconstructed with" in run.err
    assert run.json["starts"]["start.dxf"]["metrics"]["top"] == pytest.approx(start.bounds[3], 1e-3)
    first = next(row for row in read_history() if row["generation"] == "0")
    assert float(first["top"]) == pytest.approx(start.bounds[3], abs=0.01)


def test_unreproducible_baseline_is_refused():
    shapeopt.write_shape(sandia_rotor(0.3, buckets=4, arc=120), "four.wkt")
    with pytest.raises(shapeopt.InputError, match="cannot reproduce the baseline"):
        shapeopt.evolve(encoding="pca", baseline="four.wkt", generations=1, **SMALL)


def test_earlier_run_seeds_new_run_without_solves():
    options = {"evaluator": measure_shape, "maximize": "depth", **SMALL}
    old = shapeopt.evolve(generations=3, output="old", **options)
    new = shapeopt.evolve(solves=8, start="old", seed=1, **options)
    assert len(new.solves) > 16
    assert new.best.metrics["depth"] >= old.best.metrics["depth"]


def test_metric_name_is_escaped_in_report_and_csv():
    name = "=<script>alert($x$)</script>"
    shapeopt.evolve(
        evaluator=lambda shape: {name: shape.area}, minimize=name, generations=1, **SMALL
    )
    Path("run/report.html").unlink()
    page = shapeopt.report_run("run").read_text(encoding="utf-8")
    assert page.count("<script") == 1  # The map's own.
    assert "<script>alert" not in page
    assert "=&lt;script&gt;alert($x$)" in page
    assert f"'{name}" in read_history()[0]
