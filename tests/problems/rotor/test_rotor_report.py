"""The sections that the rotor problem adds to a report."""

import csv
import html

import numpy as np
import pytest
from PIL import Image, ImageSequence
from pytest import approx

import shapeopt
from shapeopt.problems.rotor.charts import build_power_chart, list_aerodynamic_losses
from shapeopt.problems.rotor.diagnostics import RotorDiagnostics, perturb_shape
from shapeopt_generators.classic import sandia_rotor

SMALL = {"family": "bach", "generations": 1, "population": 4, "workers": 1}


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    study = {"search": {"fidelities": ["draft"]}}
    return shapeopt.evolve(study, speed=8, output=tmp_path_factory.mktemp("run"), **SMALL)


def read_rows(outcome, name):
    with (outcome.folder / "report-figures" / f"{name}.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def build_diagnostics(power, static_ct=0.3):
    curves = {"running_torque": [], "forming": [], "static_torque": [(0, static_ct)]}
    return RotorDiagnostics(power=list(power.items()), **curves)


def test_curves_pass_through_the_scored_values(outcome):
    cp = outcome.best.metrics["cp"]
    curve = {
        (r["rotor"], r["tip-speed ratio"]): float(r["Cp"]) for r in read_rows(outcome, "power")
    }
    assert curve["best", "0.9"] == approx(cp)
    assert curve["baseline", "0.9"] == approx(outcome.baseline.metrics["cp"])
    torque = [row for row in read_rows(outcome, "running-torque") if row["rotor"] == "best"]
    assert 0.9 * np.mean([float(row["torque coefficient"]) for row in torque]) == approx(
        cp, abs=2e-3
    )
    assert len(read_rows(outcome, "starting-torque")) == 24
    assert len(read_rows(outcome, "forming")) == 20


def test_first_screen_gives_watts_and_rpm_against_a_named_baseline(outcome):
    page = html.unescape((outcome.folder / "report.html").read_text(encoding="utf-8"))
    first_screen = page.partition("</section>")[0]
    watts = 0.5 * 1.204 * 8**3 * outcome.best.metrics["cp"]
    for text in (f"{watts:.3g} W", "138 rpm", "Sandia", "Where the baseline is better", "2D"):
        assert text in first_screen


def test_rotor_turns_counter_clockwise_in_the_flow_animation(outcome):
    orientations = []
    with Image.open(outcome.folder / "report-figures/flow-animation.gif") as animation:
        for frame in ImageSequence.Iterator(animation):
            rows, columns = np.nonzero(np.asarray(frame.convert("RGB")).max(axis=2) < 30)
            points = columns - 1j * rows
            orientations.append(((points - points.mean()) ** 2).mean())
    steps = np.angle(np.divide(orientations[1:], orientations[:-1]), deg=True) / 2
    assert steps == approx([10] * 17, abs=4)


def test_second_report_is_identical_and_solves_no_curve_again(outcome, monkeypatch):
    first = (outcome.folder / "report.html").read_bytes()
    monkeypatch.delattr("shapeopt.problems.rotor.diagnostics.run_solves")
    assert shapeopt.report_run(outcome.folder).read_bytes() == first


def test_sharp_peak_is_quoted_as_solved_and_its_losses_are_named():
    diagnostics = {
        "baseline": build_diagnostics({0.9: 0.229, 1.0: 0.239, 1.1: 0.243, 1.2: 0.21}),
        "best": build_diagnostics({0.9: 0.29, 1.0: 0.299, 1.1: 0.2, 1.2: 0.19}, static_ct=0.1),
    }
    caption = build_power_chart(diagnostics, "").caption
    assert "highest solved Cp is 0.299, at TSR 1." in caption and "+23%" in caption
    assert list_aerodynamic_losses(diagnostics) == [
        "From TSR 1.1 to 1.2; most at 1.1, with Cp 0.200 against 0.243.",
        "In starting: minimum static Ct 0.10 against 0.30.",
    ]


@pytest.mark.parametrize(
    "extra", [{}, {"reynolds": 50.0, "cells": 1.0}, {"reynolds": 4e5, "cells": 1.0}]
)
def test_custom_evaluator_with_rotor_metrics_gets_a_report_without_flow_solves(tmp_path, extra):
    def evaluate_rotor(shape):
        return {"cp": shape.area, "tsr": 0.9, **extra}

    shapeopt.evolve(evaluator=evaluate_rotor, maximize="cp", output=tmp_path, **SMALL)
    assert "than the baseline" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert not (tmp_path / "report-solves").exists()


def test_forming_error_has_its_stated_size():
    rotor = sandia_rotor().scaled(0.6)
    displacements = np.vstack(perturb_shape(rotor, 0.01, seed=4).rings()) - np.vstack(rotor.rings())
    assert np.sqrt((displacements**2).sum(axis=1).mean()) == approx(0.006, rel=1e-3)
