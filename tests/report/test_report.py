"""The generic report of a small run: its text, its files, and its behaviour in a browser."""

import csv
import html
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import shapeopt
from shapeopt.protocols import Metric, ResultWarning
from shapeopt.report import Chart, KeyFigure, ReportSection, Table, TextList
from shapeopt.report.metrics import format_number
from shapeopt.report.page import write_report
from shapeopt.report.summary import build_constraint_table, format_gain, list_regressions
from shapeopt.search.objectives import Constraint, Objective, ObjectiveSpec
from shapeopt.study.journal import read_journal

BROWSER = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
# Runs in a frame of a given width, because a browser window cannot be as narrow as a phone.
PROBE = """<script>onload = () => {
  const getCaption = () => document.querySelector("#selected figcaption").textContent;
  const marker = document.querySelector(".map button"), before = getCaption();
  marker.dispatchEvent(new PointerEvent("pointerenter"));
  parent.document.title = JSON.stringify({
    before, after: getCaption(), marker: marker.ariaLabel,
    heading: document.querySelector("h1").textContent,
    overflows: document.documentElement.scrollWidth > innerWidth,
    broken: [...document.images].filter(image => !image.naturalWidth).length,
    fetched: performance.getEntriesByType("resource").length,
  });
}</script>"""


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    return shapeopt.evolve(
        {"constraints": {"area": {"max": 1e9}}},
        family="i-beam",
        evaluator="section",
        maximize="ixx",
        generations=3,
        population=6,
        workers=1,
        output=tmp_path_factory.mktemp("report") / "R&D's run",
    )


@pytest.fixture
def copied(outcome, tmp_path):
    return replace(outcome, folder=Path(shutil.copytree(outcome.folder, tmp_path / "run")))


def read_rows(outcome, name):
    with (outcome.folder / "report-figures" / f"{name}.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def render_page(outcome, sections=()):
    with read_journal(outcome.folder) as journal:
        return html.unescape(write_report(outcome, journal, sections).read_text(encoding="utf-8"))


def test_figures_are_saved_with_the_values_that_they_show(outcome):
    directory, best = outcome.folder / "report-figures", outcome.best
    for name in ("winner", "convergence", "map"):
        assert (directory / f"{name}.pdf").read_bytes().startswith(b"%PDF")
    outline = [(float(row["x"]), float(row["y"])) for row in read_rows(outcome, "winner")]
    assert outline == pytest.approx(np.vstack(best.shape.rings()))
    assert float(read_rows(outcome, "convergence")[-1]["best ixx"]) == best.metrics["ixx"]
    assert int(read_rows(outcome, "map")[-1]["design"]) == best.design.id


def test_last_frame_of_the_animation_shows_the_best_design(outcome):
    with Image.open(outcome.folder / "report-figures/evolution.gif") as animation:
        animation.seek(animation.n_frames - 1)
        coverage = (255 - np.asarray(animation.convert("RGB"), float)[:420, :, 0]) / (255 - 0x0B)
    x0, y0, x1, y1 = outcome.best.shape.bounds
    pixel_size = (y1 - y0) / (coverage.max(axis=1) > 0.5).sum()
    assert (coverage.max(axis=0) > 0.5).sum() * pixel_size == pytest.approx(x1 - x0, rel=0.03)
    assert coverage.sum() * pixel_size**2 == pytest.approx(outcome.best.shape.area, rel=0.03)


def test_second_report_is_identical(outcome):
    first = (outcome.folder / "report.html").read_bytes()
    assert shapeopt.report_run(outcome.folder).read_bytes() == first


def test_users_files_survive_and_stale_figures_are_removed(copied):
    directory = copied.folder / "report-figures"
    chart = Chart(name="extra", title="Extra", draw=lambda axes: axes.plot([0, 1]))
    render_page(copied, [ReportSection(title="Section", blocks=[chart])])
    assert (directory / "extra.svg").exists()
    for name in ("notes.txt", "map.svg"):
        (directory / name).write_text("mine")
    render_page(copied)
    assert [(directory / name).read_text() for name in ("notes.txt", "map.svg")] == ["mine"] * 2
    assert not list(directory.glob("extra.*"))
    (copied.folder / "report.html").write_text("mine")
    with pytest.raises(shapeopt.InputError, match=r"report\.html"):
        render_page(copied)


def test_problem_supplies_the_first_screen_and_its_text_is_escaped(copied):
    first = ReportSection(
        title="For the <b>client</b>",
        key_figures=[KeyFigure("Mass", "3 kg")],
        blocks=[Table(rows=[["<i>", 12345.6, None]]), TextList("Limits", ["<u>"])],
        is_first_screen=True,
    )
    definitions = {"ixx": Metric("ixx", "Second moment", "mm^4")}
    best = replace(copied.best, warnings=(ResultWarning("not_converged", "still drifting"),))
    outcome = replace(copied, metric_definitions=definitions, best=best)
    page = render_page(outcome, [ReportSection(title="Details"), first])
    expected_order = ["<h1>For the", "3 kg", "12,350", "Details", "Second moment (mm⁴)", "drifting"]
    assert sorted(expected_order, key=page.index) == expected_order
    assert not re.search("<[biu]>", (copied.folder / "report.html").read_text(encoding="utf-8"))


def test_constraints_and_losses_are_judged_at_each_operating_point(outcome):
    def build_design(first, second):
        metrics = {"stress": (first + second) / 2, "stress_1": first, "stress_2": second}
        return replace(outcome.best, metrics=metrics)

    spec = ObjectiveSpec(
        (Objective("stress", False),), (Constraint("stress", None, 150),), point_count=2
    )
    compared = replace(
        outcome, objective_spec=spec, best=build_design(90, 140), baseline=build_design(52, 184)
    )
    assert build_constraint_table(compared).rows[0][2:] == ["140: met", "184: not met"]
    assert list_regressions(compared) == [
        "stress at operating point 1: 90 against the baseline's 52."
    ]
    assert format_gain(compared) == "The best design has 2.5% less stress than the baseline."


def test_run_without_a_feasible_design_shows_the_nearest(copied):
    spec = replace(copied.objective_spec, constraints=(Constraint("area", None, 1e-3),))
    page = render_page(replace(copied, best=None, objective_spec=spec))
    nearest = min(copied.history, key=lambda row: row.design.area).design
    assert "No design has met the constraints" in page
    assert f"Nearest (no. {nearest.id})" in page and "not met" in page


def test_format_1_run_is_reported(tmp_path):
    run = shutil.copytree(Path(__file__).parents[1] / "formats/run-1", tmp_path / "run")
    page = shapeopt.report_run(run).read_text(encoding="utf-8")
    assert "Convergence" in page and "To repeat this run" in page


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (0.23456, "0.2346"),
        (999.96, "1,000"),
        (-123456, "-123,500"),
        (123.45, "123.5"),
        (2e9, "2e+09"),
    ],
)
def test_number_format(value, expected):
    assert format_number(value) == expected


@pytest.mark.skipif(not BROWSER, reason="needs Chromium or Chrome")
@pytest.mark.parametrize("width", [360, 1280])
def test_page_fits_the_browser_loads_nothing_and_shows_the_selected_design(
    outcome, tmp_path, width
):
    page = html.escape((outcome.folder / "report.html").read_text(encoding="utf-8") + PROBE)
    host = tmp_path / "host.html"
    host.write_text(f'<meta charset=utf-8><iframe width={width} srcdoc="{page}">', encoding="utf-8")
    options = [
        "--headless",
        f"--user-data-dir={tmp_path}/profile",
        "--disable-background-networking",
    ]
    options += ["--host-resolver-rules=MAP * ~NOTFOUND", "--dump-dom"]
    options += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    dom = subprocess.run([BROWSER, *options, host.as_uri()], capture_output=True, timeout=90).stdout
    actual = json.loads(html.unescape(re.search("<title>({.*?)</title>", dom.decode())[1]))
    assert (actual["overflows"], actual["broken"], actual["fetched"]) == (False, 0, 0)
    assert actual["heading"].endswith("R&D's run")
    assert actual["before"].startswith(f"No. {outcome.best.design.id},")
    assert actual["after"].startswith(actual["marker"].replace("Design", "No.") + ",")
    assert actual["after"] != actual["before"]
