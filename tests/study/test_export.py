"""What a run reports: constraints at every point, the front's files, units and warnings."""

import csv
import dataclasses
import json

import pytest

from shapeopt.cad import read_shape
from shapeopt.protocols import Metric, Result, ResultWarning
from shapeopt.search.objectives import Constraint, Objective
from shapeopt.study.dry_run import check_plan
from shapeopt.study.execution import run_verification
from shapeopt.study.journal import open_journal
from shapeopt.study.outcome import read_outcome
from shapeopt.study.plan import ExportTransform

TWO_OBJECTIVES = (Objective("score"), Objective("width", False))


def score_two_load_cases(shape, fidelity):
    width = shape.bounds[2]
    stresses = {"stress": 20 * width, "stress_1": 10 * width, "stress_2": 30 * width}
    return Result("ok", {"width": width, **stresses})


@pytest.mark.parametrize(
    ("maximize", "constraint", "expected_width"),
    [(True, Constraint("stress", high=150), 5), (False, Constraint("stress", low=40), 4)],
)
def test_constraint_holds_at_every_operating_point(runs, maximize, constraint, expected_width):
    outcome = runs.run_plan(
        solver=score_two_load_cases,
        evaluator=runs.evaluator_class(point_count=2),
        objectives=(Objective("width", maximize),),
        constraints=(constraint,),
        generations=20,
    )
    assert outcome.best.metrics["width"] == pytest.approx(expected_width, abs=0.11)
    frame = outcome.to_dataframe().query("status == 'ok'")
    is_met = frame["stress_2"] <= 150 if maximize else frame["stress_1"] >= 40
    assert frame["feasible"].equals(is_met) and not is_met.all()


def test_dry_run_shows_worst_operating_point(runs):
    plan = runs.build_plan(
        evaluator=runs.evaluator_class(point_count=2), constraints=(Constraint("stress", high=50),)
    )
    document = check_plan(plan, runs.directory, runs.create_pool(score_two_load_cases)).to_json()
    assert document["constraints"] == {"stress <= 50": {"value": 60, "met": False}}
    assert document["misfits"] == []


def test_front_directory_holds_only_current_front(runs):
    early = runs.run_plan(objectives=TWO_OBJECTIVES, generations=2)
    late = runs.run_plan(objectives=TWO_OBJECTIVES, generations=12)
    early_ids, late_ids = ({member.design.id for member in o.front} for o in (early, late))
    assert early_ids - late_ids
    expected = {f"design-{id_}.{suffix}" for id_ in late_ids for suffix in ("dxf", "wkt")}
    assert {path.name for path in (runs.directory / "run/front").iterdir()} == expected


def test_shapes_are_exported_in_direction_and_units_of_user(runs):
    transform = ExportTransform(mirrored=True, scale=1000, offset=(5, 0), units="mm")
    outcome = runs.run_plan(objectives=TWO_OBJECTIVES, export_transform=transform)
    width, height = outcome.best.scored_shape.bounds[2:]
    expected = pytest.approx((5, -1000 * height, 5 + 1000 * width, 0))
    assert (outcome.best.shape.bounds, outcome.best.shape.units) == (expected, "mm")
    for name in ("best.dxf", "best.wkt", f"front/design-{outcome.best.design.id}.dxf"):
        assert read_shape(runs.directory / "run" / name).bounds == expected
    assert read_shape(runs.directory / "run/best.dxf").units == "mm"


def test_warnings_and_metric_definitions_reach_every_output(runs):
    @dataclasses.dataclass(frozen=True)
    class DescribedEvaluator:
        metric_definitions = (Metric("width", "Overall width", "{length}"),)

    warning = ResultWarning("not_converged", "the residual is 0.1")

    def solve_shape(shape, fidelity):
        return dataclasses.replace(runs.score_rectangle(shape, fidelity), warnings=(warning,))

    outcome = runs.run_plan(solver=solve_shape, evaluator=DescribedEvaluator(), generations=1)
    assert outcome.best.warnings == (warning,)
    assert outcome.get_metric("width") == Metric("width", "Overall width", "m")
    document = json.loads((runs.directory / "run/result.json").read_text())
    assert document["best"]["warnings"] == [{"code": warning.code, "message": warning.message}]
    assert document["metric_definitions"]["area"] == {"label": "Area", "unit": "m^2"}
    row = runs.read_history()[0]
    assert (row["warnings"], row["message"]) == (warning.code, warning.message)
    with (runs.directory / "run/metric-definitions.csv").open(encoding="utf-8") as file:
        assert ["width", "Overall width", "m"] in list(csv.reader(file))


def test_dataframe_has_one_row_per_design_and_fidelity(runs):
    outcome = runs.run_plan(fidelities=("coarse", "fine"), max_area=40)
    frame = outcome.to_dataframe().set_index(["design", "fidelity"])
    assert frame.index.is_unique
    assert len(frame) == len(outcome.history) and "final" in set(frame["stage"])
    best = frame.loc[outcome.best.design.id, "fine"]
    assert [best["gene_0"], best["gene_1"]] == outcome.best.design.genome.tolist()
    assert best["score"] == outcome.best.metrics["score"] and best["feasible"]
    invalid = frame[frame["status"] == "invalid"]
    assert len(invalid) and invalid["score"].isna().all() and not invalid["feasible"].any()
    assert len(repr(outcome)) < 80 and len(repr(outcome.best)) < 80


def test_verification_is_repeated_only_if_its_evaluator_changed(runs):
    design, directory = runs.run_plan(generations=1).best.design, runs.directory / "run"

    def verify_design(option, score):
        evaluators = {"second": (runs.evaluator_class(option), "fine")}
        pool = runs.create_pool(lambda *_: Result("ok", {"score": score}))
        with open_journal(directory) as journal:
            run_verification(evaluators, [design], journal, directory, pool)
            return read_outcome(journal, directory).best.verified["second"].metrics["score"]

    assert [verify_design(0, 1), verify_design(0, 2), verify_design(1, 3)] == [1, 1, 3]


def test_fitted_design_is_scored_printed_and_exported_outside_the_history(cli, tmp_path):
    command = "evolve --family hollow-beam --evaluator section --maximize ixx --generations 1"
    arguments = [*command.split(), "--population", 4, "--workers", 1, "-o", tmp_path]
    summary = cli(*arguments, "--set", "export.arc_tolerance=0.5mm").out
    document = json.loads((tmp_path / "result.json").read_text())
    fitted = document["fitted"]
    assert fitted["feasible"] and fitted["deviation"] <= 0.5 and fitted["line_count"] == 8
    assert fitted["metrics"]["ixx"] == pytest.approx(document["best"]["metrics"]["ixx"], rel=0.01)
    assert fitted["metrics"]["area"] == read_shape(tmp_path / "best-fitted.wkt").area
    assert document["evaluations"] == 4 and "best-fitted.dxf has 8 lines" in summary
    (row,) = [line for line in summary.splitlines() if "best, fitted" in line]
    assert float(row.split()[-1].replace(",", "")) == pytest.approx(fitted["metrics"]["ixx"], 1e-3)
    assert cli(*arguments, "--json").json["fitted"] is None
    assert not list(tmp_path.glob("best-fitted*"))
