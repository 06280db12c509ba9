"""The picture of a finished training: reconstructions, residuals by trial and the loss curve."""

from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure

from shapeopt.dataset.format import Dataset
from shapeopt.networks.model import Model
from shapeopt.networks.plots.panels import save_figure, show_image
from shapeopt.networks.scoring import iterate_chunks, select_test_indices

ROW_COUNT = 4
MAX_TRIAL_COLUMNS = 4
PANEL_INCHES = 2.4


def write_training_picture(model: Model, dataset: Dataset, path: Path) -> None:
    """Write the figure of `draw_training_figure` to `path`."""
    save_figure(draw_training_figure(model, dataset), path)


@torch.no_grad()
def draw_training_figure(model: Model, dataset: Dataset) -> Figure:
    """Draw some test images with each trial's residual (the paper's Figure 4), and the losses."""
    images, labels = next(iterate_chunks(dataset, select_test_indices(dataset, ROW_COUNT)))
    trials = dict(enumerate(model.run_trials(images, labels), 1))
    numbers = sorted({*list(trials)[: MAX_TRIAL_COLUMNS - 1], len(trials)})
    rendered = np.array([list(map(model.network.render_image, trials[n][0])) for n in numbers])
    errors = np.abs(rendered[0] - images / 255)
    limit = float(np.median(errors[errors >= min(errors.max(), 1.5 / 255)])) or 1.0

    column_count = 2 + len(numbers)
    size = (PANEL_INCHES * column_count, PANEL_INCHES * (len(images) + 1.3))
    figure = Figure(figsize=size, layout="constrained")
    top, bottom = figure.subfigures(2, height_ratios=(len(images), 1.1), squeeze=False).flat
    top.suptitle(
        f"Test images (residuals: red is missing, blue is extra, saturated at {limit:.2g})"
    )
    for row, panels in enumerate(top.subplots(len(images), column_count, squeeze=False)):
        original = images[row] / 255
        show_image(panels[0], original, "original")
        show_image(panels[1], rendered[-1, row], "reconstruction")
        for number, axes, image in zip(numbers, panels[2:], rendered[:, row], strict=True):
            title = f"trial {number}: L1 {np.abs(original - image).mean():.2g}"
            show_image(axes, original - image, title, limit)
    _, seconds, training_losses, validation_losses = np.array(model.header.training["curve"]).T
    axes = bottom.subplots()
    axes.semilogy(seconds / 60, training_losses, label="training")
    axes.semilogy(seconds / 60, validation_losses, label="validation")
    axes.set(xlabel="minutes", ylabel="loss")
    axes.legend(frameon=False)
    return figure
