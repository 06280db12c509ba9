"""Energy, generator matching, starting and loads, against closed forms on an analytic rotor."""

import math
from dataclasses import dataclass

import numpy as np
import pytest
import shapely
from pytest import approx
from scipy.integrate import quad

from shapeopt import Result, Shape
from shapeopt.problems.rotor.turbine import energy
from shapeopt.problems.rotor.turbine.characteristics import TorqueCharacteristic
from shapeopt.problems.rotor.turbine.config import GeneratorTable, SiteTable, TurbineTable
from shapeopt.problems.rotor.turbine.evaluator import TurbineEvaluator
from shapeopt.problems.rotor.turbine.specification import build_specification

DENSITY, DIAMETER, HEIGHT, SHAFT = 1.204, 0.8, 1.2, 0.025
AREA, RADIUS = DIAMETER * HEIGHT, DIAMETER / 2
GUST_FORCE = 0.5 * DENSITY * 40**2 * AREA
SECTION_MODULUS = math.pi * SHAFT**3 / 32
BLADES = shapely.box(0.1, -0.001, 0.4, 0.001) | shapely.box(-0.4, -0.001, -0.1, 0.001)
SECTION = Shape.of(BLADES | shapely.Point(0, 0).buffer(SHAFT / 2))


@dataclass(frozen=True)
class AnalyticSolver:
    """Ct = 0.5 - TSR / 4, so Cp peaks at 0.25 at TSR 1, and runaway is at TSR 2."""

    tsr: float = 0.9
    reynolds: float = 4.3e5
    reynolds_exponent: float = 0.0
    failing_tsr: float | None = None

    def evaluate(self, shape, fidelity):
        if self.tsr == self.failing_tsr:
            return Result("diverged", message="the flow solver diverged")
        points = shapely.get_coordinates(shape.polygons.convex_hull) @ np.array([1, 1j])
        azimuth = np.angle((points**2).sum()) / 2
        ct = (0.5 - self.tsr / 4) * (self.reynolds / 4e5) ** self.reynolds_exponent
        metrics = {"tsr": self.tsr, "cp": self.tsr * ct, "ct": ct, "ct_error": 0.01}
        if not self.tsr:
            cd = 1.2 - 0.8 * math.cos(2 * azimuth)
            parked = {"ct": 0.45 + 0.3 * math.sin(2 * azimuth), "cd": cd, "cl": 0.0}
            return Result("ok", metrics | parked | {"force_max": 1.25 * cd})
        angles = np.arange(0, 360, 5.0)
        cd = 1 + 0.5 * np.cos(np.radians(2 * angles))
        return Result("ok", metrics, {"angle": angles, "cd": cd, "cl": 0 * cd - self.tsr})


def specify_turbine(site=(), turbine=(), generator=(), height=HEIGHT):
    site = {"mean_speed": 4.5, "survival_speed": 40, "turbulence_intensity": 0} | dict(site)
    tables = SiteTable(**site), TurbineTable(**dict(turbine)), GeneratorTable(**dict(generator))
    return build_specification(*tables, diameter=DIAMETER, height=height, shaft_diameter=SHAFT)


def assess_rotor(solver=None, fidelity="standard", screened=(), **tables):
    evaluator = TurbineEvaluator(
        solver=solver or AnalyticSolver(),
        specification=specify_turbine(**tables),
        screened_metrics=screened,
    )
    return evaluator.evaluate(SECTION, fidelity)


def compute_closed_form(cp, k=2.0, density=DENSITY):
    mean_cube = (4.5 / math.gamma(1 + 1 / k)) ** 3 * math.gamma(1 + 3 / k)
    return 0.5 * density * AREA * cp * mean_cube * 8.76


def integrate_power(compute_power, lower=0.0, upper=40.0):
    """Return kWh a year in the Rayleigh distribution with a mean of 4.5 m/s."""

    def weight_power(u):
        return compute_power(u) * math.pi * u / 2 / 4.5**2 * math.exp(-math.pi / 4 * (u / 4.5) ** 2)

    return 8.76 * quad(weight_power, lower, upper)[0]


def build_characteristic(tsr, cp):
    unit = np.ones(1)
    return TorqueCharacteristic(tsr=tsr, ct=cp / tsr, speeds=unit, reynolds_factors=unit)


def compute_energy(characteristic, **site):
    specification = specify_turbine(site)
    points = energy.find_operating_points(
        characteristic, specification, np.array(specification.wind.speeds)
    )
    return energy.compute_annual_energy(points, specification)


def list_codes(result):
    return [warning.code for warning in result.warnings]


@pytest.mark.parametrize("k", [1.2, 2.0, 3.5])
@pytest.mark.parametrize("intensity", [0.0, 0.2])
def test_constant_cp_gives_the_closed_form(k, intensity):
    characteristic = build_characteristic(np.linspace(0.2, 5, 961), 0.3)
    actual = compute_energy(
        characteristic, weibull_shape=k, turbulence_intensity=intensity, density=1.1
    )
    assert actual == approx(compute_closed_form(0.3, k, density=1.1), rel=1e-3)


def test_energy_counts_only_between_cut_in_and_cut_out():
    result = assess_rotor(site={"cut_in_speed": 3.2, "cut_out_speed": 9})
    expected = integrate_power(lambda u: 0.5 * DENSITY * AREA * 0.25 * u**3, 3.2, 9)
    assert result.metrics["annual_energy_kwh"] == approx(expected, rel=1e-6)


def test_reynolds_effect_follows_the_solves_at_other_speeds():
    def compute_power(u):
        return 0.5 * DENSITY * AREA * 0.25 * u**3 * (u * DIAMETER / 1.516e-5 / 4e5) ** 0.2

    metrics = assess_rotor(AnalyticSolver(reynolds_exponent=0.2)).metrics
    assert metrics["annual_energy_kwh"] == approx(integrate_power(compute_power), rel=0.005)
    assert metrics["mean_speed_power_w"] == approx(compute_power(4.5), rel=0.005)


def test_gusts_favour_a_broad_peak_over_a_higher_sharp_one():
    tsr = np.array([0.4, 0.6, 0.8, 0.9, 1.0, 1.1, 1.2, 1.4])
    sharp = build_characteristic(tsr, np.array([0.12, 0.17, 0.22, 0.25, 0.299, 0.2, 0.17, 0.1]))
    broad = build_characteristic(tsr, np.array([0.16, 0.22, 0.25, 0.26, 0.26, 0.25, 0.24, 0.2]))
    assert compute_energy(sharp) > compute_energy(broad)
    assert compute_energy(sharp, turbulence_intensity=0.2) < compute_energy(
        broad, turbulence_intensity=0.2
    )


def test_estimate_applies_the_published_end_loss_and_generator_efficiency():
    metrics = assess_rotor(generator={"efficiency": 0.8}).metrics
    assert metrics["annual_energy_kwh"] == approx(compute_closed_form(0.25))
    assert metrics["net_energy_kwh"] == approx(compute_closed_form(0.25) * 0.8 * 0.240 / 0.244)
    assert energy.compute_end_loss_factor(0.75, 4) == approx(0.265 / 0.333)
    assert energy.compute_end_loss_factor(10, 8) == 1


def test_no_estimate_is_extrapolated_below_the_published_aspect_ratios():
    result = assess_rotor(height=0.4)
    assert "net_energy_kwh" not in result.metrics and "no_end_loss_data" in list_codes(result)


def test_linear_load_gives_the_analytic_operating_points():
    slope = 0.01  # N m per rpm.

    def compute_rpm(u):
        torque, rpm_per_tsr = 0.5 * DENSITY * AREA * RADIUS * u**2, 30 * u / (math.pi * RADIUS)
        return 0.5 * torque / (slope + torque / (4 * rpm_per_tsr))

    metrics = assess_rotor(generator={"torque_curve": [(0, 0), (2000, 2000 * slope)]}).metrics
    expected = integrate_power(lambda u: slope * compute_rpm(u) ** 2 * math.pi / 30)
    assert metrics["mean_speed_rpm"] == approx(compute_rpm(4.5))
    assert metrics["annual_energy_kwh"] == approx(expected, rel=1e-3)
    assert metrics["ideal_energy_kwh"] == approx(compute_closed_form(0.25))


@pytest.mark.parametrize(
    ("curve", "code"),
    [
        ([(0, 500), (3000, 500)], "generator_stall"),
        ([(0, 0), (3000, 0.01)], "generator_overspeed"),
        ([(0, 0), (50, 2)], "torque_curve_extrapolated"),
    ],
)
def test_mismatched_load_is_named(curve, code):
    result = assess_rotor(generator={"torque_curve": curve})
    assert code in list_codes(result)
    assert (result.metrics["annual_energy_kwh"] == 0) == (code == "generator_stall")


def test_one_stage_fails_the_starting_margin_and_two_stages_pass():
    one = assess_rotor(generator={"cogging_torque": 0.3})
    assert one.metrics["static_ct_min"] == approx(0.15, abs=1e-3)
    assert "start_speed" not in one.metrics and "start_not_assured" in list_codes(one)
    two = assess_rotor(turbine={"stages": 2}, generator={"cogging_torque": 0.3}).metrics
    assert two["starting_ct"] == approx(0.25, abs=1e-3)
    assert 0.5 * DENSITY * two["start_speed"] ** 2 * AREA * RADIUS * 0.25 == approx(0.3, rel=5e-3)
    aligned = assess_rotor(turbine={"stages": 2, "stage_angle": 0}).metrics
    assert aligned["static_ct_min"] == approx(0.15, abs=1e-3)


def test_one_stage_loads_match_the_beam_formulas():
    metrics = assess_rotor().metrics
    assert metrics["parked_force_n"] == approx(2.0 * GUST_FORCE, rel=1e-3)
    assert metrics["parked_peak_force_n"] == approx(2.5 * GUST_FORCE, rel=1e-3)
    assert metrics["running_force_n"] == approx(math.hypot(1, 1) * GUST_FORCE)
    assert metrics["runaway_peak_force_n"] == approx(math.hypot(1.5, 2) * GUST_FORCE)
    stress = math.hypot(1.5, 1) * GUST_FORCE * HEIGHT / SECTION_MODULUS / 1e6
    assert metrics["running_stress_one_bearing_mpa"] == approx(stress / 2)
    assert metrics["running_stress_two_bearings_mpa"] == approx(stress / 8)
    worst = 2.5 * GUST_FORCE * HEIGHT / 2
    assert metrics["shaft_stress_one_bearing_mpa"] == approx(
        worst / SECTION_MODULUS / 1e6, rel=1e-3
    )


def test_two_stage_loads_add_each_stage_at_its_angle_and_height():
    metrics = assess_rotor(turbine={"stages": 2}).metrics
    assert metrics["parked_force_n"] == approx(1.2 * GUST_FORCE, rel=1e-3)
    upper, lower = 2.5 * GUST_FORCE / 2, 0.5 * GUST_FORCE / 2
    moment = (0.75 * upper + 0.25 * lower) * HEIGHT
    assert metrics["parked_stress_one_bearing_mpa"] == approx(
        moment / SECTION_MODULUS / 1e6, rel=1e-3
    )
    # Between two bearings, the moment peaks where the shear from the upper reaction vanishes.
    span_moment = (moment / HEIGHT) ** 2 / (2 * upper / (HEIGHT / 2))
    expected = span_moment / SECTION_MODULUS / 1e6
    assert metrics["parked_stress_two_bearings_mpa"] == approx(expected, rel=1e-3)


def test_mass_inertia_and_centrifugal_force_match_a_hand_calculation():
    metrics = assess_rotor(turbine={"end_plates": "3 mm"}).metrics
    blade = 2700 * 0.3 * 0.002 * HEIGHT
    plates = 2 * 2700 * 0.003 * math.pi * (0.44**2 - 0.0125**2)
    shaft = 7850 * math.pi * 0.0125**2 * (HEIGHT + 0.006)
    assert metrics["mass_kg"] == approx(2 * blade + plates + shaft, rel=1e-4)
    inertia = 2 * blade * (0.25**2 + 0.3**2 / 12) + plates * 0.44**2 / 2
    assert metrics["inertia_kg_m2"] == approx(inertia, rel=2e-3)
    assert metrics["runaway_rpm"] == approx(200 * 30 / math.pi)
    assert metrics["centrifugal_force_n"] == approx(blade * 0.25 * 200**2, rel=1e-4)


def test_screening_solves_only_what_the_study_needs():
    assert "starting_ct" not in assess_rotor(fidelity="screening").metrics
    starting = assess_rotor(fidelity="screening", screened=("starting_ct",)).metrics
    assert "starting_ct" in starting and "runaway_rpm" not in starting
    assert (
        "parked_force_n" in assess_rotor(fidelity="screening", screened=("parked_force_n",)).metrics
    )


def test_failed_solve_fails_the_design_unless_it_is_past_runaway():
    failed = assess_rotor(AnalyticSolver(failing_tsr=1.1))
    assert (failed.status, failed.message) == ("diverged", "at TSR 1.1: the flow solver diverged")
    assert assess_rotor(AnalyticSolver(failing_tsr=2.4)).metrics["runaway_tsr"] == approx(2)
