"""Surrogate-assisted local search in trust regions around the best design.

The regions are ellipsoids that follow the spread of the best designs, so they shrink and turn with
the population, and the method keeps no state. In each, an evolution strategy optimises a model of
the objective, subject to models of the constraints.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.spatial.distance import cdist

from shapeopt.arrays import FloatArray
from shapeopt.search.candidates import Candidate, sort_best_first
from shapeopt.search.local_model import LocalModel
from shapeopt.search.space import SearchSpace

MAX_DIMENSION = 128
MAX_PROPOSALS = 16  # Per generation.
TRAINING_COUNT = 200
COVARIANCE_SAMPLE_COUNT = 48
COVARIANCE_SHRINKAGE = 0.3
RADIUS_RANGE = (0.05, 1.0)  # Relative to the best designs' typical distance from the centre.
MAX_MARGIN = 0.4  # In leave-one-out errors: how far inside a constraint a proposal aims.
VIOLATION_WEIGHT = 10.0  # Both terms of the merit are in standard deviations.
FAILURE_PENALTY = 100.0
STEP_SIZES = np.geomspace(0.7, 0.02, 30)  # Of each iteration, relative to the radius.
SAMPLE_COUNT, PARENT_COUNT = 48, 12


def propose_local_points(
    space: SearchSpace, evaluated: Sequence[Candidate], count: int
) -> FloatArray:
    """Return the predicted optimum of each of several trust regions of increasing size.

    Args:
        space: The search space.
        evaluated: Designs with one objective, of which at least two have distinct scores.
        count: Number of trust regions.

    Returns:
        (count, dimension) points.
    """
    ranked = sort_best_first(list({c.scores: c for c in evaluated if c.scores}.values()))
    points = np.array([candidate.point for candidate in ranked])
    centre, axes = points[0], _estimate_axes(points[:COVARIANCE_SAMPLE_COUNT])
    distances = np.linalg.norm((points - centre) @ np.linalg.inv(axes), axis=1)
    nearest = np.argsort(distances, kind="stable")[:TRAINING_COUNT]
    outputs = np.array([(-c.scores[0], *c.constraint_values) for c in ranked])
    model = LocalModel(space.compute_features(points[nearest]), outputs[nearest])
    margins = np.random.uniform(0, MAX_MARGIN, (count, 1, 1)) * model.errors[1:]
    # A design that is only too large or too small is explained by the model of the area.
    failed = [
        c.point for c in evaluated if not c.scores and max(c.constraint_values, default=0) <= 0
    ]

    def compute_merits(steps: FloatArray) -> FloatArray:
        trials = space.clip_to_box(centre + steps.reshape(-1, space.dimension) @ axes)
        predicted = model.predict(space.compute_features(trials)).reshape(*steps.shape[:2], -1)
        violations = np.maximum(predicted[..., 1:] + margins, 0).sum(axis=2)
        merits: FloatArray = predicted[..., 0] + VIOLATION_WEIGHT * violations
        if failed:
            failure_distances = cdist(trials, failed).min(axis=1)
            is_near_failure = failure_distances < cdist(trials, points[nearest]).min(axis=1)
            merits += FAILURE_PENALTY * is_near_failure.reshape(merits.shape)
        return merits

    low, high = RADIUS_RANGE
    strata = (np.arange(count) + np.random.random(count)) / count
    steps = _minimise_in_balls(compute_merits, low * (high / low) ** strata, space.dimension)
    return space.project_to_trust_region(centre + steps @ axes)


def _estimate_axes(points: FloatArray) -> FloatArray:
    """Return, by row, the semi-axes of the ellipsoid of typical offsets from the first point."""
    offsets = points[1:] - points[0]
    variances, vectors = np.linalg.eigh(offsets.T @ offsets / len(offsets))
    variances = np.maximum(variances, 0) + COVARIANCE_SHRINKAGE * variances.mean() + 1e-18
    return np.asarray((vectors * np.sqrt(len(variances) * variances)).T)


def _minimise_in_balls(
    compute_merits: Callable[[FloatArray], FloatArray], radii: FloatArray, dimension: int
) -> FloatArray:
    """Run one elitist evolution strategy in each ball about the origin, all in step.

    Args:
        compute_merits: Maps (balls, n, dimension) steps to (balls, n) values. Lower is better.
        radii: (balls,) radii.
        dimension: Length of a step.

    Returns:
        (balls, dimension) minimisers.
    """
    weights = np.log(PARENT_COUNT + 0.5) - np.log(np.arange(1, PARENT_COUNT + 1))
    limits = radii[:, None, None]
    mean = best = np.zeros((len(radii), 1, dimension))
    for step_size in STEP_SIZES:
        noise = np.random.standard_normal((len(radii), SAMPLE_COUNT, dimension))
        samples = mean + noise * step_size * limits / np.sqrt(dimension)
        samples *= limits / np.maximum(np.linalg.norm(samples, axis=2, keepdims=True), limits)
        if best.any():  # The origin has been solved already, so it is never proposed.
            samples = np.concatenate([samples, best, mean], axis=1)
        order = np.argsort(compute_merits(samples), axis=1, kind="stable")
        parents = np.take_along_axis(samples, order[:, :PARENT_COUNT, None], axis=1)
        mean, best = (weights @ parents)[:, None] / weights.sum(), parents[:, :1]
    return best[:, 0]
