"""The search space: genomes, standardised by the mean and spread of an encoding's examples."""

from collections.abc import Callable, Sequence

import numpy as np

from shapeopt.arrays import FloatArray

BOX_MARGIN = 0.1  # Relative to each gene's range among the examples.
TRUST_RADIUS_FACTOR = 2.0  # In nearest-neighbour distances between examples.
MIN_TRUST_RADIUS = 0.5
SPACING_SAMPLE_COUNT = 256
SEED_VARIATION_FRACTION = 0.75
SEED_STEP_RANGE = (0.05, 0.5)
MAX_DESCRIPTOR_COMPONENTS = 48
DESCRIPTOR_SAMPLE_COUNT = 512


def sample_gaussian_steps(sigma_range: tuple[float, float], shape: tuple[int, ...]) -> FloatArray:
    """Return (n, dimension) Gaussian noise. Each row's sigma is log-uniform in `sigma_range`."""
    low, high = np.log(sigma_range[0]), np.log(sigma_range[1])
    return np.exp(np.random.uniform(low, high, (shape[0], 1))) * np.random.standard_normal(shape)


class SearchSpace:
    """Converts between genomes and points, and keeps points where the decoder is reliable.

    Args:
        examples: (n, dimension) genomes that decode well.
        seed_genomes: Genomes of the user's starting designs, around which most samples are drawn.
        compute_descriptors: The method of a `DescriptiveEncoding`, if the encoding is one.

    Attributes:
        examples: The examples and then the seeds, as points.
    """

    def __init__(
        self,
        examples: FloatArray,
        seed_genomes: Sequence[FloatArray] = (),
        compute_descriptors: Callable[[FloatArray], FloatArray] | None = None,
    ) -> None:
        genomes = np.vstack([examples, *seed_genomes], dtype=float)
        deviations = genomes.std(axis=0)
        self._centre: FloatArray = genomes.mean(axis=0)
        self._scale: FloatArray = np.maximum(deviations, 1e-3 * deviations.max() or 1.0)
        self.examples = self.to_points(genomes)
        self._seeds = self.examples[len(genomes) - len(seed_genomes) :]
        self._squared_norms = (self.examples**2).sum(axis=1)
        margin = BOX_MARGIN * np.ptp(self.examples, axis=0)
        self._box = self.examples.min(axis=0) - margin, self.examples.max(axis=0) + margin
        distances = np.sort(self._measure_distances(self.examples[:SPACING_SAMPLE_COUNT]), axis=1)
        spacing = np.quantile(distances[:, min(1, len(genomes) - 1)], 0.9)
        self._trust_radius = max(TRUST_RADIUS_FACTOR * float(spacing), MIN_TRUST_RADIUS)
        self._compute_descriptors = compute_descriptors
        if compute_descriptors:
            descriptors = compute_descriptors(genomes[-DESCRIPTOR_SAMPLE_COUNT:])
            _, _, axes = np.linalg.svd(descriptors - descriptors.mean(axis=0), full_matrices=False)
            self._descriptor_axes: FloatArray = axes[:MAX_DESCRIPTOR_COMPONENTS].T

    @property
    def dimension(self) -> int:
        """Length of a genome, and of a point."""
        return len(self._centre)

    @property
    def has_descriptors(self) -> bool:
        """Whether `compute_features` describes the shapes, rather than returning the points."""
        return self._compute_descriptors is not None

    def to_points(self, genomes: FloatArray) -> FloatArray:
        """Return the points of (..., dimension) genomes."""
        return (genomes - self._centre) / self._scale

    def to_genomes(self, points: FloatArray) -> FloatArray:
        """Return the genomes of (..., dimension) points."""
        return points * self._scale + self._centre

    def compute_features(self, points: FloatArray) -> FloatArray:
        """Return a surrogate's (n, k) inputs: the descriptors' principal components, or points."""
        if self._compute_descriptors is None:
            return points
        return self._compute_descriptors(self.to_genomes(points)) @ self._descriptor_axes

    def sample_examples(self, count: int) -> FloatArray:
        """Return (count, dimension) random examples or, with seeds, mostly perturbed seeds."""
        example_count = len(self.examples)
        indices = np.random.choice(example_count, count, replace=count > example_count)
        points = self.examples[indices]
        if len(self._seeds):
            rows = np.flatnonzero(np.random.random(count) < SEED_VARIATION_FRACTION)
            seeds = self._seeds[np.random.choice(len(self._seeds), len(rows))]
            points[rows] = seeds + sample_gaussian_steps(SEED_STEP_RANGE, seeds.shape)
        return points

    def sample_uniform(self, count: int) -> FloatArray:
        """Return (count, dimension) points, uniform in the bounding box of the examples."""
        low, high = self.examples.min(axis=0), self.examples.max(axis=0)
        return np.random.uniform(low, high, (count, self.dimension))

    def clip_to_box(self, points: FloatArray) -> FloatArray:
        """Clip (n, dimension) points to the examples' bounding box, widened by a margin."""
        return points.clip(*self._box)

    def project_to_trust_region(self, points: FloatArray) -> FloatArray:
        """Move each of (n, dimension) points to within the trust radius of its nearest example."""
        points = self.clip_to_box(points)
        nearest: FloatArray = self.examples[self._measure_distances(points).argmin(axis=1)]
        distances: FloatArray = np.linalg.norm(points - nearest, axis=1, keepdims=True)
        factors = self._trust_radius / np.maximum(distances, self._trust_radius)
        return nearest + (points - nearest) * factors

    def _measure_distances(self, points: FloatArray) -> FloatArray:
        """Return the (points, examples) Euclidean distances."""
        squares: FloatArray = (
            self._squared_norms + (points**2).sum(axis=1)[:, None] - 2 * points @ self.examples.T
        )
        return np.sqrt(np.maximum(squares, 0))
