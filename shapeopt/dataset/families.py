"""Sampling of a family's design variables, and mixtures of families."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shapeopt.arrays import FloatArray
from shapeopt.dataset.parallel import map_in_parallel
from shapeopt.errors import InputError
from shapeopt.geometry.shape import Shape
from shapeopt.protocols import Family, Parameter

MAX_DRAWS_PER_MEMBER = 200
INITIAL_BATCH_SIZE = 64
MAX_BATCH_SIZE = 100_000


def build_member(family: Family, row: FloatArray) -> Shape:
    """Build the shape for `row`, the (P,) values in the order of `family.parameters`."""
    return family.build(dict(zip((p.name for p in family.parameters), row.tolist(), strict=True)))


def build_parameter_grid(family: Family) -> FloatArray | None:
    """Return the (N, P) full factorial design, or None if a parameter has no step."""
    axes = [np.arange(p.low, p.high + p.step / 2, p.step) for p in family.parameters if p.step]
    if len(axes) < len(family.parameters):
        return None
    return np.array(list(itertools.product(*axes)), float)


def sample_parameters(family: Family, count: int, seed: int) -> FloatArray:
    """Sample a family's parameters with a scrambled Sobol sequence, rejecting empty shapes.

    Args:
        family: The family to sample.
        count: Number of rows to return.
        seed: Seed of the scrambling.

    Returns:
        (count, P) values in the order of `family.parameters`.

    Raises:
        InputError: Nearly all samples give an empty shape.
    """
    from scipy.stats import qmc  # Takes half a second to import.

    low, high = np.array([(p.low, p.high) for p in family.parameters], float).T
    sequence = qmc.Sobol(len(low), rng=seed)
    rows = np.empty((0, len(low)))
    while len(rows) < count:
        if sequence.num_generated > MAX_DRAWS_PER_MEMBER * (len(rows) + 10):
            raise InputError("the family gives an empty shape for nearly all parameter values")
        estimated_draw_count = (count - len(rows)) * (sequence.num_generated + 1) / (len(rows) + 1)
        batch_size = int(np.clip(1.05 * estimated_draw_count, INITIAL_BATCH_SIZE, MAX_BATCH_SIZE))
        batch = low + (high - low) * sequence.random(
            batch_size if len(rows) else INITIAL_BATCH_SIZE
        )
        is_valid = list(map_in_parallel(lambda row: not build_member(family, row).is_empty, batch))
        rows = np.vstack([rows, batch[is_valid]])
    return rows[:count]


@dataclass(frozen=True)
class Mixture:
    """A union of families. The parameter `member` selects the family whose parameters apply.

    Attributes:
        members: The families by name. They must have the same units.
        weights: Relative sampling probability of each family; uniform by default.
    """

    members: Mapping[str, Family]
    weights: Sequence[float] | None = None

    def __post_init__(self) -> None:
        if len({family.units for family in self.members.values()}) > 1:
            raise InputError(f"the families {', '.join(self.members)} have different units")

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        return (
            Parameter("member", 0, 1),
            *(
                Parameter(f"{name}.{p.name}", p.low, p.high)
                for name, family in self.members.items()
                for p in family.parameters
            ),
        )

    @property
    def units(self) -> str:
        return next(iter(self.members.values())).units

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        x0, y0, x1, y1 = zip(*(family.bounds for family in self.members.values()), strict=True)
        return min(x0), min(y0), max(x1), max(y1)

    def build(self, values: Mapping[str, float]) -> Shape:
        cumulative_weights = np.cumsum(self.weights or [1] * len(self.members))
        name = list(self.members)[
            np.searchsorted(cumulative_weights[:-1], values["member"] * cumulative_weights[-1])
        ]
        family = self.members[name]
        return family.build({p.name: values[f"{name}.{p.name}"] for p in family.parameters})
