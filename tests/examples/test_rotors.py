"""The rotor examples: the champion, the sheet rotors, and the rooftop rotor in small form."""

import csv
import html
from pathlib import Path

import pytest
from pytest import approx

import shapeopt
from shapeopt import read_shape
from shapeopt.geometry.constraints import GeometricConstraints
from shapeopt.geometry.outline import compute_deviation
from shapeopt.planning.overrides import load_problem
from shapeopt.report.metrics import format_number
from shapeopt_generators.classic import sandia_rotor
from shapeopt_surrogates.flow import FlowEvaluator

EXAMPLES = Path(__file__).parents[2] / "examples"
ROOFTOP = EXAMPLES / "rooftop/study.toml"


@pytest.fixture(scope="module")
def rooftop(tmp_path_factory):
    """The example with classic blades, one generation and no sweep beyond screening."""
    return shapeopt.evolve(
        ROOFTOP,
        family="bach",
        generations=1,
        population=4,
        workers=1,
        set={
            "search.fidelities": "screening",
            "constraints.shaft_stress_two_bearings_mpa.max": 500,
        },
        output=tmp_path_factory.mktemp("rooftop"),
    )


def read_rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_champion_is_manufacturable_and_far_better_than_the_baseline():
    champion = read_shape(EXAMPLES / "champion.wkt")
    assert champion.swept_radius == approx(0.5)
    assert not GeometricConstraints(min_wall=0.015, min_gap=0.015).compute_violations(champion)
    best, baseline = (FlowEvaluator().evaluate(r).metrics["cp"] for r in (champion, sandia_rotor()))
    assert best > 1.45 * baseline


@pytest.mark.parametrize(
    ("study", "reynolds"),
    [("champion", 4.3e5), ("sheet-rotor/air", 5 * 0.6 / 1.516e-5), ("sheet-rotor/water", 6e5)],
)
def test_study_is_solved_at_the_reynolds_number_of_its_stream(study, reynolds):
    evaluator = load_problem(EXAMPLES / f"{study}.toml", {}, ()).build_evaluator()
    assert evaluator.reynolds == approx(reynolds, rel=0.01)


def test_rooftop_rotor_is_fabricated_as_it_was_scored(rooftop):
    directory, best = rooftop.folder / "fabrication", rooftop.best
    assert compute_deviation(read_shape(directory / "section.dxf"), best.shape.in_units("mm")) < 0.2
    for path in (directory / "bends.csv", rooftop.folder / "best-bends.csv"):
        rows = read_rows(path)
        assert max(int(row["arc"]) for row in rows) <= 3
        assert min(float(row["radius_mm"] or "inf") for row in rows) >= 40
    # The bill of materials adds the shaft's overhang of 2 x 100 mm.
    masses = [float(row["total_mass_kg"]) for row in read_rows(directory / "bill-of-materials.csv")]
    assert sum(masses) - 0.77 == approx(best.metrics["mass_kg"], rel=0.01)


def test_rooftop_report_opens_with_the_clients_figures(rooftop):
    page = html.unescape((rooftop.folder / "report.html").read_text(encoding="utf-8"))
    first_screen, metrics = page.partition("</section>")[0], rooftop.best.metrics
    expected = [
        "0.8 m across and 1.2 m tall",
        "Weibull k = 2",
        f"{format_number(metrics['annual_energy_kwh'], 3)} kWh",
        f"baseline {format_number(rooftop.baseline.metrics['net_energy_kwh'], 3)} kWh",
        f"W, {metrics['mean_speed_rpm']:.0f} rpm",
        f"{metrics['start_speed']:.2f}: met",
        f"{format_number(metrics['shaft_stress_two_bearings_mpa'], 3)}: met",
        "not a certification",
    ]
    assert [text for text in expected if text not in first_screen] == []
    rows = read_rows(rooftop.folder / "report-figures/energy.csv")
    energy = sum(float(row["energy_kwh"]) for row in rows if row["rotor"] == "best")
    assert energy == approx(metrics["annual_energy_kwh"], rel=0.005)


def test_evaluate_gives_the_runs_figures_for_its_best_rotor(rooftop):
    (entry,) = shapeopt.evaluate(
        rooftop.folder / "best.wkt", study=ROOFTOP, fidelity="screening", sense="ccw", workers=1
    )
    expected = {name: rooftop.best.metrics[name] for name in entry.site.metrics}
    assert entry.site.metrics == approx(expected, rel=1e-6) and len(expected) > 25
