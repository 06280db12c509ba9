from pathlib import Path

import pytest

from shapeopt.planning.overrides import load_problem
from shapeopt.problems.registry import restore_problem
from shapeopt.study.config import serialise_study


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[serch]\nseed = 1", ["study.toml", "'serch'", "'search'"]),
        ("[search]\npopulaton = 8", ["'populaton'", "'population'"]),
        ("[search]\nSeed = 8", ["'Seed'", "'seed'"]),
        ("[search]\nworkers = 8", ["search.workers", "[run]"]),
        ("[search]\nproblem = 'rotor'", ["search.problem", "above the first table"]),
        ("generations = 8", ["generations", "[budget]"]),
        ("search = 3", ["search = 3", "table"]),
        ("[evaluator]\ntrs = 0.8", ["'trs'", "'tsr'"]),
        ("[evaluator]\nname = 3", ["evaluator.name = 3"]),
        ("[constraints]\nct_min = {mn = 0}", ["'mn'", "'min'"]),
        ("[constraints]\nct_min = 0", ["constraints.ct_min", "table"]),
        ("[constraints]\ncp = {min = 2, max = 1}", ["constraints.cp", "above"]),
        ("[objectives]\nmaximize = 'cp'\nminimize = 'cp'", ["'cp'", "more than once"]),
        ("[search]\npopulation = 1", ["search.population", "2"]),
        ("[search]\npopulation = true", ["search.population", "number"]),
        ("[search]\nstrategy = 'pso'", ["strategy", "cma"]),
        ("[search]\nfidelities = ['corse']", ["'corse'", "draft"]),
        ("[budget]\nhours = nan", ["budget.hours"]),
        ("[geometry]\nmin_wall = '2,5 mm'", ["geometry.min_wall", "decimal point"]),
        ("[geometry]\nshaft = 20", ["geometry.shaft", "unit"]),
        ("[geometry]\ndiameter = '0 mm'", ["diameter", "above zero"]),
        ("[export]\narc_tolerance = '1 um'", ["export.arc_tolerance", "at least 1e-05 m"]),
        ("[evaluator]\nfluid = 'water'", ["speed"]),
        ("[evaluator]\nspeed = 3\nreynolds = 1e5", ["reynolds", "speed"]),
        ("[search\nseed = 1", ["study.toml", "line 1"]),
        ("[shapes]\nbaseline = 'missing.dxf'", ["missing.dxf", "no such"]),
    ],
)
def test_invalid_study_is_refused_before_first_solve(cli, text, words):
    Path("study.toml").write_text(text)
    command = cli("evolve", "study.toml", "--family", "parabolic", "--generations", 1)
    assert command.is_input_error(*words), command.err
    assert not Path("run").exists()


def test_line_endings_byte_order_mark_and_letter_case_are_ignored(tmp_path):
    clean, saved = tmp_path / "clean.toml", tmp_path / "saved.toml"
    clean.write_text('[search]\nstrategy = "cma"\n[objectives]\nmaximize = ["cp"]\n')
    saved.write_bytes(b'\xef\xbb\xbf[search]\r\nstrategy = "CMA"\r\n[objectives]\r\nmaximize="cp"')
    assert load_problem(clean).study == load_problem(saved).study


def test_stored_study_hides_directories_and_restores(tmp_path):
    (tmp_path / "study.toml").write_text(
        '[shapes]\nbaseline = "parts/a.dxf"\nstart = "/elsewhere/b.dxf"\n'
        "[evaluator]\ntsr = 0.7\n[search]\nseed = 0\n[run]\nworkers = 3"
    )
    stored = serialise_study(load_problem(tmp_path / "study.toml").study, tmp_path)
    assert stored == {
        "shapes": {"baseline": "parts/a.dxf", "start": ["b.dxf"]},
        "evaluator": {"tsr": 0.7},
    }
    assert restore_problem("rotor", stored, "mixed", tmp_path).study.evaluator.tsr == 0.7
