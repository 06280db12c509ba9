"""Choosing the network, the latent size and the feature grid from a sample of the dataset."""

import logging
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import pdist, squareform

from shapeopt.arrays import FloatArray, UInt8Array
from shapeopt.dataset.format import Dataset
from shapeopt.networks.config import AUTO, ModelConfig, TrainingOptions
from shapeopt.networks.features.distances import (
    REFERENCE_SIZE,
    compute_grid_distances,
    find_edgels,
)
from shapeopt.networks.features.walls import find_walls
from shapeopt.networks.registry import NetworkFactory, find_network, get_network_class
from shapeopt.protocols import ResultWarning

SAMPLE_COUNT, WALL_SAMPLE_COUNT = 768, 48
NEIGHBOUR_COUNT = 10
DISTANCE_SCALE = 24 / REFERENCE_SIZE  # Image widths. Larger distances count logarithmically.
LATENT_PER_DIMENSION, MIN_AUTO_LATENT, MAX_AUTO_LATENT = 2.0, 5, 32
GRID_SIDE, MIN_GRID_LATENT = 32, 12
MAX_WALL_COUNT, SYMMETRY_ORDERS = 4, (1, 2, 3, 4, 5, 6)
MAX_WALL_RADIUS = 12.0  # In 1/512 of the image's width.
WALL_AREA_TOLERANCE, MIN_WALL_IMAGE_FRACTION = 0.1, 0.85

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Architecture:
    """A network's factory and configuration, with any advice on the options that led to them."""

    factory: NetworkFactory
    config: ModelConfig
    warnings: tuple[ResultWarning, ...]


def select_architecture(
    dataset: Dataset, options: TrainingOptions, factory: NetworkFactory | None = None
) -> Architecture:
    """Resolve the options that are "auto" or unset.

    Args:
        dataset: The data to be learned.
        options: The user's options.
        factory: The network as an object, in place of the name in `options`.

    Raises:
        InputError: If the network is unknown.
    """
    sample, network_options = DatasetSample(dataset), options.get_network_options()
    model = factory or options.model
    if model == AUTO:
        symmetry = sample.find_wall_symmetry()
        model = "strokes" if symmetry else "field"
        network_options = ({"symmetry": symmetry} if symmetry else {}) | network_options
    name, factory = find_network(model)
    network_class = get_network_class(factory)
    warnings: tuple[ResultWarning, ...] = ()
    latent = sample.recommended_latent if options.latent == AUTO else int(options.latent)
    if "latent" not in options.model_fields_set and sample.intrinsic_dimension > latent:
        message = (
            f"the images vary in about {sample.intrinsic_dimension:.0f} independent ways, and the "
            f"code has only {latent} numbers: expect a closer fit with "
            f"`latent={sample.recommended_latent}`"
        )
        warnings = (ResultWarning("latent_too_small", message),)
    if "grid" in network_class.option_names:
        network_options.setdefault("grid", GRID_SIDE if latent >= MIN_GRID_LATENT else 0)
    if AUTO in (options.model, options.latent):
        logger.info("Chosen from the data: the model %s with %d latent numbers.", name, latent)
    trial_count = options.T or network_class.default_trial_count
    config = ModelConfig.model_validate(
        {"model": name, "T": trial_count, "latent": latent, **network_options}
    )
    return Architecture(factory, config, warnings)


class DatasetSample:
    """Statistics of a fixed random subset of a dataset's training images, computed on demand."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._indices = np.random.default_rng(0).permutation(dataset.train)[:SAMPLE_COUNT]

    @cached_property
    def intrinsic_dimension(self) -> float:
        """The number of independent ways in which the shapes vary."""
        chunks = np.array_split(self._indices, math.ceil(len(self._indices) / 16))
        distances = [
            compute_grid_distances(image, find_edgels(image))
            for chunk in chunks
            for image in self._dataset.read_images(chunk)
        ]
        return estimate_intrinsic_dimension(np.arcsinh(np.array(distances) / DISTANCE_SCALE))

    @property
    def recommended_latent(self) -> int:
        """A multiple of the intrinsic dimension, whose estimate is biased low."""
        latent = math.ceil(LATENT_PER_DIMENSION * self.intrinsic_dimension)
        return min(max(latent, MIN_AUTO_LATENT), MAX_AUTO_LATENT)

    def find_wall_symmetry(self) -> int | None:
        """Return the order of symmetry if the shapes are thin walls whose number varies.

        A field fades such walls in and out between codes, while strokes move. For any other
        shapes the result is None.
        """
        images = self._dataset.read_images(self._indices[:WALL_SAMPLE_COUNT])
        for order in reversed(SYMMETRY_ORDERS):
            counts = np.array([_count_thin_walls(image, order) for image in images])
            if (counts > 0).mean() >= MIN_WALL_IMAGE_FRACTION:
                is_mode = counts[counts > 0] == np.bincount(counts[counts > 0]).argmax()
                return order if is_mode.mean() < MIN_WALL_IMAGE_FRACTION else None
        return None


def estimate_intrinsic_dimension(points: FloatArray) -> float:
    """Return the maximum-likelihood dimension of the manifold on which (n, d) points lie.

    This is the estimator of Levina and Bickel (2004), with the inverses of the local estimates
    averaged. Duplicates are ignored; fewer than three distinct points give 0.
    """
    points = np.unique(points, axis=0)
    if len(points) < 3:
        return 0.0
    radii = np.sort(squareform(pdist(points)), axis=1)[:, 1 : NEIGHBOUR_COUNT + 1]
    return float(1 / max(np.log(radii[:, -1:] / radii[:, :-1]).mean(), 1 / points.shape[1]))


def _count_thin_walls(image: UInt8Array, order: int) -> int:
    """Return the number of walls per sector, or 0 unless thin walls make up the image's area."""
    walls = find_walls(image, find_edgels(image), MAX_WALL_COUNT, (order,))[0]
    lengths, radii = np.linalg.norm(np.diff(walls[..., :2], axis=1), axis=2), walls[..., 2]
    wall_area = order * (lengths * (radii[:, 1:] + radii[:, :-1])).sum()
    area = image.mean() / 255 * REFERENCE_SIZE**2
    is_explained = abs(wall_area - area) <= WALL_AREA_TOLERANCE * area
    return (
        int((radii[:, 0] > 0).sum())
        if is_explained and radii.mean(1).max() < MAX_WALL_RADIUS
        else 0
    )
