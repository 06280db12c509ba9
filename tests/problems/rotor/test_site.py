"""Studies and `evaluate` with a site, and the repair of rolled sheet."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import shapely
from pytest import approx

import shapeopt
from shapeopt import InputError, Shape, write_shape
from shapeopt.cad.sheet_metal import fit_sheet
from shapeopt.geometry.constraints import GeometricConstraints
from shapeopt.geometry.outline import compute_deviation
from shapeopt.planning.assemble import build_plan
from shapeopt.planning.overrides import load_problem
from shapeopt.problems.records import BuildContext
from shapeopt.problems.rotor import rotor_repair
from shapeopt.problems.rotor.as_built import RolledSheetRepair
from shapeopt.problems.rotor.warm_start import WARM_START_ROTOR
from shapeopt_generators.classic import sandia_rotor

SITE = ("--mean-speed", 4.5, "--sense", "ccw")


@pytest.fixture(autouse=True)
def rotor_file(tmp_path):
    section = sandia_rotor(wall=0.005).scaled(0.8).in_units("mm")
    shaft = shapely.Point(0, 0).buffer(12.5)
    write_shape(section.replace_polygons(section.polygons | shaft), tmp_path / "rotor.dxf")


def test_drawn_rotor_gets_energy_starting_and_loads(cli):
    options = ("--height", "1.2m", "--survival-speed", 40, "--fidelity", "draft", "--workers", 1)
    (entry,) = cli("evaluate", "rotor.dxf", *SITE, *options, "--rpm-curves", "c.csv", "--json").json
    site, area = entry["site"], 0.8 * 1.2
    wind_energy = 0.5 * 1.204 * area * 6 / np.pi * 4.5**3 * 8.76
    assert site["annual_energy_kwh"] == approx(entry["metrics"]["cp"] * wind_energy, rel=0.12)
    # Sandia's rotor ran away at TSR 1.75 in the wind tunnel.
    assert site["runaway_rpm"] == approx(1.75 * 40 / 0.4 * 30 / np.pi, rel=0.2)
    assert 1.2 < site["parked_force_n"] / (0.5 * 1.204 * 40**2 * area) < 3.2
    section_modulus = np.pi * 25**3 / 32
    assert site["running_stress_one_bearing_mpa"] == approx(
        site["running_peak_force_n"] * 600 / section_modulus, rel=0.01
    )
    assert (site["start_speed"] is None) == (site["static_ct_min"] <= 0.2)
    rows = csv.DictReader(Path("c.csv").read_text().splitlines())
    curve = [row for row in rows if float(row["wind_speed_m_s"]) == 10]
    assert float(curve[-1]["torque_nm"]) == approx(0, abs=1e-9)
    assert 4 * float(curve[-1]["rpm"]) == approx(site["runaway_rpm"])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("--mean-speed", -4.5), ["mean-speed", "-4.5"]),
        (("--survival-speed", 40), ["--survival-speed", "needs --mean-speed"]),
        ((*SITE, "--survival-speed", 3), ["--survival-speed", "mean speed of 4.5"]),
        ((*SITE, "--wind-file", "wind.csv"), ["--wind-file", "not both"]),
        (("--wind-file", "missing.csv", "--sense", "ccw"), ["missing.csv", "no such"]),
        ((*SITE, "--height", 1200), ["--height", "1200 m"]),
        ((*SITE, "--shaft", 25), ["shaft is 25 m"]),
        ((*SITE, "--fluid", "water"), ["water", "--survival-speed"]),
        ((*SITE, "--set", "site.density=1000"), ["site.density = 1000", "air"]),
        ((*SITE, "--set", "generator.efficiency=80"), ["generator.efficiency", "80"]),
        ((*SITE, "--set", "generator.torque_curve=[[9,1],[0,0],[5,2]]"), ["in order of rpm"]),
        ((*SITE, "--evaluator", "openfoam"), ["site needs the evaluator flow"]),
        (("--set", "generator.efficiency=0.8"), ["[generator] needs a site"]),
    ],
)
def test_invalid_site_is_refused_with_the_cause(cli, arguments, words):
    outcome = cli("evaluate", "rotor.dxf", *arguments)
    assert outcome.is_input_error(*words), outcome.err


def test_site_sets_the_objective_fidelities_and_starting_constraint():
    tables = {"generator": {"cogging_torque": 0.3}, "constraints": {"start_speed": {"max": 2}}}
    problem = load_problem(tables, {"mean_speed": 4.5}, ())
    spec = problem.build_objective_spec()
    assert spec.metrics == ["annual_energy_kwh", "starting_ct"]
    assert spec.constraints[0].low == approx(0.3 / (0.5 * 1.204 * 2**2 * 0.5))
    assert problem.select_fidelities(problem.build_evaluator()) == ("screening", "standard")


@pytest.mark.parametrize("warm_start", [True, False])
def test_search_at_a_site_starts_from_the_shipped_rotor(tmp_path, warm_start):
    problem = load_problem({"site": {"mean_speed": 4.5, "warm_start": warm_start}}, {}, ())
    context = BuildContext(run_directory=tmp_path, before_building=list, report_progress=print)
    plan = build_plan(problem, context, None)
    assert (plan.search_config.exploration == 0) == warm_start
    regions = [plan.decode_genomes(genome[None])[0].regions for genome in plan.starts.seed_genomes]
    assert regions == [shapeopt.read_shape(WARM_START_ROTOR).regions] * warm_start


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"constraints": {"shaft_stress_one_bearing_mpa": {"max": 200}}}, "needs geometry.shaft"),
        ({"objectives": {"minimize": "start_speed"}}, "maximize starting_ct"),
        ({"evaluator": {"speed": 5}}, "leave out `speed`"),
        ({"evaluator": {"points": [{"tsr": 0.8}, {"tsr": 1}]}}, "leave out evaluator.points"),
    ],
)
def test_study_that_contradicts_its_site_is_refused(tmp_path, tables, message):
    with pytest.raises(InputError, match=message):
        shapeopt.check(tables, mean_speed=4.5, output=tmp_path / "run")


@pytest.mark.parametrize("shaft", [0.0, 0.025])
def test_repair_of_a_blade_through_the_axis_is_sealed_symmetric_and_rollable(shaft):
    settings = replace(rotor_repair(0.8), sheet=0.0015, shaft=shaft, min_bend_radius=0.04)
    x = np.linspace(-0.38, 0.38, 200)
    wave = shapely.LineString(np.column_stack([x, 0.1 * np.sin(8 * x) + 0.02 * np.sin(25 * x)]))
    cavity = shapely.Point(0, 0).buffer(0.035) - shapely.Point(0, 0).buffer(0.02)
    drawing = Shape.of(wave.buffer(0.008) - shapely.Point(0, 0).buffer(0.03) | cavity)
    rotor = RolledSheetRepair(**vars(settings), max_radii=3)(drawing)
    assert (rotor.regions, rotor.holes, rotor.swept_radius) == (1, 0, approx(0.4))
    assert compute_deviation(rotor, rotor.rotated(180)) < 1e-4
    assert not GeometricConstraints(min_wall=0.0015, min_gap=0.012).compute_violations(rotor)
    sheet = fit_sheet(rotor)
    assert sheet.deviation < (1.0 if shaft else 0.15) and sheet.thickness == approx(1.5, abs=0.005)
    assert min(blade.radii.min() for blade in sheet.blades) >= 40
