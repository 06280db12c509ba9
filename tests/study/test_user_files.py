"""`evolve` never loses a user's file, and never mixes the scores of two evaluators."""

from pathlib import Path

import pytest

import shapeopt

COMMAND = "evolve --family hollow-beam --population 4 --no-surrogate --workers 1"
SECTION = f"{COMMAND} --evaluator section --maximize ixx --generations 1"
USER_FILES = ("best.dxf", "history.csv", "report.html", "report-figures/convergence.svg")


def write_user_file(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("user data")


def test_user_files_survive_check_force_and_leftover_lock(cli):
    for name in USER_FILES:
        write_user_file(f"project/{name}")
    assert cli(*SECTION.split(), "-o", "project", "--check").status == 0
    assert Path("project/lock").exists()
    for name in USER_FILES:
        for flags in ([], ["--force"]):
            assert cli(*SECTION.split(), "-o", "project", *flags).is_input_error(
                "will not be replaced"
            )
        assert Path("project", name).read_text() == "user data"
        Path("project", name).unlink()


def test_force_preserves_inputs_edited_outputs_and_files_among_figures(cli):
    assert cli(*SECTION.split()).status == 0
    drawing = Path("run/best.dxf").read_bytes()
    for option, value in (("--baseline", "run/best.dxf"), ("--start", "run")):
        assert cli(*SECTION.split(), "--force", option, value).is_input_error(
            "input is never replaced"
        )
    assert Path("run/best.dxf").read_bytes() == drawing

    Path("run/best.dxf").write_bytes(drawing + b"\n")
    assert cli(*SECTION.split(), "--force").is_input_error("best.dxf", "has changed since")
    Path("run/best.dxf").rename("run/edited.dxf")
    write_user_file("run/report-figures/poster.svg")
    assert cli(*SECTION.split(), "--force", "--seed", 1).status == 0
    assert Path("run/report-figures/poster.svg").read_text() == "user data"
    assert Path("run/edited.dxf").read_bytes() == drawing + b"\n"


def test_refused_study_leaves_no_directory(cli):
    assert cli(*SECTION.split(), "--solves", 1).is_input_error("too small")
    assert not Path("run").exists()


def test_noisy_evaluator_resumes_and_edited_one_is_refused_until_reevaluated(cli):
    source = (
        "import random\ndef score(shape):\n    return {'a': SIGN * shape.area + random.random()}\n"
    )
    options = {"family": "hollow-beam", "evaluator": "s.py:score", "maximize": "a", "workers": 1}
    options |= {"population": 4, "surrogate": False, "report": False}
    Path("s.py").write_text(source + "SIGN = 1\n")
    shapeopt.evolve(generations=1, **options)
    assert len(shapeopt.evolve(generations=2, **options).history) == 8

    Path("s.py").write_text(source + "SIGN = -1\n")
    command = f"{COMMAND} --evaluator s.py:score --maximize a --generations 3".split()
    assert cli(*command).is_input_error("s.py was edited", "--reevaluate")
    best = cli(*command, "--reevaluate", "--json").json["best"]["metrics"]
    assert best["a"] == pytest.approx(-best["area"], abs=1)
