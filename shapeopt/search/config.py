"""The settings of a search."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shapeopt.protocols import Predictor
    from shapeopt.search.strategies import Strategy

DEFAULT_PREDICTOR = "gaussian-process"

type StrategyLike = str | type[Strategy]
type PredictorLike = str | Predictor | Callable[[], Predictor]


@dataclass(frozen=True, kw_only=True)
class SearchConfig:
    """The settings on which a search's history depends.

    Attributes:
        strategy: A registered name, or a subclass of `Strategy`.
        population: Number of designs per generation.
        exploration: Number of initial generations that are sampled from the encoding's examples.
        surrogate: Whether the predictor prescreens the offspring.
        seed: Seed of every random draw.
        predictor: The surrogate model: a registered name, a `Predictor`, which is copied for each
            fit, or a callable that returns a new one.
    """

    strategy: StrategyLike = "ga"
    population: int = 16
    exploration: int = 0
    surrogate: bool = True
    seed: int = 0
    predictor: PredictorLike = DEFAULT_PREDICTOR
