"""The example plug-in adds a problem, with its options, baseline and report section."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import shapely

import shapeopt
from shapeopt import testing

PLUG_IN = Path(__file__).parents[2] / "examples" / "plug-in"


@pytest.fixture(autouse=True)
def installed_plug_in(tmp_path, monkeypatch):
    """Register the example's entry points as pip would, and a problem that cannot be loaded."""
    groups = tomllib.loads((PLUG_IN / "pyproject.toml").read_text())["project"]["entry-points"]
    groups["shapeopt.problems"]["broken"] = "no_such_module:Problem"
    metadata = tmp_path / "site" / "shapeopt_duct-1.0.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Name: shapeopt-duct\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(
        "".join(
            f"[{group}]\n" + "".join(f"{name} = {target}\n" for name, target in points.items())
            for group, points in groups.items()
        )
    )
    for directory in (PLUG_IN, metadata.parent):
        monkeypatch.syspath_prepend(directory)
        monkeypatch.setenv("PYTHONPATH", str(directory), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)


def run_command(*arguments):
    """Run shapeopt in a new process, because a command's options are fixed when it is imported."""
    process = subprocess.run(
        [sys.executable, "-m", "shapeopt", *arguments], capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    return " ".join(process.stdout.split())


class TestDuctProblem(testing.ProblemContract):
    @pytest.fixture
    def study(self):
        return {"problem": "duct"}


def test_problem_supplies_baseline_objective_and_report_section():
    outcome = shapeopt.evolve(
        problem="duct", stock_wall="10 mm", set="duct.flow_rate=20", generations=4, workers=1
    )
    baseline, best = outcome.baseline.metrics, outcome.best.metrics
    assert baseline["area"] == pytest.approx(80 * 120 - 60 * 100)
    assert baseline["hydraulic_diameter"] == pytest.approx(75)
    assert best["hydraulic_diameter"] > 75 and best["area"] <= baseline["area"]
    Path("run/report.html").unlink()
    page = shapeopt.report_run("run").read_text(encoding="utf-8")
    assert "Water at 20 L/s" in page and "baseline: 1106 Pa/m" in page


def test_problem_options_reach_command_line():
    assert "--stock-wall LENGTH Wall thickness" in run_command("evolve", "--help")
    tube = shapely.box(0, 0, 0.08, 0.12) - shapely.box(0.01, 0.01, 0.07, 0.11)
    shapeopt.write_shape(shapeopt.Shape.of(tube, "m"), "tube.dxf")
    output = run_command("evaluate", "tube.dxf", "--problem", "duct", "--flow-rate", "20")
    assert "hydraulic_diameter 75 mm Hydraulic diameter" in output
    assert "Pressure loss at 20 L/s: 1106 Pa/m" in output


def test_problem_keys_appear_in_template(cli):
    assert cli("init", "--problem", "duct").status == 0
    template = Path("study.toml").read_text()
    assert '\nproblem = "duct"' in template
    assert "## Flow rate of water. Unit: L/s. Default: 10.\n# flow_rate = 10.0" in template


def test_problem_keys_are_refused_in_other_problems():
    with pytest.raises(shapeopt.InputError, match="`stock_wall` is an option of the problem duct"):
        shapeopt.check(stock_wall="3 mm")
    with pytest.raises(shapeopt.InputError, match='duct requires problem = "duct"'):
        shapeopt.check({"duct": {"flow_rate": 3}})


def test_broken_plug_in_fails_only_when_named():
    with pytest.raises(shapeopt.InputError, match=r"'broken' cannot be loaded.*no_such_module"):
        shapeopt.check(problem="broken")
