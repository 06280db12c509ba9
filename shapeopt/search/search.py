"""A complete search behind ask and tell: strategy, prescreening, promotions and restarts.

Its effort depends on counts, never on the clock, and it keeps a bounded number of designs.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeopt.arrays import FloatArray
from shapeopt.errors import InputError
from shapeopt.protocols import Predictor
from shapeopt.search import local_search
from shapeopt.search.candidates import Candidate, sort_best_first
from shapeopt.search.config import SearchConfig
from shapeopt.search.multifidelity import FidelityRecord, estimate_candidates
from shapeopt.search.objectives import ObjectiveSpec
from shapeopt.search.prescreening import MIN_TRAINING_SAMPLES, SurrogatePrescreener
from shapeopt.search.registry import get_component_name, resolve_predictor, resolve_strategy
from shapeopt.search.restart import StagnationDetector
from shapeopt.search.space import SearchSpace

RECENT_COUNT = 256
ELITE_COUNT = 24
MAX_PROMOTED_PER_FIDELITY = 80
OFFSPRING_PER_SOLVE = 16
MAX_EXTRA_OFFSPRING = 512
# The fraction of examples among the extra offspring, during exploration and after it.
EXPLORATION_EXAMPLE_FRACTION, EXAMPLE_FRACTION = 0.5, 0.2
UCB_KAPPA_WITH_DESCRIPTORS, UCB_KAPPA = 2.0, 1.0
DESIGNS_PER_PROMOTION = 12
PROMOTION_RATIO = 8  # Promotions to one fidelity per promotion to the next.
CALIBRATION_WINDOW = 64


@dataclass(frozen=True)
class _FeaturePredictor:
    """A Predictor that takes points, and fits `model` to their features."""

    model: Predictor
    space: SearchSpace

    def fit(self, genomes: FloatArray, scores: FloatArray) -> None:
        self.model.fit(self.space.compute_features(genomes), scores)

    def predict(self, genomes: FloatArray) -> tuple[FloatArray, FloatArray]:
        return self.model.predict(self.space.compute_features(genomes))


class Search:
    """Each generation calls `tell`, `ask` and `select_promotions`, once each and in that order.

    Args:
        space: The search space.
        objective_spec: The objectives and constraints.
        config: The strategy, predictor and their settings.

    Attributes:
        lag: The strategy's lag, in generations.
        records: The designs that it keeps, by id.

    Raises:
        InputError: If the strategy or predictor is unknown, or does not suit the problem.
    """

    def __init__(
        self, space: SearchSpace, objective_spec: ObjectiveSpec, config: SearchConfig
    ) -> None:
        self._space, self._objective_spec, self._config = space, objective_spec, config
        self._strategy = resolve_strategy(config.strategy)(space, config.population)
        objective_count = len(objective_spec.objectives)
        if objective_count > 1 and not self._strategy.supports_multiple_objectives:
            raise InputError(
                f"`strategy` {get_component_name(config.strategy)!r} takes one objective, and the "
                f"study has {objective_count}: use nsga2"
            )
        create_model = resolve_predictor(config.predictor)
        self._create_predictor = lambda: _FeaturePredictor(create_model(), space)
        ucb_kappa = UCB_KAPPA_WITH_DESCRIPTORS if space.has_descriptors else UCB_KAPPA
        self._prescreener = SurrogatePrescreener(self._create_predictor, ucb_kappa)
        has_local_search = (
            config.surrogate
            and objective_count == 1
            and space.dimension <= local_search.MAX_DIMENSION
        )
        self._local_search_fraction = self._strategy.local_search_fraction * has_local_search
        self.lag = self._strategy.lag
        self.records: dict[int, FidelityRecord] = {}
        self._candidates: dict[int, Candidate] = {}
        self._recent_ids: list[int] = []
        self._elite_ids: list[int] = []
        self._archived_elite_ids: list[int] = []  # The elites of earlier epochs.
        self._promoted_ids: dict[int, list[int]] = {}  # By fidelity index.
        self._epoch = StagnationDetector()

    def serialise_state(self) -> dict[str, Any]:
        """Return the JSON data from which `restore_state` continues exactly."""
        return {
            "strategy": self._strategy.serialise_state(),
            "screen": self._prescreener.serialise_state(),
            "recent": self._recent_ids,
            "leaders": self._elite_ids,
            "climb": self._epoch.serialise_state(),
            "retired": self._archived_elite_ids,
            "promoted": {str(index): ids for index, ids in self._promoted_ids.items()},
            "records": list(self.records),
        }

    def restore_state(self, state: Mapping[str, Any], records: Sequence[FidelityRecord]) -> None:
        """Continue from `serialise_state`, given the records of `list_record_ids(state)`."""
        self._strategy.restore_state(state["strategy"])
        self._prescreener.restore_state(state["screen"])
        self._recent_ids, self._elite_ids = state["recent"], state["leaders"]
        self._epoch = StagnationDetector.restore_state(state["climb"])
        self._archived_elite_ids = state["retired"]
        self._promoted_ids = {int(index): ids for index, ids in state["promoted"].items()}
        self.records = {record.id: record for record in records}

    @staticmethod
    def list_record_ids(state: Mapping[str, Any]) -> list[int]:
        """Return the ids of the designs that a serialised search keeps."""
        return list(state["records"])

    def tell(self, records: Sequence[FidelityRecord]) -> None:
        """Take new designs, and known ones that have been solved at one more fidelity."""
        new_ids = [record.id for record in records if len(record.values) <= 1]
        self.records = dict(sorted((self.records | {r.id: r for r in records}).items()))
        candidates = estimate_candidates(
            list(self.records.values()), self._objective_spec, self._create_predictor
        )
        self._candidates = {candidate.id: candidate for candidate in candidates}
        self._prescreener.update_correlation(self._get_candidates(new_ids))
        new_ids = [id_ for id_ in new_ids if id_ >= self._epoch.first_design_id]
        members = self._get_candidates(self._strategy.member_ids)
        self._strategy.tell(self._get_candidates(new_ids), members)
        self._elite_ids = self._select_elites(new_ids + self._elite_ids)
        self._recent_ids = (self._recent_ids + new_ids)[-RECENT_COUNT:]
        kept_ids = {*self._recent_ids, *self._elite_ids, *self._archived_elite_ids}
        kept_ids.update(self._strategy.member_ids, *self._promoted_ids.values())
        self.records = {id_: record for id_, record in self.records.items() if id_ in kept_ids}

    def ask(self, generation: int, design_ids: Sequence[int]) -> FloatArray:
        """Return the (len(design_ids), dimension) points of a generation's new designs."""
        if self._detect_stagnation(generation):
            self._start_epoch(generation, design_ids[0])
        is_exploring = generation - self._epoch.first_generation < self._config.exploration
        evaluated = self._get_candidates(sorted({*self._recent_ids, *self._elite_ids}))
        local_count = int(self._local_search_fraction * len(design_ids))
        local_count = min(local_count, local_search.MAX_PROPOSALS)
        if is_exploring or not local_count or len(self._elite_ids) < MIN_TRAINING_SAMPLES:
            return self._propose_offspring(design_ids, evaluated, is_exploring)
        local_points = local_search.propose_local_points(self._space, evaluated, local_count)
        offspring = self._propose_offspring(design_ids[local_count:], evaluated, is_exploring)
        return np.vstack([local_points, offspring])

    def _propose_offspring(
        self, design_ids: Sequence[int], evaluated: Sequence[Candidate], is_exploring: bool
    ) -> FloatArray:
        count, space = len(design_ids), self._space
        propose = space.sample_examples if is_exploring else self._strategy.ask
        if not self._config.surrogate:
            return space.project_to_trust_region(propose(count))
        extra_count = min((OFFSPRING_PER_SOLVE - 1) * count, MAX_EXTRA_OFFSPRING)
        if space.has_descriptors and self._strategy.accepts_foreign_offspring:
            fraction = EXPLORATION_EXAMPLE_FRACTION if is_exploring else EXAMPLE_FRACTION
            example_count = int(extra_count * fraction)
            pool = [
                propose(count),
                space.sample_examples(example_count),
                self._strategy.ask(extra_count - example_count),
            ]
        else:
            pool = [propose(count + extra_count)]
        offspring = space.project_to_trust_region(np.vstack(pool))
        return offspring[self._prescreener.select_offspring(offspring, evaluated, design_ids)]

    def select_promotions(self, generation: int, fidelity_count: int) -> list[tuple[int, int]]:
        """Return the (design id, fidelity index) pairs to solve at a finer fidelity now."""
        design_counts = self._config.population * np.array([generation, generation + 1])
        promotions = []
        for index in range(1, fidelity_count):
            promoted = self._promoted_ids.setdefault(index, [])
            interval = DESIGNS_PER_PROMOTION * PROMOTION_RATIO ** (index - 1)
            for number in range(*(design_counts // interval)):
                if index == 1 and number % 2:
                    choices = self._select_calibration_candidates()
                else:
                    choices = self._filter_promotable(self._elite_ids, index)
                for design_id in [id_ for id_ in choices if id_ not in promoted][:1]:
                    promoted[:] = [*promoted, design_id][-MAX_PROMOTED_PER_FIDELITY:]
                    promotions.append((design_id, index))
        return promotions

    def select_finalists(self, fidelity_index: int, count: int) -> list[int]:
        """Return the best `count` elites, of any epoch, whose next fidelity is `fidelity_index`."""
        elite_ids = self._select_elites(self._elite_ids + self._archived_elite_ids)
        return self._filter_promotable(elite_ids, fidelity_index)[:count]

    def _filter_promotable(self, design_ids: list[int], fidelity_index: int) -> list[int]:
        return [i for i in design_ids if len(self.records[i].successful_values) == fidelity_index]

    def _select_elites(self, design_ids: list[int]) -> list[int]:
        distinct = {c.scores: c for c in self._get_candidates(design_ids) if c.scores}
        return [c.id for c in sort_best_first(list(distinct.values()))[:ELITE_COUNT]]

    def _detect_stagnation(self, generation: int) -> bool:
        # A Pareto front has no scalar fitness to monitor.
        if not self._strategy.restarts_on_stagnation or len(self._objective_spec.objectives) > 1:
            return False
        scores = [c.scores[0] for c in self._get_candidates(self._elite_ids) if not c.penalty]
        return bool(scores) and self._epoch.detect_stagnation(
            generation, float(np.median(scores)), self._config.population
        )

    def _start_epoch(self, generation: int, first_design_id: int) -> None:
        """Drop what would lead back to this optimum, but keep the fidelity discrepancies."""
        self._epoch = StagnationDetector(
            first_generation=generation, first_design_id=first_design_id
        )
        self._archived_elite_ids = self._select_elites(self._elite_ids + self._archived_elite_ids)
        self._elite_ids, self._recent_ids = [], []
        self._strategy.tell([], [])

    def _select_calibration_candidates(self) -> list[int]:
        """Return recent designs of middle rank, in random order.

        The elites all score alike, so they alone would not show how the discrepancy varies.
        """
        recent = self._get_candidates(self._recent_ids[-CALIBRATION_WINDOW:])
        unpromoted = [c for c in recent if len(self.records[c.id].successful_values) == 1]
        middle = sort_best_first(unpromoted)[len(unpromoted) // 4 : 7 * len(unpromoted) // 8]
        return [middle[index].id for index in np.random.permutation(len(middle))]

    def _get_candidates(self, design_ids: Sequence[int]) -> list[Candidate]:
        return [self._candidates[design_id] for design_id in design_ids]
