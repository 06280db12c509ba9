import os
import shutil
import sys
import tomllib
from pathlib import Path
from typing import TYPE_CHECKING

import pytest
import shapely
from pydantic import BaseModel, Field, field_validator

from shapeopt.errors import InputError
from shapeopt.evaluators.registry import convert_to_evaluator, make_evaluator
from shapeopt.geometry.shape import Shape
from shapeopt.workers.job import Job
from shapeopt.workers.pool import evaluate_in_subprocess

if TYPE_CHECKING:
    from decimal import Decimal

EXAMPLES = Path(__file__).parents[2] / "examples"
TUBE = Shape.of(shapely.box(0, 0, 100, 100) - shapely.box(10, 10, 90, 90), "mm")


@pytest.fixture(autouse=True)
def isolated_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def evaluate_tube(evaluator):
    result = evaluate_in_subprocess(evaluator, Job("tube", TUBE, evaluator.fidelities[0]))
    assert result.ok, result.message
    return result.metrics


def test_command_example_agrees_with_beam_theory(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    table = tomllib.loads((EXAMPLES / "command/study.toml").read_text())["evaluator"]
    del table["timeout"]
    metrics = evaluate_tube(make_evaluator(table.pop("name"), table, EXAMPLES / "command"))
    inertia = (100**4 - 80**4) / 12
    assert metrics["deflection"] == pytest.approx(10_000 * 2000**3 / (3 * 70_000 * inertia))


def test_function_example_takes_options():
    evaluator = make_evaluator("function/cooling.py:score", {"transfer": 25}, EXAMPLES)
    assert evaluate_tube(evaluator)["watts"] == pytest.approx(25 * 0.4)


def test_plug_in_is_found_by_its_entry_point(tmp_path, monkeypatch):
    (tmp_path / "tube_plug_in.py").write_text(
        "def score(shape, factor: float): return {'a': factor}"
    )
    (record := tmp_path / "tube_plug_in-1.0.dist-info").mkdir()
    (record / "METADATA").write_text("Name: tube-plug-in\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text("[shapeopt.evaluators]\ntube = tube_plug_in:score\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert evaluate_tube(make_evaluator("tube", {"factor": "0.5"})) == {"a": 0.5}
    with pytest.raises(InputError, match="did you mean 'tube'"):
        make_evaluator("tupe")


def test_lambda_is_sent_to_a_worker():
    scale = 2
    evaluator = convert_to_evaluator(lambda shape: {"a": {"b": scale * shape.area}})
    assert evaluate_tube(evaluator) == {"a.b": 7200}


def test_local_modules_are_read_once_and_not_shared_between_studies(tmp_path):
    evaluators = []
    for density in (1, 2):
        (directory := tmp_path / str(density)).joinpath("tables/metals").mkdir(parents=True)
        (directory / "tables/metals/steel.py").write_text(f"DENSITY = {density}")
        (directory / "solver.py").write_text(
            "from tables.metals import steel\n"
            "class Solver:\n"
            "    fidelities = (str(steel.DENSITY),)\n"
            "    def evaluate(self, shape, fidelity):\n"
            "        from shapeopt import Result\n"
            "        return Result('ok', {'density': steel.DENSITY})\n"
        )
        evaluators.append(make_evaluator("solver.py:Solver", {}, directory))
    assert [evaluator.fidelities for evaluator in evaluators] == [("1",), ("2",)]
    shutil.rmtree(tmp_path / "2")
    assert evaluate_tube(evaluators[1]) == {"density": 2}


def test_pydantic_model_keeps_its_validators(tmp_path):
    class Solver(BaseModel):
        load: float = Field(gt=0)
        decks: list[Path] = []
        fidelities: tuple[str, ...] = ("standard",)

        @field_validator("load", mode="before")
        @classmethod
        def parse_load(cls, load):
            return str(load).removesuffix(" N")

        def evaluate(self, shape, fidelity):
            raise NotImplementedError

    solver = convert_to_evaluator(Solver, {"load": "5 N", "decks": ["a.inp"]}, tmp_path)
    assert (solver.load, solver.decks) == (5, [tmp_path / "a.inp"])
    with pytest.raises(InputError, match="load = -1: it should be greater than 0"):
        convert_to_evaluator(Solver, {"load": -1})


def test_unresolved_annotation_does_not_disable_validation():
    def score(shape, load: float, precision: Decimal | None = None):
        raise NotImplementedError

    options = convert_to_evaluator(score, {"load": "2", "precision": "3"}).options
    assert options == {"load": 2.0, "precision": "3"}


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("openfaom", {}, "did you mean 'openfoam'"),
        ("openfoam", {"reynold": 1e5}, "'reynold': did you mean 'reynolds'"),
        ("openfoam", {"tsr": "0,9"}, "tsr = '0,9'"),
        ("openfoam", {"tsr": float("nan")}, "finite"),
        ("openfoam", {"tsr": True}, "tsr = True"),
        ("openfoam", {"revolutions": 0}, "revolutions"),
        ("command", {}, "needs the option 'command'"),
        ("function/cooling.py", {}, "cooling.py:NAME"),
        ("function/cooling.py:scor", {}, "did you mean 'score'"),
        ("function/cooling.py:score", {"densty": 1}, "did you mean 'density'"),
        ("function/cooling.py:score", {"density": True}, "true or false"),
        ("function/cooling.py:score", {"density": float("inf")}, "finite"),
        ("function/heating.py:score", {}, "no such Python file"),
        ("command/deck/solver.py:score", {}, "cannot be loaded: FileNotFoundError"),
    ],
)
def test_invalid_name_or_option_is_named(name, options, cause):
    with pytest.raises(InputError, match=cause):
        make_evaluator(name, options, EXAMPLES)
