import numpy as np
import pytest
import torch

from shapeopt.networks.model import Model
from shapeopt.networks.models import field
from shapeopt.networks.scoring import score_model


@pytest.mark.parametrize("grid", [0, 8])
def test_jacobian_matches_autograd(monkeypatch, grid):
    torch.manual_seed(0)
    network = field.FieldAutoencoder(3, 4, 64, width=8, grid=grid)
    z, points = torch.randn(1, 4), torch.rand(1, 20, 2)
    monkeypatch.setattr(field, "build_distance_equations", lambda jacobian, *_: jacobian)
    [actual] = network.iterate_normal_equations(z, (None, None, points, None))
    expected = torch.autograd.functional.jacobian(
        lambda z: network.compute_distances(network.decode(z), points), z
    )
    assert torch.allclose(actual[0], expected[0, :, 0].T, atol=1e-5 * float(expected.abs().max()))


def test_grid_interpolation_is_the_quadratic_b_spline():
    """It reproduces a ramp, and adds the spline's variance of 1/4 to a parabola."""
    network = field.FieldAutoencoder(1, 2, 64, width=8, grid=8)
    y, x = torch.meshgrid(torch.arange(8.0) + 0.5, torch.arange(8.0) + 0.5, indexing="ij")
    points = 0.2 + 0.6 * torch.rand(1, 50, 2)
    actual = network._interpolate_grid(torch.stack([x * y, x * x]).view(1, -1), points)[0]
    x, y = (8 * points[0]).T
    assert torch.allclose(actual, torch.stack([x * y, x * x + 0.25]), atol=1e-4)


def test_later_trials_recover_from_a_faulty_first_trial(trained, plates):
    model = Model.load(trained.path)
    expected = score_model(model, plates, plates.test).l1
    model.network.patch_encoder[-1][-1].bias.data += 0.1 * torch.tensor(model.examples.std(axis=0))
    errors = [score_model(model, plates, plates.test, trial_index=t).l1 for t in range(3)]
    assert np.all(np.diff(errors) < 0) and errors[2] < min(0.3 * errors[0], 1.2 * expected)
