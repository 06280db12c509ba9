"""`open_study`: ask and tell, and outside optimisers."""

from pathlib import Path

import numpy as np
import pytest

import shapeopt
from shapeopt.api.open_study import open_study
from shapeopt.study.outcome import read_outcome
from shapeopt.study.run_directory import lock_run_directory
from shapeopt.study.session import StudySession

BEAMS = {"family": "i-beam", "maximize": "depth", "population": 4, "surrogate": False}
SECTIONS = BEAMS | {"evaluator": "section", "maximize": "ixx", "workers": 1, "report": False}


@pytest.fixture(autouse=True)
def enter_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def measure_depth(shape):
    return {"depth": shape.bounds[3] - shape.bounds[1]}


@pytest.mark.parametrize("strategy", ["ga", "cma"])
def test_ask_and_tell_in_any_order_and_session_reproduces_the_loop(runs, strategy):
    settings = {"strategy": strategy, "fidelities": ("coarse", "fine"), "max_area": 40}
    expected = runs.run_plan("loop", **settings)
    plan, told, is_finished = runs.build_plan(**settings), [], False
    while not is_finished:
        with (
            lock_run_directory(runs.directory / "session") as run,
            run.open_run(plan, None, force=False, reevaluate=False) as journal,
        ):
            session = StudySession(plan, journal, run.path, None)
            for _ in range(3):
                candidates = session.ask()
                for candidate in candidates[::-1][:4]:
                    session.tell(candidate, runs.score_rectangle(candidate.shape, None))
                    told.append((candidate.shape.digest, candidate.fidelity))
            is_finished, outcome = not candidates, read_outcome(journal, run.path)
    assert sorted(told) == sorted(runs.calls)
    assert outcome.finished and outcome.to_dataframe().equals(expected.to_dataframe())


def test_study_without_evaluator_is_journalled_and_reported():
    with open_study(**BEAMS) as study:
        candidates = study.ask()
        for candidate in candidates[:3]:
            study.tell(candidate, measure_depth(candidate.shape))
        (shape,) = study.decode_genomes(candidates[0].genome)
        assert shape.digest == candidates[0].shape.digest
        with pytest.raises(shapeopt.InputError, match="needs an `evaluator`"):
            study.evaluate_genomes(candidates[0].genome)
    best_depth = max(measure_depth(candidate.shape)["depth"] for candidate in candidates[:3])
    assert study.outcome.best.metrics["depth"] == best_depth
    assert measure_depth(shapeopt.read_shape("run/best.wkt"))["depth"] == best_depth
    assert f"{best_depth:.4g}" in Path("run/report.html").read_text(encoding="utf-8")
    with pytest.raises(shapeopt.InputError, match="closed"):
        study.ask()
    with open_study(report=False, **BEAMS) as study:
        assert [candidate.id for candidate in study.ask()] == [candidates[3].id]


def test_tell_rejects_mistakes_and_records_failures():
    with open_study(report=False, **BEAMS) as study:
        first, second, third, _ = study.ask()
        for result, message in (({"height": 1}, "no metric 'depth'"), (1.5, "metrics by name")):
            with pytest.raises(shapeopt.InputError, match=message):
                study.tell(first, result)
        study.tell(first, {"depth": 1})
        with pytest.raises(shapeopt.InputError, match="told already"):
            study.tell(first, {"depth": 2})
        study.tell(second, {"depth": np.nan})
        study.tell(third, {"status": "timeout"})
    assert list(study.outcome.to_dataframe()["status"]) == ["ok", "diverged", "timeout"]


def test_evaluate_genomes_is_journalled_and_replayed_from_cache():
    constrained = {"geometry": {"max_area": 3000}}
    with open_study(constrained, **SECTIONS) as study:
        genomes = study.examples[:12]
        shapes = study.decode_genomes(genomes)
        results = study.evaluate_genomes(genomes[:6]) + study.evaluate_genomes(genomes[6:])
        for invalid in (np.zeros(study.dimension + 1), np.full(study.dimension, np.inf), "text"):
            with pytest.raises(shapeopt.InputError, match="`genomes` must be"):
                study.evaluate_genomes(invalid)
    assert [result.ok for result in results] == [shape.area <= 3000 for shape in shapes]
    scores = [result.metrics["ixx"] for result in results if result.ok]
    assert 0 < len(scores) < 12 and study.outcome.best.metrics["ixx"] == max(scores)
    assert study.outcome.generations == 2

    with open_study(constrained, **SECTIONS) as study:
        assert study.evaluate_genomes(genomes) == results  # Their CPU times too.
        assert len(study.outcome.history) == 12
    outcome = shapeopt.evolve(constrained, generations=1, **SECTIONS)
    assert [row.design.id for row in outcome.history] == list(range(16))
    assert outcome.best.metrics["ixx"] >= max(scores)
