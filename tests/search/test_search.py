"""Searches on analytic functions whose optimum is known."""

import json
import random

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from shapeopt.errors import InputError
from shapeopt.search.candidates import Candidate, seed_global_generators, sort_best_first
from shapeopt.search.config import SearchConfig
from shapeopt.search.local_search import propose_local_points
from shapeopt.search.multifidelity import FidelityRecord, estimate_candidates
from shapeopt.search.objectives import Constraint, Objective, ObjectiveSpec
from shapeopt.search.restart import StagnationDetector
from shapeopt.search.search import Search
from shapeopt.search.space import SearchSpace
from shapeopt.search.strategies import Strategy
from shapeopt_surrogates.gaussian_process import GaussianProcess

SPACE = SearchSpace(np.random.default_rng(0).uniform(-2, 2, (500, 4)))
CENTRE = np.array([0.5, -1.0, 0.2, 1.0])
MINIMISE_F = ObjectiveSpec((Objective("f", maximize=False),))


def compute_quadratic(x):
    return [((x - CENTRE) ** 2 * [1, 3, 0.3, 1]).sum()]


def run_search(
    function,
    spec=MINIMISE_F,
    generations=30,
    round_trip=False,
    space=SPACE,
    **config,
):
    """Return every (genome, values). With `round_trip`, the state goes through JSON each time."""
    config = SearchConfig(**{"population": 8, "exploration": 2, "surrogate": False, **config})
    search, pending, evaluated = Search(space, spec, config), [], []
    for generation in range(generations):
        ids = range(len(evaluated), len(evaluated) + config.population)
        with seed_global_generators(config.seed, generation):
            search.tell(pending.pop(0) if len(pending) > search.lag else [])
            points = search.ask(generation, ids)
        results = [(genome, function(genome)) for genome in space.to_genomes(points)]
        values = [None if value is None else np.array(value) for _, value in results]
        pending.append(
            [
                FidelityRecord(id=i, point=p, values=[v])
                for i, p, v in zip(ids, points, values, strict=True)
            ]
        )
        evaluated += results
        if round_trip:
            state, records = (
                json.loads(json.dumps(search.serialise_state())),
                list(search.records.values()),
            )
            search = Search(space, spec, config)
            search.restore_state(state, records)
    return evaluated


def find_minimum(evaluated):
    return min(values[0] for _, values in evaluated if values)


@pytest.mark.parametrize("strategy", ["ga", "cma"])
@pytest.mark.parametrize("sign", [1, -1])
def test_optimum_is_found_in_either_direction(strategy, sign):
    spec = ObjectiveSpec((Objective("f", maximize=sign < 0),))
    evaluated = run_search(lambda x: [sign * compute_quadratic(x)[0]], spec, 50, strategy=strategy)
    assert min(sign * values[0] for _, values in evaluated) < 0.01


@pytest.mark.parametrize("strategy", ["ga", "memetic", "cma", "random"])
@pytest.mark.parametrize("population", [2, 3, 6])
def test_restored_state_gives_same_history_with_failures_and_ties(strategy, population):
    def compute_stepped(x):
        return None if x[0] < -0.5 else [round(compute_quadratic(x)[0])]

    settings = {"generations": 12, "strategy": strategy, "population": population}
    uninterrupted = run_search(compute_stepped, **settings, surrogate=True)
    restored = run_search(compute_stepped, **settings, surrogate=True, round_trip=True)
    assert np.array_equal([x for x, _ in uninterrupted], [x for x, _ in restored])


@pytest.mark.parametrize(
    ("fitness", "population", "expected_generation"),
    [
        (lambda g: min(g, 5), 16, 25),
        (lambda g: min(g, 5), 4, 85),
        (lambda g: min(g, 60), 16, 119),
        (lambda g: g - 100 * (g > 30), 16, None),  # Corrected downwards once, and still improving.
        (lambda g: 1000 + g / 100, 16, None),  # Small relative to the score, not the gain.
        (lambda g: -1e6 * 0.9**g, 16, None),  # Small relative to the gain, not the score.
    ],
)
def test_detect_stagnation_requires_flat_second_half(fitness, population, expected_generation):
    detector = StagnationDetector()
    stagnant = (g for g in range(300) if detector.detect_stagnation(g, fitness(g), population))
    assert next(stagnant, None) == expected_generation


def test_stagnant_search_restarts_also_from_restored_state():
    def compute_shifted(x):
        return [compute_quadratic(x)[0] + 1]

    uninterrupted, restored = (
        run_search(compute_shifted, generations=110, population=16, round_trip=r) for r in (0, 1)
    )
    assert np.array_equal([x for x, _ in uninterrupted], [x for x, _ in restored])
    medians = np.median(np.reshape([values for _, values in uninterrupted], (110, 16)), axis=1)
    converged = int(np.argmax(medians < 1.01))
    assert converged and medians[converged:].max() > 3


def test_prescreening_improves_result_at_equal_cost():
    def compute_median(surrogate):
        runs = [
            run_search(compute_quadratic, generations=12, surrogate=surrogate, seed=seed)
            for seed in range(3)
        ]
        return np.median([find_minimum(evaluated) for evaluated in runs])

    assert compute_median(True) < compute_median(False) / 3


def test_descriptors_improve_prescreening_with_inactive_genes():
    examples = np.random.default_rng(0).uniform(-2, 2, (500, 24))

    def compute_median(compute_descriptors):
        settings = {
            "generations": 12,
            "surrogate": True,
            "space": SearchSpace(examples, (), compute_descriptors),
        }
        runs = [
            run_search(lambda x: compute_quadratic(x[:4]), seed=seed, **settings)
            for seed in range(3)
        ]
        return np.median([find_minimum(evaluated) for evaluated in runs])

    assert compute_median(lambda genomes: genomes[:, :4]) < compute_median(None) / 3


def test_failing_predictor_disables_prescreening(caplog):
    class SingularPredictor:
        def fit(self, genomes, scores):
            raise np.linalg.LinAlgError("singular")

    assert (
        find_minimum(run_search(compute_quadratic, predictor=SingularPredictor, surrogate=True))
        < 0.1
    )
    assert "surrogate failed" in caplog.text


def test_search_converges_to_active_constraint():
    spec = ObjectiveSpec(MINIMISE_F.objectives, (Constraint("x", low=1.0),))
    evaluated = run_search(lambda x: [*compute_quadratic(x), x[0]], spec, 60)
    assert min(v[0] for _, v in evaluated if v[1] >= 1) == pytest.approx(0.25, abs=0.03)


def test_two_objectives_spread_along_the_front():
    spec = ObjectiveSpec((Objective("a", False), Objective("b", False)))
    evaluated = run_search(
        lambda x: [((x - 0.5) ** 2).sum(), ((x + 0.5) ** 2).sum()], spec, 60, population=10
    )
    a, b = np.sqrt([values for _, values in evaluated]).T
    on_front = a[a + b < 2.1]  # The two optima are 2 apart.
    assert np.histogram(on_front, 4, (0, 2))[0].min() > 0


def test_sort_best_first_orders_feasible_infeasible_failed():
    point = np.zeros(1)
    rows = [((5.0,), 0), ((), 2), ((1.0,), 0), ((9.0,), 0.5), ((), 1.2)]
    order = sort_best_first(
        [Candidate(id=k, point=point, scores=s, penalty=p) for k, (s, p) in enumerate(rows)]
    )
    assert [candidate.id for candidate in order] == [0, 2, 3, 4, 1]


def test_estimate_candidates_corrects_coarse_overprediction():
    def build_record(id_, x, fidelity_count):
        coarse, fine = 1 + x, 1 - x
        values = [np.array([coarse]), np.array([fine])][:fidelity_count]
        return FidelityRecord(id=id_, point=np.array([x]), values=values)

    promoted = [build_record(k, x, 2) for k, x in enumerate(np.linspace(-1, 1, 9))]
    spec = ObjectiveSpec((Objective("f"),))
    *_, overpredicted = estimate_candidates(
        [*promoted, build_record(9, 0.6, 1)], spec, GaussianProcess
    )
    assert overpredicted.scores[0] == pytest.approx(0.4, abs=0.02)


def test_promotions_move_search_from_coarse_to_fine_optimum():
    fidelities = (lambda x: compute_quadratic(x + 0.4), compute_quadratic)
    search = Search(SPACE, MINIMISE_F, SearchConfig(population=12, exploration=2, surrogate=False))
    points, due = {}, [[] for _ in range(45)]
    for generation in range(40):
        ids = range(len(points), len(points) + 12)
        with seed_global_generators(0, generation):
            search.tell(due[generation])
            points.update(zip(ids, search.ask(generation, ids), strict=True))
            requests = search.select_promotions(generation, 2) + [(id_, 0) for id_ in ids]
        for id_, index in requests:
            values = [np.array(f(SPACE.to_genomes(points[id_]))) for f in fidelities[: index + 1]]
            due[generation + 2 + index].append(
                FidelityRecord(id=id_, point=points[id_], values=values)
            )
    late = np.median([compute_quadratic(SPACE.to_genomes(points[id_])) for id_ in ids])
    assert late < compute_quadratic(CENTRE - 0.4)[0] / 4


def test_project_to_trust_region_moves_points_towards_examples():
    angle = np.linspace(0, 2 * np.pi, 400)
    ring = SearchSpace(np.c_[np.cos(angle), np.sin(angle)])
    inside, far = ring.to_genomes(
        ring.project_to_trust_region(ring.to_points(np.array([[0.01, 0], [9, 0]])))
    )
    assert 0.6 < np.hypot(*inside) < np.hypot(*far) < 1.4


def test_global_random_state_is_restored():
    before = random.getstate(), np.random.get_state()[1].tolist()
    run_search(compute_quadratic, generations=4)
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before


def test_gaussian_process_accepts_duplicates_and_constant_scores():
    model, genomes = GaussianProcess(), np.repeat(np.linspace(0, 1, 10)[:, None], 3, axis=0)
    model.fit(genomes, np.sin(3 * genomes[:, 0]))
    mean, deviation = model.predict(np.array([[0.5], [4.0]]))
    assert mean[0] == pytest.approx(np.sin(1.5), abs=0.01)
    assert 0 < deviation[0] < deviation[1]
    model.fit(np.zeros((5, 2)), np.full(5, 7.0))
    assert model.predict(np.ones((1, 2)))[0] == pytest.approx(7.0)


class HillClimber(Strategy):
    def tell(self, offspring, members):
        self.best = sort_best_first([*members, *offspring])[:1]
        self.member_ids = [candidate.id for candidate in self.best]

    def ask(self, count):
        if not self.best:
            return self.space.sample_examples(count)
        return self.best[0].point + 0.1 * np.random.standard_normal((count, self.space.dimension))


def test_strategy_class_and_predictor_object_are_used():
    class CountingPredictor(GaussianProcess):
        fit_count = 0

        def fit(self, genomes, scores):
            type(self).fit_count += 1
            super().fit(genomes, scores)

    settings = {"strategy": HillClimber, "predictor": CountingPredictor(), "surrogate": True}
    evaluated = run_search(compute_quadratic, generations=20, round_trip=True, **settings)
    assert find_minimum(evaluated) < 0.05 and CountingPredictor.fit_count > 10


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"strategy": "cmaes"}, "did you mean 'cma'"),
        ({"strategy": "cma"}, "takes one objective"),
        ({"strategy": len}, "subclass of shapeopt.Strategy"),
        ({"predictor": "gp"}, "gaussian-process"),
        ({"predictor": 3}, "fit and predict"),
    ],
)
def test_unsuitable_component_is_refused(settings, message):
    spec = ObjectiveSpec((Objective("a"), Objective("b")))
    with pytest.raises(InputError, match=message):
        Search(SPACE, spec, SearchConfig(**settings))


def test_local_search_converges_faster_to_an_active_constraint():
    spec = ObjectiveSpec(MINIMISE_F.objectives, (Constraint("x", low=1.0), Constraint("c", high=1)))

    def measure_error(strategy):
        evaluated = run_search(
            lambda x: [*compute_quadratic(x), x[0], 0.0],
            spec,
            12,
            strategy=strategy,
            surrogate=True,
        )
        return min(values[0] for _, values in evaluated if values[1] >= 1) - 0.25

    assert 0 <= measure_error("memetic") < measure_error("ga") / 10


def test_local_search_proposes_no_point_whose_nearest_neighbour_failed():
    points = np.random.default_rng(0).uniform(-1, 1, (120, 4))
    evaluated = [
        Candidate(id=k, point=p, scores=() if p[0] > 0 else (p[0],), penalty=2.0 * (p[0] > 0))
        for k, p in enumerate(points)
    ]
    with seed_global_generators(0, 0):
        informed = propose_local_points(SPACE, evaluated, 8)
        uninformed = propose_local_points(SPACE, [c for c in evaluated if c.scores], 8)
    has_failed = points[:, 0] > 0
    assert not has_failed[cdist(informed, points).argmin(axis=1)].any()
    assert has_failed[cdist(uninformed, points).argmin(axis=1)].any()
