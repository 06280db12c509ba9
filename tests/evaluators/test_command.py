import struct
import sys
from pathlib import Path

import pytest
import shapely

from shapeopt.cad import read_shape
from shapeopt.errors import InputError
from shapeopt.evaluators.command import CommandEvaluator, split_command
from shapeopt.geometry.shape import Shape
from shapeopt.workers.job import Job
from shapeopt.workers.pool import open_pool

BAR = Shape.of(shapely.box(0, 0, 50, 100), "mm")
SOLVER = """
import json, os, pathlib, sys
mode, shape, study = sys.argv[1], pathlib.Path(sys.argv[2]), pathlib.Path(sys.argv[3])
with open(study / "calls", "a") as calls:
    calls.write(mode + "\\n")
if mode == "busy" and (study / "calls").read_text().count(mode) < 3:
    sys.exit(75)
if mode != "no-result":
    result = {"rings": shape.read_text().count("(("), "text": sys.argv[4] == "$HOME; {x} `id` é"}
    result["threads"] = os.environ.get("MKL_NUM_THREADS")
    json.dump(result, open("result.json", "w"))
sys.stdout.buffer.write(b"temp\\xe9rature too high\\n")
sys.exit(3 if mode == "status-3" else 0)
"""
MINIMAL_SOLVER = (sys.executable, "-S", "-c", "open('result.json', 'w').write('{\"drag\": 1}')")


def test_success_needs_a_new_result_and_exit_status_zero(tmp_path, monkeypatch):
    monkeypatch.setenv("MKL_NUM_THREADS", "7")
    study = tmp_path / "my study; $(x) {shape}"
    (study / "deck/scripts").mkdir(parents=True)
    (study / "deck/scripts/solver.py").write_text(SOLVER)
    (study / "deck/result.json").write_text('{"stale": 1}')
    arguments = "-S scripts/solver.py {fidelity} {shape} {study_dir} '$HOME; {x} `id` é'"
    evaluator = CommandEvaluator(
        command=f'"{sys.executable}" {arguments}',
        shape_format="WKT",
        template=Path("deck"),
        study_dir=study,
    )
    with open_pool(evaluator, directory=study / "run", workers=1) as pool:
        modes = ("ok", "busy", "no-result", "status-3")
        ok, busy, no_result, status_3 = (pool.submit(Job(m, BAR, m)).result() for m in modes)
    assert ok.metrics == busy.metrics == {"rings": 1, "text": 1, "threads": 7}
    assert no_result.status == status_3.status == "crashed"
    assert "wrote no result.json" in no_result.message
    assert "status 3" in status_3.message
    assert "temp\ufffdrature too high" in status_3.message
    expected_calls = ["ok", *3 * ["busy"], *2 * ["no-result"], *2 * ["status-3"]]
    assert (study / "calls").read_text().split() == expected_calls
    file_names = {path.name for path in (study / "run/no-result.2").iterdir()}
    assert file_names == {"design.wkt", "scripts", "solver.log", "failure.txt"}


def test_every_solid_has_the_same_height(tmp_path):
    shapes = (BAR, BAR.scaled(3), BAR.in_units("m"), Shape.of(BAR.polygons, "unspecified"))
    evaluators = [
        CommandEvaluator(command=MINIMAL_SOLVER, shape_format="stl", height=height)
        for height in (None, "2 cm")
    ]
    with open_pool(evaluators, directory=tmp_path, workers=1) as pool:
        for index, expected_height in enumerate((1000, 20)):
            for number, shape in enumerate(shapes, 1):
                job = Job(str(index), shape, "standard", keep_directory=True, evaluator_index=index)
                assert pool.submit(job).result().ok
                content = (tmp_path / f"{index}.{number}/design.stl").read_bytes()
                heights = {z for t in struct.iter_unpack("<12fH", content[84:]) for z in t[5:12:3]}
                assert heights == {0, expected_height}


def test_missing_program_is_an_input_error():
    evaluator = CommandEvaluator(command="no-such-solver {shape}", shape_format="wkt")
    with pytest.raises(InputError, match="'no-such-solver': not found"):
        evaluator.evaluate(BAR, "standard")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"command": "solver {shape} > out.txt"}, "without a shell"),
        ({"command": "solver 'open"}, "no closing quotation"),
        ({"command": " "}, "empty"),
        ({"command": "solver {Shape}"}, "did you mean 'shape'"),
        ({"command": "solver", "shape_format": "dfx"}, "did you mean 'dxf'"),
        ({"command": "solver", "template": Path("missing")}, "no such directory"),
        ({"command": "solver", "template": Path()}, "contains the study"),
        ({"command": "solver", "height": "1 m"}, "needs shape_format stl or step"),
        ({"command": "solver", "shape_format": "stl", "height": 0}, "height"),
        ({"command": "solver", "fidelities": []}, "fidelities"),
        ({"command": "solver", "tempalte": "deck"}, "did you mean 'template'"),
    ],
)
def test_invalid_option_is_rejected_before_any_solve(tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        CommandEvaluator(**options, study_dir=tmp_path)


def test_backslashes_are_path_separators_on_windows(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    arguments = split_command(r'"C:\Program Files\a.exe" D:\deck\#1 {shape}')
    assert arguments == [r"C:\Program Files\a.exe", r"D:\deck\#1", "{shape}"]


def test_airfoil_format_rejects_a_shape_with_a_hole(tmp_path):
    airfoil = read_shape(Path(__file__).parents[2] / "examples/airfoil/foils/naca2412.dat")
    hollow = airfoil.replace_polygons(airfoil.polygons - shapely.Point(0.3, 0.02).buffer(0.01))
    evaluator = CommandEvaluator(command=MINIMAL_SOLVER, shape_format="dat")
    with open_pool(evaluator, directory=tmp_path, workers=1) as pool:
        assert pool.submit(Job("solid", airfoil, "standard", keep_directory=True)).result().ok
        assert pool.submit(Job("hollow", hollow, "standard")).result().status == "invalid"
    assert read_shape(tmp_path / "solid.1/design.dat").area == pytest.approx(airfoil.area, rel=1e-3)
