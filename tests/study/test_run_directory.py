"""Resuming, refusing, replacing and re-evaluating a stored run."""

import dataclasses
import sqlite3
from contextlib import closing

import pytest
import shapely

from shapeopt.errors import InputError, RunError
from shapeopt.geometry.repair import Repair
from shapeopt.geometry.shape import Mark, Shape
from shapeopt.protocols import Result
from shapeopt.search.objectives import Objective
from shapeopt.study.journal import read_journal
from shapeopt.study.outcome import read_outcome

CRASH = Result("crashed", message="segmentation fault")
INTERRUPTION = RunError("interrupted")


def score_offset(shape, fidelity):
    """Every score is above 100, and the optimum is 3 wide and 6 high."""
    width, height = shape.bounds[2:]
    return Result("ok", {"score": 200 - abs(width - 3) - abs(height - 6), "width": width})


def mark_square(y):
    mark = Mark("LOAD", shapely.LineString([(0, y), (2, y)]))
    return Shape.of(shapely.box(0, 0, 2, 2), marks=(mark,))


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"objectives": (Objective("score", False),)}, "objectives"),
        ({"max_area": 30}, "max_area 60 -> 30"),
        ({"piece_count": 1}, "piece_count None -> 1"),
        ({"repair": Repair(min_island_size=0.1)}, "min_island_size 0.0 -> 0.1"),
        ({"baseline": mark_square(2)}, "marked edges"),
        ({"seed": 1}, "seed 0 -> 1"),
    ],
)
@pytest.mark.parametrize("reevaluate", [False, True])
def test_changed_setting_is_named_and_no_file_changes(runs, change, expected, reevaluate):
    runs.run_plan(generations=2, baseline=mark_square(0))
    before = runs.read_files()
    with pytest.raises(InputError, match=expected):
        runs.run_plan(reevaluate=reevaluate, **{"baseline": mark_square(0)} | change)
    assert runs.read_files() == before


def test_changed_encoder_is_refused(runs):
    runs.run_plan(generations=2)
    encoding = runs.build_plan().encoding
    encoding.identity = "retrained"
    with pytest.raises(InputError, match="encoder"):
        runs.run_plan(encoding=encoding)


def test_changed_evaluator_is_named_without_solving(runs):
    runs.run_plan(generations=2)
    before, call_count = runs.read_files(), len(runs.calls)
    with pytest.raises(InputError, match=r"option: 0\.0 -> 1\.0.*reevaluate=True"):
        runs.run_plan(evaluator=runs.evaluator_class(1.0))
    assert (runs.read_files(), len(runs.calls)) == (before, call_count)


@pytest.mark.parametrize("mode", ["force", "reevaluate"])
def test_old_run_is_kept_until_first_success(runs, mode):
    runs.run_plan(generations=3)
    before, edited = runs.read_files(), runs.evaluator_class(1.0)
    for failure in (CRASH, INTERRUPTION):
        solver = runs.fail_after(0, score_offset, failure)
        with pytest.raises(RunError):
            runs.run_plan(solver=solver, evaluator=edited, **{mode: True})
        assert runs.read_files() == before
    assert runs.run_plan(generations=4).generations == 4


@pytest.mark.parametrize("mode", ["force", "reevaluate"])
def test_interrupted_replacement_resumes_with_same_arguments(runs, mode):
    settings = {"evaluator": runs.evaluator_class(1.0), mode: True}
    runs.run_plan(generations=3), runs.run_plan("uninterrupted", generations=3)
    runs.run_plan("uninterrupted", score_offset, **settings)
    runs.calls.clear()
    with pytest.raises(RunError, match="interrupted"):
        runs.run_plan(solver=runs.fail_after(10, score_offset, INTERRUPTION), **settings)
    assert "best.dxf" not in runs.read_files()  # The old run's results are out of date.
    runs.run_plan(solver=score_offset, **settings)
    assert len(runs.calls) == len(set(runs.calls))
    assert runs.read_history() == runs.read_history("uninterrupted")


def test_force_starts_again_after_completed_run_or_with_smaller_budget(runs):
    runs.run_plan(force=True)
    call_count = len(runs.calls)
    runs.run_plan(force=True)
    assert len(runs.calls) == 2 * call_count
    with pytest.raises(RunError, match="interrupted"):
        runs.run_plan(solver=runs.fail_after(30, runs.score_rectangle, INTERRUPTION), force=True)
    assert runs.run_plan(force=True, generations=2).generations == 2


def test_force_removes_only_outputs_of_old_run(runs):
    runs.run_plan(objectives=(Objective("score"), Objective("width", False)))
    (runs.directory / "run/front/notes.txt").write_text("user data")
    runs.run_plan(force=True)
    assert [name for name in runs.read_files() if "front" in name] == ["front/notes.txt"]


@pytest.mark.parametrize("fidelities", [("standard",), ("coarse", "fine")])
@pytest.mark.parametrize("strategy", ["ga", "cma"])
def test_reevaluate_keeps_elites_and_no_old_score(runs, fidelities, strategy):
    settings = {"fidelities": fidelities, "strategy": strategy}
    old = runs.run_plan(generations=10, **settings)
    runs.calls.clear()
    settings |= {"solver": score_offset, "evaluator": runs.evaluator_class(1.0)}
    new = runs.run_plan(generations=10, reevaluate=True, **settings)
    assert new.generations == 10 and len(runs.calls) <= 30
    assert old.best.design.id in {row.design.id for row in new.history}
    assert min(row.metrics["score"] for row in new.history) > 100
    assert new.best.fidelity == new.baseline.fidelity == fidelities[-1]

    extended = runs.run_plan(generations=40, **settings)
    assert extended.best.metrics["score"] > new.best.metrics["score"] + 1
    with read_journal(runs.directory / "run/superseded/1") as journal:
        assert read_outcome(journal, runs.directory).best.metrics == old.best.metrics


def test_second_reevaluation_keeps_first_archive(runs):
    runs.run_plan(generations=2)
    for option in (1.0, 2.0):
        runs.run_plan(generations=2, evaluator=runs.evaluator_class(option), reevaluate=True)
    assert {"superseded/1/journal.sqlite", "superseded/2/journal.sqlite"} <= set(runs.read_files())


def test_file_that_solver_writes_is_not_part_of_fingerprint(runs):
    @dataclasses.dataclass(frozen=True)
    class LoggingEvaluator:
        log: object = runs.directory / "solver.log"
        deck: object = runs.directory / "deck.inp"

    def solve_shape(shape, fidelity):
        LoggingEvaluator.log.write_text(shape.digest)
        return runs.score_rectangle(shape, fidelity)

    LoggingEvaluator.log.touch(), LoggingEvaluator.deck.write_text("load 1")
    for generations in (1, 2, 3):
        runs.run_plan(solver=solve_shape, evaluator=LoggingEvaluator(), generations=generations)
    LoggingEvaluator.deck.write_text("load 2")
    with pytest.raises(InputError, match=r"deck\.inp was edited"):
        runs.run_plan(solver=solve_shape, evaluator=LoggingEvaluator())


@pytest.mark.parametrize("name", ["journal.sqlite", "lock"])
def test_foreign_database_is_not_modified(runs, name):
    path = runs.directory / "run" / name
    path.parent.mkdir()
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("CREATE TABLE measurements (value)")
    before = path.read_bytes()
    with pytest.raises(InputError, match=name):
        runs.run_plan(force=True)
    assert path.read_bytes() == before
