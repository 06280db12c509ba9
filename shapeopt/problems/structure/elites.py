"""Selection of elites, and data-driven topology design on them.

An encoder is retrained on the elites alone, offspring are sampled between them in its latent
space, and the offspring compete with them for the next round (Yamasaki, Yaji and Fujita 2021,
doi 10.1007/s00158-021-02926-y).
"""

import hashlib
import json
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from shapeopt.geometry.shape import Shape
from shapeopt.problems.structure.training_shapes import add_offset_copies, write_part_dataset
from shapeopt.search.candidates import Candidate, sort_best_first
from shapeopt.search.objectives import ObjectiveSpec

ELITE_COUNT = 12
MAX_CANDIDATE_COUNT = 2000
MIN_ELITE_DIFFERENCE = 0.03  # Area of the symmetric difference over that of the smaller region.
BLEND_RANGE = (-0.3, 0.6)  # Position of an offspring between its first and second parent.
MUTATION = 0.15  # Standard deviation, relative to that of the elites.


@dataclass(frozen=True)
class ScoredShape:
    """A repaired design with its metrics, which include `area`."""

    shape: Shape
    metrics: Mapping[str, float]


def select_elites(
    designs: Sequence[ScoredShape], spec: ObjectiveSpec, envelope: Shape
) -> list[ScoredShape]:
    """Select distinct designs by non-dominated sorting.

    Each constraint counts as a further objective, so that light designs that are overstressed and
    heavy ones with reserves both pass on their features.

    Args:
        designs: The candidates.
        spec: The study's objectives and constraints.
        envelope: The part's envelope.

    Returns:
        At most 12 designs, best first.
    """
    designs, candidates = designs[-MAX_CANDIDATE_COUNT:], []
    for index, design in enumerate(designs):
        violations = [
            c.compute_signed_violation(spec.get_worst_value(c, design.metrics))
            for c in spec.constraints
        ]
        scores = (*spec.compute_scores(spec.extract_values(design.metrics)), *-np.array(violations))
        candidates.append(Candidate(id=index, point=np.empty(0), scores=scores))
    elites: list[ScoredShape] = []
    for candidate in sort_best_first(candidates):
        design = designs[candidate.id]
        if compute_violation(design, spec) < 1 and is_distinct(design, elites, envelope):
            elites.append(design)
        if len(elites) == ELITE_COUNT:
            break
    return elites


def compute_violation(design: ScoredShape, spec: ObjectiveSpec) -> float:
    """Return the sum of a design's relative constraint violations."""
    return spec.compute_violation(spec.extract_values(design.metrics))


def is_distinct(
    design: ScoredShape,
    others: Sequence[ScoredShape],
    envelope: Shape,
    min_difference: float = MIN_ELITE_DIFFERENCE,
) -> bool:
    """Return whether `design` differs from all `others`, relative to its material or its void."""
    limit = min_difference * min(design.shape.area, envelope.area - design.shape.area)
    return all((design.shape.polygons ^ other.shape.polygons).area > limit for other in others)


def sample_offspring(
    elites: Sequence[Shape],
    count: int,
    *,
    envelope: Shape,
    training_options: Mapping[str, Any],
    directory: Path,
    random: np.random.Generator,
) -> list[Shape]:
    """Train an encoder on the elites, and decode blends of their genomes.

    Args:
        elites: At least two repaired designs.
        count: The number of offspring.
        envelope: The part's envelope.
        training_options: The keywords of `train_encoder`.
        directory: Where the encoder is kept, so that a resumed run does not train it again.
        random: The source of the blends.

    Returns:
        The offspring, not yet repaired.
    """
    from shapeopt.encodings.latent import LatentEncoding
    from shapeopt.networks.training import train_encoder

    recipe = json.dumps([[shape.digest for shape in elites], training_options])
    path = directory / f"elites-{hashlib.sha256(recipe.encode()).hexdigest()[:10]}.safetensors"
    if not path.exists():
        with tempfile.TemporaryDirectory() as temporary_directory:
            dataset = Path(temporary_directory, "elites.h5")
            write_part_dataset(dataset, add_offset_copies(elites), envelope)
            train_encoder(dataset, path, **training_options)
    encoding = LatentEncoding.load(path)
    genomes = encoding.encode(elites)
    parents = np.array([random.choice(len(elites), 2, replace=False) for _ in range(count)])
    first, second = genomes[parents.T]
    offspring = first + random.uniform(*BLEND_RANGE, (count, 1)) * (second - first)
    offspring += MUTATION * genomes.std(axis=0) * random.normal(size=offspring.shape)
    return encoding.decode(offspring)
