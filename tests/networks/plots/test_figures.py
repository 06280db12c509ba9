import numpy as np
import pytest
from PIL import Image

from shapeopt.networks.model import Model
from shapeopt.networks.plots.manifold import build_code_grid
from shapeopt.networks.plots.training import draw_training_figure
from shapeopt.networks.scoring import select_test_indices


def test_training_figure_shows_test_images_their_residuals_and_the_losses(trained, plates):
    model = Model.load(trained.path)
    top, bottom = draw_training_figure(model, plates).subfigs
    panels = np.array([axes.images[0].get_array() for axes in top.axes]).reshape(4, 5, 64, 64)
    originals, reconstructions, *_, residuals = panels.swapaxes(0, 1)
    assert np.array_equal(originals, plates[select_test_indices(plates, 4)] / 255)
    assert np.allclose(residuals, originals - reconstructions) and np.abs(residuals).mean() < 0.01
    losses = [point[3] for point in model.header.training["curve"]]
    assert bottom.axes[0].lines[1].get_ydata().tolist() == losses
    assert (np.asarray(Image.open(trained.picture).convert("L")) < 20).mean() > 0.05


def test_code_grid_follows_the_first_two_principal_components():
    grid = build_code_grid(np.random.default_rng(0).normal(size=(9000, 3)) * [0.01, 3, 1] + 5)
    assert np.ptp(grid[0], axis=0) == pytest.approx([0, 3 * 3.29, 0], abs=0.25)
    assert np.ptp(grid[:, 0], axis=0) == pytest.approx([0, 0, 3.29], abs=0.15)
