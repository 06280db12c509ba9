"""The interface of a search strategy."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from shapeopt.arrays import FloatArray
from shapeopt.search.candidates import Candidate
from shapeopt.search.space import SearchSpace


class Strategy(ABC):
    """Proposes points of the search space. It never evaluates them.

    `tell` is called once before each `ask`, possibly with no offspring. A strategy draws only from
    the global generators of `random` and `numpy.random`, which are seeded for each generation, so
    that a resumed run equals an uninterrupted one.

    Args:
        space: The search space: genomes, standardised by the encoding's examples.
        population: Number of designs per generation.

    Attributes:
        member_ids: The designs that the next `tell` receives again as `members`.
    """

    lag: ClassVar[int] = 1
    """Generations between `ask` and the `tell` of its results, beyond the next one."""
    supports_multiple_objectives: ClassVar[bool] = True
    accepts_foreign_offspring: ClassVar[bool] = False
    """Whether `tell` can use designs that `ask` did not propose."""
    restarts_on_stagnation: ClassVar[bool] = False
    """Whether the search resets it, with `tell([], [])`, when the elites stop improving."""
    local_search_fraction: ClassVar[float] = 0.0
    """The fraction of each generation that a surrogate's local search proposes instead. It needs
    `accepts_foreign_offspring`, and applies only with one objective and with the surrogate on."""

    def __init__(self, space: SearchSpace, population: int) -> None:
        self.space = space
        self.population = population
        self.member_ids: list[int] = []

    @abstractmethod
    def ask(self, count: int) -> FloatArray:
        """Return (count, space.dimension) points. With prescreening, `count` exceeds population."""

    @abstractmethod
    def tell(self, offspring: Sequence[Candidate], members: Sequence[Candidate]) -> None:
        """Update the strategy.

        Args:
            offspring: The newly evaluated designs.
            members: The designs of `member_ids`, whose scores finer fidelities may have corrected.
        """

    def serialise_state(self) -> dict[str, Any]:
        """Return, as JSON data, everything that it keeps between an `ask` and the next `tell`."""
        return {"members": self.member_ids}

    def restore_state(self, state: Mapping[str, Any]) -> None:
        """Continue from the data that `serialise_state` returned."""
        self.member_ids = state["members"]
