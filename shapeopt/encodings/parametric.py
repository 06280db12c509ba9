"""A family's parameters as the genome."""

import numpy as np

from shapeopt.arrays import FloatArray
from shapeopt.dataset.families import build_member, sample_parameters
from shapeopt.geometry.shape import Shape
from shapeopt.protocols import Family

EXAMPLE_COUNT = 512


class ParametricEncoding:
    """A genome is the parameters of a family, each clipped to its bounds.

    Args:
        family: The family.
        name: Its name, which is part of the identity.
    """

    def __init__(self, family: Family, name: str) -> None:
        self._family = family
        self._low, self._high = np.array([(p.low, p.high) for p in family.parameters], float).T
        self.dimension = len(family.parameters)
        self.identity = f"parametric {name} {self._low.tolist()} {self._high.tolist()}"
        self.examples = sample_parameters(family, EXAMPLE_COUNT, seed=0)

    def decode(self, genomes: FloatArray) -> list[Shape]:
        """Return a Shape per row of `genomes`."""
        return [build_member(self._family, row) for row in genomes.clip(self._low, self._high)]
