"""Flows with exact or published solutions."""

import numpy as np
import pytest

from shapeopt_surrogates.flow import LEVELS
from shapeopt_surrogates.flow.canonical import (
    compute_couette_error,
    compute_freestream_error,
    solve_cylinder,
)


def test_couette_torque_converges_at_second_order():
    sizes = np.array([0.04, 0.02, 0.01])
    errors = np.abs([compute_couette_error(size) for size in sizes])
    assert errors[1] < 0.002
    assert np.polyfit(np.log(sizes), np.log(errors), 1)[0] > 1.6
    assert np.log2(errors[1] / errors[2]) > 1.7


def test_cylinder_at_reynolds_40_has_steady_wake_and_published_drag():
    wake = solve_cylinder(40)
    assert wake.strouhal == 0
    assert 1.50 < wake.drag < 1.54


def test_cylinder_shedding_on_rotating_mesh_matches_published_values():
    wake = solve_cylinder(100, angular_velocity=1.0)
    assert 0.97 * 1.33 < wake.drag < 1.03 * 1.38
    assert 0.97 * 0.164 < wake.strouhal < 1.03 * 0.167
    assert 0.32 < wake.lift_amplitude < 0.34


@pytest.mark.parametrize(("fidelity", "max_error"), [("draft", 0.004), ("standard", 0.001)])
def test_rotating_mesh_preserves_free_stream(fidelity, max_error):
    assert compute_freestream_error(LEVELS[fidelity]) < max_error
