"""Stagnation detection, which triggers a restart of the search."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

MIN_WINDOW_GENERATIONS, MIN_WINDOW_DESIGNS = 20, 320  # The longer of the two applies.
MAX_WINDOW_FACTOR = 10  # Relative to the minimum window.
STAGNATION_TOLERANCE = 0.01  # Relative to the fitness, or to the epoch's gain if that is less.


@dataclass(kw_only=True)
class StagnationDetector:
    """Tracks one epoch: the generations since the start of the search or its last restart.

    Attributes:
        first_generation: The generation in which the epoch began.
        first_design_id: The epoch's first design.
        initial_fitness: The first median fitness of the epoch.
        fitness_window: The elites' median fitness in each of the latest generations.
    """

    first_generation: int = 0
    first_design_id: int = 0
    initial_fitness: float | None = None
    fitness_window: list[float] = field(default_factory=list)

    def detect_stagnation(self, generation: int, median_fitness: float, population: int) -> bool:
        """Record a generation's fitness, and return whether the epoch's second half was flat."""
        min_window = max(MIN_WINDOW_GENERATIONS, math.ceil(MIN_WINDOW_DESIGNS / population))
        half_epoch = (generation - self.first_generation) // 2
        window = min(max(min_window, half_epoch), MAX_WINDOW_FACTOR * min_window)
        if self.initial_fitness is None:
            self.initial_fitness = median_fitness
        values = self.fitness_window = [*self.fitness_window[-window:], median_fitness]
        gain = median_fitness - self.initial_fitness
        tolerance = STAGNATION_TOLERANCE * min(abs(median_fitness), abs(gain))
        # A decrease is not stagnation: a finer fidelity can correct all scores downwards.
        earlier = values[0], values[len(values) // 2]
        return len(values) > window and all(abs(median_fitness - v) <= tolerance for v in earlier)

    def serialise_state(self) -> dict[str, Any]:
        """Return the journal's form of the detector."""
        return {
            "generation": self.first_generation,
            "first_id": self.first_design_id,
            "foot": self.initial_fitness,
            "heights": self.fitness_window,
        }

    @classmethod
    def restore_state(cls, state: Mapping[str, Any]) -> Self:
        """Return the detector that `serialise_state` stored."""
        return cls(
            first_generation=state["generation"],
            first_design_id=state["first_id"],
            initial_fitness=state["foot"],
            fitness_window=state["heights"],
        )
