import torch

from shapeopt.networks.training.soap import Soap


def test_soap_solves_an_ill_conditioned_fit_that_adam_does_not():
    torch.manual_seed(0)
    inputs = torch.randn(256, 8) * torch.logspace(0, -2, 8) @ torch.linalg.qr(torch.randn(8, 8)).Q
    target = torch.randn(8, 8)

    def measure_error(optimiser_class):
        weights = torch.zeros(8, 8, requires_grad=True)
        optimiser = optimiser_class([weights], lr=0.1)
        for step in range(300):
            optimiser.param_groups[0]["lr"] = 0.1 * (1 - step / 300)
            optimiser.zero_grad()
            (inputs @ (weights - target)).square().mean().backward()
            optimiser.step()
        return (weights - target).norm()

    assert measure_error(Soap) < 0.1 * measure_error(torch.optim.Adam)
