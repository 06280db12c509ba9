import pytest
import torch
from torch import nn

from shapeopt.networks.rrae import RRAE


class RecordingAutoencoder(nn.Module):
    def __init__(self, channel_count):
        super().__init__()
        self.encoder, self.decoder = nn.Linear(channel_count * 6, 2), nn.Linear(2, 6)
        self.inputs = []

    def forward(self, stack):
        self.inputs.append(stack)
        z = self.encoder(stack.flatten(1))
        return self.decoder(z)[:, None], z


@pytest.mark.parametrize("T", [1, 2, 4])
def test_each_trial_sees_the_image_and_the_earlier_residuals(T):
    module, x = RecordingAutoencoder(T), torch.rand(3, 1, 6)
    trials = list(RRAE(module, T).iterate_trials(x))
    assert len(trials) == len(module.inputs) == T
    for t, stack in enumerate(module.inputs):
        residuals = [(x - output) / 2 for output, _ in trials[:t]]
        assert torch.equal(stack, torch.cat([x, *residuals, *[0 * x] * (T - 1 - t)], 1))


def test_gradients_flow_through_earlier_trials():
    module = RecordingAutoencoder(3)
    RRAE(module, 3)(torch.rand(3, 1, 6))
    assert module.inputs[-1].requires_grad


def test_any_module_trains_in_a_plain_loop():
    torch.manual_seed(0)
    x = (torch.randn(64, 2) @ torch.randn(2, 6))[:, None]
    rrae = RRAE(RecordingAutoencoder(3), T=3)
    optimiser = torch.optim.Adam(rrae.parameters(), 0.02)
    for _ in range(300):
        optimiser.zero_grad()
        (loss := (rrae(x)[0] - x).square().mean()).backward()
        optimiser.step()
    assert loss < 1e-3 * x.var()
