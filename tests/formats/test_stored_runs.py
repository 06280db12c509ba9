"""Runs of format 1, which every later release must open. The stored files are never rewritten."""

import csv
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import shapeopt
from shapeopt.study.journal import read_journal
from shapeopt.study.outcome import read_outcome

MULTIPOINT = {"output": "multipoint-1/stored-run", "workers": 1, "report": False}
MULTIPOINT_STUDY = "multipoint-1/study.toml"


@pytest.fixture(autouse=True)
def copy_runs(tmp_path, monkeypatch):
    for name in ("run-1", "resumable-run-1", "flow-run-1", "multipoint-1"):
        shutil.copytree(Path(__file__).parent / name, tmp_path / name)
    monkeypatch.chdir(tmp_path)


def load_outcome(name):
    with read_journal(Path(name)) as journal:
        return read_outcome(journal, Path(name))


def test_run_is_read_without_changing_its_journal(cli):
    before = Path("run-1/journal.sqlite").read_bytes()
    best = load_outcome("run-1").best
    assert best.metrics["ratio"] == pytest.approx(0.3848, abs=1e-4)
    assert best.shape.polygons.length / best.shape.area == pytest.approx(best.metrics["ratio"])
    assert cli("inspect", "run-1", "--json").json["solves"] == 6
    assert "0.3848" in shapeopt.report_run("run-1").read_text(encoding="utf-8")
    assert Path("run-1/journal.sqlite").read_bytes() == before


def test_later_format_is_refused_by_every_command(cli):
    with closing(sqlite3.connect("run-1/journal.sqlite")) as journal:
        journal.execute("PRAGMA user_version = 99")
    evolve = "evolve --family i-beam --evaluator section --maximize ixx --force -o"
    for command in ("inspect", "report", evolve):
        assert cli(*command.split(), "run-1").is_input_error("journal.sqlite", "version 99")


def test_flow_run_keeps_its_scores_shapes_and_arrays():
    outcome = load_outcome("flow-run-1")
    assert (outcome.best.fidelity, outcome.metadata.problem) == ("fine", "rotor")
    assert outcome.best.metrics["cp"] == 0.21647162997024647
    assert outcome.best.shape.swept_radius == pytest.approx(0.5)
    assert outcome.search_config.seed == 7 and outcome.best.design.genome.shape == (24,)
    with read_journal(Path("flow-run-1")) as journal:
        arrays = journal.get_result(outcome.best.design.digest, "fine", arrays=True).arrays
    assert arrays["ct"].mean() == pytest.approx(outcome.best.metrics["ct"], rel=0.01)


def test_unchanged_run_is_extended_and_replaces_its_outputs():
    Path("resumable-run-1/history.csv").write_text("written without a manifest")
    before = [(row.design.digest, row.result) for row in load_outcome("resumable-run-1").history]
    options = {"family": "hollow-beam", "evaluator": "section", "maximize": "ixx_per_area"}
    outcome = shapeopt.evolve(
        population=4, generations=15, output="resumable-run-1", report=False, workers=1, **options
    )
    after = [(row.design.digest, row.result) for row in outcome.history]
    assert (len(before), len(after)) == (48, 60) and after[:48] == before
    with Path("resumable-run-1/history.csv").open(encoding="utf-8") as file:
        assert len(list(csv.DictReader(file))) == 60


def test_multipoint_run_is_judged_at_every_point_and_resumes():
    # Its best design by the mean stress has a stress of 1.44 at the second point.
    assert load_outcome(MULTIPOINT["output"]).best.metrics["stress_2"] == pytest.approx(0.949, 1e-3)
    outcome = shapeopt.evolve(MULTIPOINT_STUDY, generations=4, **MULTIPOINT)
    assert len(outcome.history) == 24 and outcome.best.metrics["stress_2"] <= 1


def test_edited_input_that_format_1_did_not_record_is_detected():
    journal = Path(MULTIPOINT["output"], "journal.sqlite")
    before = journal.read_bytes()
    Path("multipoint-1/deck.txt").write_text("500")
    with pytest.raises(shapeopt.InputError, match=r"evaluator has changed.*had stress"):
        shapeopt.evolve(MULTIPOINT_STUDY, **MULTIPOINT)
    assert journal.read_bytes() == before
    outcome = shapeopt.evolve(MULTIPOINT_STUDY, reevaluate=True, **MULTIPOINT)
    for row in outcome.history:
        assert row.metrics["stress_1"] == pytest.approx(500 / row.metrics["area"])


def test_start_from_run_reuses_no_score_that_cannot_be_verified():
    Path("multipoint-1/deck.txt").write_text("500")
    options = MULTIPOINT | {"output": "new", "start": MULTIPOINT["output"], "generations": 1}
    outcome = shapeopt.evolve(MULTIPOINT_STUDY, **options)
    old_best = load_outcome(MULTIPOINT["output"]).best
    assert outcome.history[0].design.digest == old_best.design.digest
    for row in outcome.history:
        assert row.metrics["stress_1"] == pytest.approx(500 / row.metrics["area"])
