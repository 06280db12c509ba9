"""A picture of any model's latent space: the shapes on a grid of codes."""

from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from scipy.special import ndtri

from shapeopt.arrays import FloatArray
from shapeopt.networks.model import Model
from shapeopt.networks.plots.panels import save_figure, show_image, show_segments

GRID_SIDE = 10
CELL_INCHES = 0.85


def build_code_grid(examples: FloatArray, side: int = GRID_SIDE) -> FloatArray:
    """Return (side, side, latent) codes at even quantiles along the two principal axes."""
    centre = examples.mean(axis=0)
    _, singular_values, axes = np.linalg.svd(examples - centre, full_matrices=False)
    steps = ndtri((np.arange(side) + 0.5) / side) / np.sqrt(len(examples))
    across, up = np.vstack([singular_values[:, None] * axes, 0 * centre])[:2]
    return np.asarray(centre + steps[None, :, None] * across - steps[:, None, None] * up)


@torch.no_grad()
def write_manifold(model: Model, path: Path) -> None:
    """Draw the shapes around the mean of the training codes. A CVAE gets one row per label."""
    network, codes = model.network, build_code_grid(model.examples)
    title = "Across and up: the first two principal components of the codes"
    if network.needs_labels:
        labels = np.eye(model.header.class_count)[: 2 * GRID_SIDE, None].repeat(GRID_SIDE, axis=1)
        codes = np.concatenate([codes[[GRID_SIDE // 2] * len(labels)], labels], axis=2)
        title = "Across: the first principal component of the codes. Down: the labels"
    figure = Figure(figsize=(CELL_INCHES * GRID_SIDE, CELL_INCHES * len(codes) + 0.4))
    layout = {"left": 0.01, "right": 0.99, "bottom": 0.01, "top": 0.95, "wspace": 0, "hspace": 0}
    panels = figure.subplots(*codes.shape[:2], gridspec_kw=layout, squeeze=False)
    z = torch.tensor(codes.reshape(-1, codes.shape[2]), dtype=torch.float32, device=model.device)
    for axes, output in zip(panels.flat, network.decode(z), strict=True):
        if model.header.config.source == "lsd":  # Detected segments need not enclose an area.
            show_segments(axes, output.cpu().numpy())
        else:
            show_image(axes, network.render_image(output))
        axes.set_axis_off()
    figure.suptitle(title, y=0.99, fontsize=11)
    save_figure(figure, path)
