"""Recovering a drawing from shortened segments (the vertical-stream paper's Figure 7)."""

from pathlib import Path

import torch
from matplotlib.figure import Figure
from torch import Tensor

from shapeopt.arrays import FloatArray, UInt8Array
from shapeopt.networks.features.streams import scale_segments
from shapeopt.networks.model import Model
from shapeopt.networks.plots.panels import save_figure, show_segments


@torch.no_grad()
def recover_segments(model: Model, segments: Tensor, ratio: float) -> tuple[Tensor, Tensor, Tensor]:
    """Return (n, segments, 4) drawings shortened by `ratio`, their recoveries, and their codes."""
    shortened = scale_segments(segments, ratio)
    output, z, *_ = model.network.run_trials(model.network.build_batch(shortened.flatten(1)))[-1]
    return shortened, output, z


def measure_end_point_error(first: Tensor, second: Tensor) -> float:
    """Return the mean distance between corresponding end points of two sets of segments."""
    return float((first - second).reshape(-1, 2).norm(dim=1).mean())


def write_recovery_picture(
    model: Model, image: UInt8Array, ratio: float, path: Path
) -> tuple[FloatArray, float]:
    """Draw an image's segments: complete, shortened by `ratio`, and recovered.

    Returns:
        The (1, latent) code, and the mean error of the recovered end points in pixels.
    """
    segments = model.prepare_records(image[None]).view(1, -1, 4)
    shortened, output, z = recover_segments(model, segments, ratio)
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    drawings = {"complete": segments, f"shortened to {ratio:g}": shortened, "recovered": output}
    for axes, (title, drawing) in zip(figure.subplots(1, 3), drawings.items(), strict=True):
        show_segments(axes, drawing[0].cpu().numpy(), title)
    save_figure(figure, path)
    return z.cpu().numpy(), measure_end_point_error(segments, output) * len(image)
