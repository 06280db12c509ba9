"""The panels that the figures of models are made of."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from shapeopt.arrays import FloatArray
from shapeopt.files import write_atomically


def show_image(axes: Axes, image: FloatArray, title: str = "", limit: float = 0.0) -> None:
    """Show an image from 0 to 1 with material dark, or a residual from `-limit` to `limit`."""
    axes.imshow(image, cmap="RdBu_r" if limit else "gray_r", vmin=-limit, vmax=limit or 1)
    axes.set(xticks=[], yticks=[])
    axes.set_title(title, fontsize=10, parse_math=False)


def show_segments(axes: Axes, segments: FloatArray, title: str = "") -> None:
    """Show (n, 4) segments that lie in a unit square about the origin."""
    axes.add_collection(LineCollection(list(segments.reshape(-1, 2, 2)), color="k", linewidth=0.8))
    axes.set(xlim=(-0.5, 0.5), ylim=(-0.5, 0.5), aspect=1, xticks=[], yticks=[])
    axes.set_title(title, fontsize=10, parse_math=False)


def save_figure(figure: Figure, path: Path) -> None:
    """Write `figure` atomically, in the format that the suffix of `path` names."""
    with write_atomically(path) as partial_path:
        figure.savefig(partial_path, dpi=130)
