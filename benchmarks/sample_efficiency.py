"""The best feasible score against the number of solves, for our strategies and outside optimisers.

    python benchmarks/sample_efficiency.py DIRECTORY PROBLEM SEARCH:SOLVES... [--seeds 101 102 ...]

PROBLEM is `daedalus`, `beam`, `rotor` or a study file. SEARCH is a strategy's name, `lq-cma`
(pycma's surrogate-assisted CMA-ES) or `optuna` (its GPSampler). Every search has the same encoding,
repair and cheapest fidelity; the outside ones begin with 32 of the encoding's examples. Every solve
is journalled under DIRECTORY, so the same command resumes.
"""

import argparse
import contextlib
import json
import math
import time
from pathlib import Path

import daedalus
import numpy as np

import shapeopt
from shapeopt.planning.overrides import load_problem

INITIAL_DESIGN_COUNT = 32
MAX_PROPOSALS_PER_SOLVE = 20  # Invalid and repeated shapes cost no solve.
CHECKPOINTS = (50, 100, 200, 400, 1000)
FAILURE_VIOLATION = 10.0


class BudgetSpentError(Exception):
    """Ends an outside optimiser."""


def build_study(problem, directory):
    """Return the study and the keywords of `open_study`."""
    if problem == "daedalus":
        encoder = daedalus.KulfanEncoding(daedalus.load_examples(directory / "airfoils.npy"))
        options = {"encoder": encoder, "evaluator": daedalus.score_airfoil}
        return {"constraints": daedalus.CONSTRAINTS}, options | {"minimize": "weighted_cd"}
    if problem == "beam":
        options = {"family": "beam", "evaluator": "section", "maximize": "ixx"}
        return {"geometry": {"max_area": 4000}}, options
    return ({}, {}) if problem == "rotor" else (problem, {})


def run_strategy(session, evaluator):
    """Solve in this process, which spares each run the start of a worker."""
    while candidates := session.ask():
        for candidate in candidates:
            session.tell(candidate, evaluator.evaluate(candidate.shape, candidate.fidelity))


class OutsideObjective:
    """Maps a genome to a loss and a total violation, and raises when the budget is spent."""

    def __init__(self, session, solve_limit):
        self._session, self._spec = session, session.outcome.objective_spec
        self._solve_limit, self._solved, self._proposal_count = solve_limit, set(), 0

    def __call__(self, genome):
        self._proposal_count += 1
        is_stalled = self._proposal_count > MAX_PROPOSALS_PER_SOLVE * self._solve_limit
        if is_stalled or len(self._solved) >= self._solve_limit:
            raise BudgetSpentError
        result = self._session.evaluate_genomes(genome)[0]
        if not result.ok:
            return None, FAILURE_VIOLATION
        self._solved.add(tuple(result.metrics.values()))
        values = self._spec.extract_values(result.metrics)
        return -self._spec.compute_scores(values)[0], self._spec.compute_violation(values)


def run_lq_cma(session, objective, initial, seed):
    """Constraints enter as a linear penalty, in units of the initial designs' spread."""
    import cma

    results = [objective(genome) for genome in initial]
    losses = [loss for loss, _ in results if loss is not None]
    scale = np.std(losses) or 1.0

    def add_penalty(loss, violation):
        return ((max(losses) if loss is None else loss) - min(losses)) / scale + 10 * violation

    centre, deviations = session.examples.mean(axis=0), session.examples.std(axis=0) + 1e-12
    start = initial[np.argmin([add_penalty(*result) for result in results])]
    cma.fmin_lq_surr2(
        lambda point: add_penalty(*objective(centre + deviations * point)),
        (start - centre) / deviations,
        0.5,
        {"seed": seed, "verbose": -9},
        restarts=9,
    )


def run_optuna(session, objective, initial, seed):
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    bounds = {f"gene_{i}": pair for i, pair in enumerate(zip(*session.bounds, strict=True))}

    def run_trial(trial):
        loss, violation = objective([trial.suggest_float(name, *bounds[name]) for name in bounds])
        trial.set_constraint("violation", violation)
        return math.inf if loss is None else loss

    study = optuna.create_study(sampler=optuna.samplers.GPSampler(seed=seed))
    for genome in initial:
        study.enqueue_trial(dict(zip(bounds, genome.tolist(), strict=True)))
    study.optimize(run_trial)


OUTSIDE_OPTIMISERS = {"lq-cma": run_lq_cma, "optuna": run_optuna}


def run_search(study, options, search, solve_limit, seed, output):
    """Return the sign of the objective, and the best feasible signed score after each solve."""
    evaluator = load_problem(study, options).build_evaluator()
    options = options | {"seed": seed, "solves": solve_limit, "fidelities": evaluator.fidelities[0]}
    if search not in OUTSIDE_OPTIMISERS:
        options["strategy"] = search
    with shapeopt.open_study(study, output=output, workers=1, report=False, **options) as session:
        if search in OUTSIDE_OPTIMISERS:
            initial = np.random.default_rng(seed).permutation(session.examples)
            with contextlib.suppress(BudgetSpentError):
                objective = OutsideObjective(session, solve_limit)
                OUTSIDE_OPTIMISERS[search](session, objective, initial[:INITIAL_DESIGN_COUNT], seed)
        else:
            run_strategy(session, evaluator)
    spec, history = session.outcome.objective_spec, session.outcome.history
    rows = (row for row in history if not row.design.name and not row.design.geometry_violation)
    scores = [
        spec.compute_scores(spec.extract_values(row.metrics))[0]
        if row.is_feasible(spec)
        else -np.inf
        for row in {row.design.digest: row for row in rows}.values()
    ]
    return 1 if spec.objectives[0].maximize else -1, np.maximum.accumulate(scores).tolist()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("problem")
    parser.add_argument("searches", nargs="+", metavar="SEARCH:SOLVES")
    parser.add_argument("--seeds", nargs="+", type=int, default=range(101, 106))
    arguments = parser.parse_args()
    study, options = build_study(arguments.problem, arguments.directory)
    for entry in arguments.searches:
        search, solve_limit = entry.split(":")[0], int(entry.split(":")[1])
        curves, start_time = [], time.process_time()
        for seed in arguments.seeds:
            name = f"{Path(arguments.problem).stem}-{search}-{solve_limit}-{seed}"
            output, record = arguments.directory / name, arguments.directory / f"{name}.json"
            if not record.exists():
                result = run_search(study, options, search, solve_limit, seed, output)
                record.write_text(json.dumps(result))
            sign, curve = json.loads(record.read_text())
            curves.append(curve)
        print(f"{entry}, {time.process_time() - start_time:.0f} s of CPU in this process")
        for count in sorted({*(c for c in CHECKPOINTS if c < solve_limit), solve_limit}):
            values = sign * np.array([curve[:count][-1] for curve in curves])
            listed = " ".join(f"{value:.4g}" for value in values)
            print(f"  {count:4} solves: median {np.median(values):.4g} of {listed}", flush=True)


if __name__ == "__main__":
    main()
