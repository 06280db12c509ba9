"""Uniform random search."""

from collections.abc import Sequence

from shapeopt.arrays import FloatArray
from shapeopt.search.candidates import Candidate
from shapeopt.search.strategies.base import Strategy


class RandomSearch(Strategy):
    """Samples each gene uniformly from its range among the examples, as a reference method."""

    def ask(self, count: int) -> FloatArray:
        return self.space.sample_uniform(count)

    def tell(self, offspring: Sequence[Candidate], members: Sequence[Candidate]) -> None:
        """Ignore the results: the samples are independent."""
