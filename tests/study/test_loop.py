"""The loop under failures and interruptions, and its budget."""

import errno
import random
import sqlite3
from collections import Counter
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from shapeopt.errors import RunError
from shapeopt.protocols import Result
from shapeopt.search.objectives import Objective
from shapeopt.study import loop
from shapeopt.study.journal import read_journal
from shapeopt.study.plan import Budget

TWO_FIDELITIES = ("coarse", "fine")
TWO_OBJECTIVES = (Objective("score"), Objective("width", False))
NO_LICENCE = Result("crashed", message="status 1\nThe solver's log ends:\n    licence expired")


def make_unreliable_solver(runs):
    """Return a solver that fails, in one of three ways, on about a fifth of all designs."""

    def solve_shape(shape, fidelity):
        kind = int(shape.digest, 16) % 15 if shape.area != 4 else 14
        if kind == 0:
            return Result("ok", {"score": float("nan"), "width": 1})
        if kind < 3:
            return Result(("timeout", "crashed")[kind - 1])
        return runs.score_rectangle(shape, fidelity)

    return solve_shape


@pytest.mark.parametrize(
    "settings",
    [
        {"strategy": "ga", "surrogate": True, "fidelities": TWO_FIDELITIES},
        {"strategy": "memetic", "surrogate": True, "fidelities": TWO_FIDELITIES},
        {"strategy": "cma", "fidelities": TWO_FIDELITIES},
        {"strategy": "nsga2", "objectives": TWO_OBJECTIVES},
        {"strategy": "random"},
    ],
    ids=lambda settings: settings["strategy"],
)
def test_extended_and_resumed_run_equals_uninterrupted_run(runs, settings):
    solver, settings = make_unreliable_solver(runs), {"max_area": 40, **settings}
    expected = runs.run_plan("uninterrupted", solver, generations=10, **settings)
    assert {"ok", "invalid", "timeout"} <= {row.result.status for row in expected.history}
    runs.run_plan("resumed", solver, generations=2, **settings)
    for call_count in (1, 6, 4):
        random.seed(call_count), np.random.seed(call_count)
        failing = runs.fail_after(call_count, solver, OSError(errno.ENOSPC, "No space left"))
        with pytest.raises(OSError, match="No space left"):
            runs.run_plan("resumed", failing, generations=10, **settings)
    resumed = runs.run_plan("resumed", solver, generations=10, **settings)
    assert runs.read_history("resumed") == runs.read_history("uninterrupted")
    assert resumed.best.shape.digest == expected.best.shape.digest
    assert len(resumed.solves) == len(expected.solves)


def test_failures_keep_status_have_no_score_and_are_solved_once(runs):
    outcome = runs.run_plan(solver=make_unreliable_solver(runs), generations=30)
    failed = [row for row in runs.read_history() if row["status"] != "ok"]
    assert {row["status"] for row in failed} >= {"diverged", "timeout", "crashed"}
    assert {row["score"] for row in failed} == {""}
    scores = [row.metrics["score"] for row in outcome.history if row.result.ok]
    assert outcome.best.metrics["score"] == max(scores)
    assert len(outcome.history) > len(runs.calls) + 10  # Some designs were proposed again.
    assert max(Counter(runs.calls).values()) == 1


@pytest.mark.parametrize("settings", [{}, {"baseline": None, "strategy": "cma"}])
def test_solver_that_never_succeeds_stops_run_with_its_log(runs, settings):
    with pytest.raises(RunError, match="licence expired"):
        runs.run_plan(solver=lambda *_: NO_LICENCE, generations=200, **settings)
    assert len(runs.calls) <= 13
    runs.run_plan(**settings), runs.run_plan("uninterrupted", **settings)
    assert runs.read_history() == runs.read_history("uninterrupted")


@pytest.mark.parametrize("population", [4, 16])
@pytest.mark.parametrize("success_count", [18, 19, 21])
def test_outage_stops_run_and_penalises_no_design(runs, population, success_count):
    settings = {"population": population, "generations": 12, "strategy": "random", "max_area": 99}
    solver = runs.fail_after(success_count, runs.score_rectangle, NO_LICENCE)
    with pytest.raises(RunError, match=r"(?s)in a row.*licence expired"):
        runs.run_plan(solver=solver, **settings)
    assert len(runs.calls) <= success_count + 3 * population + 1
    runs.run_plan(**settings), runs.run_plan("uninterrupted", **settings)
    assert runs.read_history() == runs.read_history("uninterrupted")


@pytest.mark.parametrize("population", [2, 3, 7])
@pytest.mark.parametrize("strategy", ["ga", "nsga2", "cma"])
@pytest.mark.parametrize("maximize", [True, False])
def test_small_and_odd_populations_reach_either_bound(runs, strategy, maximize, population):
    outcome = runs.run_plan(
        population=population,
        strategy=strategy,
        objectives=(Objective("width", maximize),),
        generations=120 // population,
        max_area=99,
    )
    assert outcome.best.metrics["width"] == pytest.approx(9 if maximize else 1, abs=0.1)


def test_run_survives_constant_scores_and_failing_predictor(runs, caplog):
    constant = runs.run_plan("constant", lambda *_: Result("ok", {"score": 1.0}), surrogate=True)
    assert constant.generations == 8 and not caplog.records

    class SingularPredictor:
        def fit(self, genomes, scores):
            raise np.linalg.LinAlgError("singular matrix")

    assert runs.run_plan("singular", surrogate=True, predictor=SingularPredictor).generations == 8
    assert "singular matrix" in caplog.text


def test_budget_of_solves_is_charged_once_across_interruptions(runs):
    budget = Budget(solves=50)
    with pytest.raises(RunError, match="lost"):
        solver = runs.fail_after(20, runs.score_rectangle, RunError("lost"))
        runs.run_plan(solver=solver, budget=budget)
    assert 44 <= len(runs.run_plan(budget=budget).solves) == len(runs.calls) <= 50
    runs.run_plan(budget=budget)
    assert len(set(runs.calls)) == len(runs.calls)


def test_budget_of_hours_counts_all_invocations(runs, monkeypatch):
    # The clock advances by a minute with each solve.
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=lambda: 60.0 * len(runs.calls)))
    settings = {"strategy": "random", "max_area": 99}
    outcome = runs.run_plan(budget=Budget(hours=2), **settings)
    solve_count = len(runs.calls)
    assert outcome.finished and 100 <= solve_count <= 120
    assert outcome.seconds == 60 * solve_count
    runs.run_plan(budget=Budget(hours=2), **settings)
    assert len(runs.calls) <= 120
    runs.run_plan(budget=Budget(hours=3), **settings)
    assert 160 <= len(runs.calls) <= 180


def test_run_resumes_after_journal_fills_disk(runs, monkeypatch):
    connect = sqlite3.connect

    def connect_to_small_disk(*arguments, **keywords):
        connection = connect(*arguments, **keywords)
        connection.execute("PRAGMA max_page_count = 20")
        return connection

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", connect_to_small_disk)
        with pytest.raises(RunError, match="disk is full"):
            runs.run_plan(generations=40)
    with read_journal(runs.directory / "run") as journal:
        assert 0 < journal.get_progress().generation < 40
    runs.run_plan(generations=40), runs.run_plan("uninterrupted", generations=40)
    assert runs.read_history() == runs.read_history("uninterrupted")


def test_journal_needs_no_shared_memory_and_holds_only_json_metadata(runs):
    runs.run_plan(strategy="cma")
    with closing(sqlite3.connect(runs.directory / "run/journal.sqlite")) as connection:
        assert connection.execute("PRAGMA journal_mode").fetchone() == ("delete",)
        invalid = connection.execute("SELECT name FROM facts WHERE NOT json_valid(value)")
        assert invalid.fetchall() == []
