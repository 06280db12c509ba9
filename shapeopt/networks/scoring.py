"""How well a model reconstructs images that it was not trained on."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from shapeopt.arrays import FloatArray, IntArray, UInt8Array
from shapeopt.dataset.format import Dataset
from shapeopt.geometry.contour import trace_image
from shapeopt.geometry.outline import compute_outline_distances, get_edges
from shapeopt.geometry.shape import Shape
from shapeopt.networks.metrics import compute_mean_nms
from shapeopt.networks.model import Model
from shapeopt.protocols import ProgressCallback

CHUNK_SIZE = 16
OUTLINE_POINT_COUNT = 200
MAX_BLANK_AREA_RATIO = 0.02  # A reconstruction with less of the original's area is blank.


@dataclass(frozen=True, kw_only=True)
class ReconstructionMetrics:
    """The errors of a model on test images from 0 to 1.

    Attributes:
        images: The number of images scored.
        nms: The mean of 100 (1 - MS-SSIM); None for images under 161 pixels.
        l1: The mean absolute error of the pixels.
        mse: The mean squared error of the pixels.
        same_topology: The fraction of images that keep their numbers of regions and holes.
        outline_mean: The mean distance in pixels between the true and the decoded outline,
            measured in both directions.
        outline_p95: The 95th percentile of that distance.
        blank: The fraction of images that decode to almost no material.
    """

    images: int
    nms: float | None
    l1: float
    mse: float
    same_topology: float
    outline_mean: float
    outline_p95: float
    blank: float


def select_test_indices(dataset: Dataset, count: int | None) -> IntArray:
    """Return a fixed random subset of `count` test images; all of them for None."""
    return np.sort(np.random.default_rng(0).permutation(dataset.test)[:count])


def iterate_chunks(
    dataset: Dataset, indices: IntArray
) -> Iterator[tuple[UInt8Array, IntArray | None]]:
    """Yield the images at `indices` and their labels, a few at a time."""
    for start in range(0, len(indices), CHUNK_SIZE):
        chunk = indices[start : start + CHUNK_SIZE]
        yield dataset.read_images(chunk), None if dataset.labels is None else dataset.labels[chunk]


@torch.no_grad()
def score_model(
    model: Model,
    dataset: Dataset,
    indices: IntArray,
    progress: ProgressCallback | None = None,
    trial_index: int = -1,
) -> ReconstructionMetrics:
    """Measure a model's errors at full resolution.

    Args:
        model: The trained model.
        dataset: The images, in the model's frame.
        indices: Which images to score.
        progress: Called after each chunk of images.
        trial_index: The trial to score; by default the last.
    """
    network, frame = model.network, dataset.frame
    totals, has_same_topology, is_blank, distances = np.zeros(3), [], [], []
    for images, labels in iterate_chunks(dataset, indices):
        outputs = model.run_trials(images, labels)[trial_index][0]
        rendered = np.array([network.render_image(output) for output in outputs])
        originals = images / np.float32(255)
        nms, errors = compute_mean_nms(originals, rendered, model.device), originals - rendered
        totals += len(images) * np.array([nms, np.abs(errors).mean(), (errors**2).mean()])
        for output, image in zip(outputs, images, strict=True):
            decoded, target = network.build_shape(output, frame), trace_image(image, frame)
            has_same_topology.append(
                (decoded.regions, decoded.holes) == (target.regions, target.holes)
            )
            is_blank.append(decoded.area < MAX_BLANK_AREA_RATIO * target.area)
            distances += [_measure_distances(decoded, target), _measure_distances(target, decoded)]
        if progress:
            count = len(is_blank)
            progress(count / len(indices), f"test image {count:,} of {len(indices):,}")
    pixels = np.minimum(np.concatenate(distances) / frame.pixel, frame.size)
    nms, l1, mse = (totals / len(indices)).tolist()
    return ReconstructionMetrics(
        images=len(indices),
        nms=None if np.isnan(nms) else nms,
        l1=l1,
        mse=mse,
        same_topology=float(np.mean(has_same_topology)),
        outline_mean=float(pixels.mean()) if len(pixels) else 0.0,
        outline_p95=float(np.percentile(pixels, 95)) if len(pixels) else 0.0,
        blank=float(np.mean(is_blank)),
    )


def _measure_distances(source: Shape, target: Shape) -> FloatArray:
    """Return the distances from equidistant points on the outline of `source` to `target`'s."""
    if source.is_empty:
        return np.empty(0)
    starts, ends = get_edges(source)
    arc_lengths = np.cumsum(np.hypot(*(ends - starts).T))
    positions = np.linspace(0, arc_lengths[-1], OUTLINE_POINT_COUNT, endpoint=False)
    edges = np.searchsorted(arc_lengths, positions)
    return compute_outline_distances((starts[edges] + ends[edges]) / 2, target)
