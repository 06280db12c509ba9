"""`compare search` with pymoo's genetic algorithm as one more search. Needs `pip install pymoo`.

    python benchmarks/search.py DIRECTORY [--solves 1000] [--seeds 5] [--search NAME]...

It takes the options of `shapeopt compare search`. The searches `dct-N` and `dct-distance-N` have
genomes of N coefficients, for finding a good length. `cma-two-blade` and `pymoo-two-blade` search
only the part of the mixed family in which the best rotors lie.
"""

import sys

import numpy as np
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.core.population import Population
from pymoo.core.problem import Problem

from shapeopt.api.compare_searches import SEARCHES
from shapeopt.cli.main import run_command
from shapeopt.search.strategies import Strategy
from shapeopt.search.strategies.genetic import PARENTS_PER_OFFSPRING

LENGTHS = (32, 128, 512, 2048)


class PymooGeneticAlgorithm(Strategy):
    """pymoo's GA with its default operators, rebuilt from its survivors in each generation."""

    name = "pymoo"
    lag = 0
    supports_multiple_objectives = False

    def __init__(self, space, population):
        super().__init__(space, population)
        low, high = space.examples.min(axis=0), space.examples.max(axis=0)
        self._problem = Problem(n_var=space.dimension, n_obj=1, n_ieq_constr=1, xl=low, xu=high)
        self._algorithm = None

    def ask(self, count):
        if self._algorithm is None:
            return self.space.sample_examples(count)
        return self._algorithm.ask().get("X")

    def tell(self, offspring, members):
        if not (candidates := [*members, *offspring]):
            return
        evaluated = Population.new(
            X=np.clip([c.point for c in candidates], self._problem.xl, self._problem.xu),
            F=np.array([[-c.scores[0] if c.scores else 0.0] for c in candidates]),
            G=np.array([[c.penalty] for c in candidates]),
            design=np.array([c.id for c in candidates]),
        )
        size, seed = PARENTS_PER_OFFSPRING * self.population, int(np.random.randint(2**31))
        self._algorithm = GA(size, n_offsprings=self.population)
        self._algorithm.setup(self._problem, termination=("n_gen", 10**9), seed=seed).ask()
        survivors = self._algorithm.survival.do(self._problem, evaluated, n_survive=size)
        self._algorithm.tell(infills=survivors)
        self.member_ids = survivors.get("design").tolist()


if __name__ == "__main__":
    SEARCHES["pymoo"] = {**SEARCHES["parametric"], "strategy": PymooGeneticAlgorithm}
    for name in ("cma", "pymoo"):
        SEARCHES[f"{name}-two-blade"] = {**SEARCHES[name], "family": "two-blade"}
    for name in ("dct", "dct-distance"):
        swept = {f"{name}-{length}": {**SEARCHES[name], "length": length} for length in LENGTHS}
        SEARCHES |= {key: options for key, options in swept.items() if key in sys.argv}
    sys.exit(run_command(["compare", "search", "--output", *sys.argv[1:]]))
