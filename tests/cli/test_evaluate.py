"""`shapeopt evaluate` on rotors."""

import math

import numpy as np
import pytest
import shapely
from PIL import Image

from shapeopt.cad import write_shape
from shapeopt.geometry.shape import Shape
from shapeopt_generators.classic import sandia_rotor

DRAFT = ("--fidelity", "draft")
KNOWN_ALIGNMENT = ("--axis", "0,0", "--sense", "ccw")


@pytest.fixture
def rotor(tmp_path):
    write_shape(sandia_rotor(), tmp_path / "rotor.wkt")
    return "rotor.wkt"


def test_json_has_one_entry_per_shape_and_ratio(cli, rotor, tmp_path):
    write_shape(sandia_rotor(buckets=3, arc=150), tmp_path / "three.dxf")
    options = ("--tsr", "0.6,0.8", *DRAFT, *KNOWN_ALIGNMENT, "--json")
    entries = cli("evaluate", rotor, "three.dxf", *options).json
    assert [(e["shape"], e["metrics"]["tsr"], e["status"]) for e in entries] == [
        (name, tsr, "ok") for name in (rotor, "three.dxf") for tsr in (0.6, 0.8)
    ]
    assert entries[1]["metrics"]["cp"] > entries[3]["metrics"]["cp"] + 0.04
    assert all(entry["cpu_seconds"] > 0 for entry in entries)


def test_score_is_invariant_to_mirroring_translation_and_units(cli, rotor, tmp_path):
    drawing = sandia_rotor().scaled(0.6).in_units("mm").mirrored().rotated(20).translated(900, 400)
    write_shape(drawing, tmp_path / "moved.dxf")
    original, moved = cli("evaluate", rotor, "moved.dxf", *DRAFT, "--json").json
    assert moved["metrics"]["cp"] == pytest.approx(original["metrics"]["cp"], abs=0.005)
    assert (original["sense"], moved["sense"]) == ("counter-clockwise", "clockwise")
    assert moved["axis"] == pytest.approx([900, 400], abs=0.1)
    text = cli("evaluate", "moved.dxf", *DRAFT).out
    assert "Axis at (900, 400)" in text and "rotates clockwise" in text and "600 mm" in text


def test_axis_and_sense_options_override_detection(cli, rotor):
    [entry] = cli("evaluate", rotor, "--axis", "0.1,0", "--sense", "cw", *DRAFT, "--json").json
    assert entry["diameter"] == pytest.approx(1.2, abs=0.001)
    assert entry["metrics"]["cp"] < 0


def test_stream_options_set_reynolds_number_power_and_rpm(cli, rotor):
    stream = ("--speed", 1.5, "--fluid", "water", "--diameter", "400mm", "--height", "2m")
    [entry] = cli("evaluate", rotor, *stream, *DRAFT, *KNOWN_ALIGNMENT, "--json").json
    metrics = entry["metrics"]
    assert metrics["reynolds"] == pytest.approx(1.5 * 0.4 / 1.004e-6)
    assert metrics["watts"] == pytest.approx(metrics["cp"] * 0.5 * 998.2 * 0.8 * 1.5**3)
    assert metrics["rpm"] == pytest.approx(0.9 * 1.5 / 0.2 * 60 / math.tau)
    assert metrics["torque"] * metrics["rpm"] * math.tau / 60 == pytest.approx(metrics["watts"])


def test_study_supplies_diameter_speed_ratio_and_fidelity(cli, rotor, tmp_path):
    (tmp_path / "study.toml").write_text(
        '[geometry]\ndiameter = "500 mm"\n[evaluator]\ntsr = 0.7\nspeed = 4\n'
        '[search]\nfidelities = "draft"\n'
    )
    [entry] = cli("evaluate", rotor, "--study", "study.toml", *KNOWN_ALIGNMENT, "--json").json
    assert (entry["tsr"], entry["fidelity"]) == (0.7, "draft")
    assert entry["metrics"]["reynolds"] == pytest.approx(4 * 0.5 / 1.516e-5)


def test_static_torque_and_picture_that_is_not_overwritten(cli, rotor, tmp_path):
    arguments = ("evaluate", rotor, "--tsr", "0.6,1,1.5", *DRAFT, "--picture", "plot.png")
    *rotating, parked = cli(*arguments, "--static", "--json").json
    assert 0.6 < rotating[0]["peak"]["tsr"] < 1.5
    assert parked["arrays"]["angle"] == list(range(0, 180, 15))
    assert parked["metrics"]["ct_max"] > parked["metrics"]["ct_min"] + 0.3
    assert "static_torque_bias" in [warning["code"] for warning in parked["warnings"]]
    with Image.open(tmp_path / "plot.png") as image:
        red, _, blue = np.asarray(image.convert("RGB"), int).transpose(2, 0, 1)
    assert (red > blue + 60).sum() > 500 and (blue > red + 60).sum() > 500  # Both vorticity signs.
    assert cli(*arguments).is_input_error("plot.png exists")


def test_picture_never_replaces_input(cli, tmp_path):
    write_shape(sandia_rotor(), tmp_path / "rotor.svg")
    command = cli("evaluate", "rotor.svg", "--sense", "ccw", "--picture", "rotor.svg", "--force")
    assert command.is_input_error("rotor.svg", "input")


def test_convergence_solves_distinct_discretisations(cli, rotor):
    [entry] = cli("evaluate", rotor, *DRAFT, *KNOWN_ALIGNMENT, "--convergence", "--json").json
    values = [result["metrics"]["cp"] for result in (entry, *entry["convergence"].values())]
    assert len(set(values)) == len(values) >= 5
    assert max(values) - min(values) < 0.04


def test_write_case_needs_no_openfoam(cli, rotor, tmp_path):
    options = ("--tsr", "0.6,0.8", *KNOWN_ALIGNMENT, "--write-case", "cases", "--json")
    directories = cli("evaluate", rotor, *options).json
    assert directories == ["cases/1-rotor-tsr0.6", "cases/2-rotor-tsr0.8"]
    assert all((tmp_path / directory / "Allrun").is_file() for directory in directories)


def test_failed_solve_exits_with_status_one(cli, tmp_path):
    comb = shapely.MultiPolygon([shapely.box(x / 100, -1, x / 100 + 0.002, 1) for x in range(200)])
    write_shape(Shape.of(comb), tmp_path / "comb.wkt")
    command = cli("evaluate", "comb.wkt")
    assert command.status == 1
    assert "invalid: the outline is" in command.out


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["missing.dxf"], "no such shape file"),
        (["--tsr", "fast"], "invalid --tsr 'fast': expected numbers with decimal points"),
        (["--tsr", "0,9"], "with a point"),
        (["--tsr", "12"], "12"),
        (["--fidelity", "fien"], "did you mean 'fine'"),
        (["--evaluator", "flwo"], "did you mean 'flow'"),
        (["--diameter", "600"], "600 m"),
        (["--diameter", "-1m"], "above zero"),
        (["--fluid", "water"], "--speed of the water"),
        (["--speed", "7", "--reynolds", "1e5"], "not both"),
        (["--axis", "3"], "two numbers"),
        (["--revolutions", "3"], "revolutions"),
        (["--evaluator", "section", "--tsr", "1"], "--tsr is an option of the problem rotor"),
        (["--evaluator", "section", "--picture", "a.png"], "no plot"),
        (["--evaluator", "section", "--write-case", "case"], "writes cases"),
        (["--evaluator", "openfoam", "--static"], "evaluator flow"),
        (["--picture", "plot.docx"], ".png"),
    ],
)
def test_invalid_input_gives_one_line(cli, rotor, arguments, expected):
    command = cli("evaluate", rotor, *arguments)
    assert command.is_input_error(expected), command.err
