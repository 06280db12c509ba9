"""Running a plan's solves on a pool: the search, the verification and the fitted design."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from threadpoolctl import threadpool_limits

from shapeopt.evaluators.fingerprint import compute_fingerprint_parts
from shapeopt.protocols import Evaluator, ProgressCallback
from shapeopt.study.evaluation_cache import EvaluationCache
from shapeopt.study.journal import Journal
from shapeopt.study.loop import Loop
from shapeopt.study.plan import Plan
from shapeopt.study.records import Design
from shapeopt.workers.pool import Pool, open_pool

ATTEMPTS_DIRECTORY = "attempts"


@dataclass(frozen=True)
class ExecutionConfig:
    """Where solves run. None of this changes a run's history, unless a solve times out.

    Attributes:
        workers: Number of parallel solves. The default is the number of cores.
        timeout: Wall time for one solve, in seconds.
        scheduler: The address of a Dask scheduler.
    """

    workers: int | None = None
    timeout: float | None = None
    scheduler: str | None = None

    @contextmanager
    def open_pool(self, evaluator: Evaluator, run_directory: Path) -> Iterator[Pool]:
        """Yield a pool whose attempts run under `run_directory`."""
        with open_pool(
            evaluator,
            directory=run_directory / ATTEMPTS_DIRECTORY,
            workers=self.workers,
            timeout=self.timeout,
            scheduler=self.scheduler,
        ) as pool:
            yield pool


@contextmanager
def open_cache(
    plan: Plan, journal: Journal, run_directory: Path, execution: ExecutionConfig
) -> Iterator[EvaluationCache]:
    """Yield a cache on a pool of the plan's evaluator. Completed solves are stored on any exit."""
    with execution.open_pool(plan.problem.evaluator, run_directory) as pool:
        cache = EvaluationCache(journal, pool, plan.problem.objective_spec.metrics)
        try:
            yield cache
        finally:
            cache.flush_completed()


def run_search(
    plan: Plan, journal: Journal, cache: EvaluationCache, report_progress: ProgressCallback
) -> None:
    """Run a plan to the end of its budget, from the state in its journal.

    Raises:
        RunError: If the evaluator seems broken.
    """
    # One thread: the workers have the cores, and sums must not depend on the number of threads.
    with threadpool_limits(1):
        Loop(plan, journal, cache, report_progress).run_to_completion()


def run_verification(
    evaluators: Mapping[str, tuple[Evaluator, str]],
    designs: Sequence[Design],
    journal: Journal,
    run_directory: Path,
    execution: ExecutionConfig,
) -> None:
    """Solve designs with further evaluators, and store the results under `<name>:<fidelity>`.

    Stored successes are reused unless the verification evaluator has changed.

    Args:
        evaluators: An evaluator and its fidelity, by name.
        designs: The designs to solve.
        journal: The run's journal.
        run_directory: The run's directory.
        execution: Where the solves run.
    """
    keys = {name: f"{name}:{fidelity}" for name, (_, fidelity) in evaluators.items()}
    journal.set_metadata("verified", list(keys.values()))
    for name, (evaluator, fidelity) in evaluators.items():
        fingerprint = compute_fingerprint_parts(evaluator)
        if journal.get_metadata(f"fingerprint of {keys[name]}") != fingerprint:
            journal.remove_results(keys[name])
            journal.set_metadata(f"fingerprint of {keys[name]}", fingerprint)
        journal.remove_failures((design.digest, keys[name]) for design in designs)
        with execution.open_pool(evaluator, run_directory) as pool:
            cache = EvaluationCache(journal, pool, prefix=f"{name}:")
            try:
                for design in designs:
                    cache.submit_design(design, fidelity)
                for design in designs:
                    cache.wait_for_result(design, fidelity)
            finally:
                cache.flush_completed()
