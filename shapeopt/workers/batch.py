"""Runs a list of solves in parallel, outside any study."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from shapeopt.geometry.shape import Shape
from shapeopt.protocols import Evaluator, ProgressCallback, Result
from shapeopt.workers.job import Job
from shapeopt.workers.pool import check_pool_options, count_usable_cores, open_temporary_pool
from shapeopt.workers.serialisation import serialise_evaluators


@dataclass(frozen=True)
class Solve:
    """One call `evaluator.evaluate(shape, fidelity)`.

    Attributes:
        evaluator: The evaluator.
        shape: The design.
        fidelity: The name of a fidelity level, or any other value that the evaluator accepts.
    """

    evaluator: Evaluator
    shape: Shape
    fidelity: Any


def run_solves(
    solves: list[Solve],
    in_threads: bool,
    workers: int | None,
    timeout: float | None,
    progress: ProgressCallback | None,
) -> list[Result]:
    """Run all `solves` concurrently, whatever their evaluators.

    Args:
        solves: The solves.
        in_threads: Whether to use threads, which start faster than processes but have no timeout
            and no attempt directory. It suits evaluators that release the interpreter lock.
        workers: Maximum number of concurrent solves. Default: the number of physical cores.
        timeout: Wall-clock limit of one solve in a process, in seconds.
        progress: Called after each solve.

    Returns:
        The Result of each solve, in order.

    Raises:
        InputError: If `workers` or `timeout` is out of range.
    """
    check_pool_options(workers, timeout)
    if not solves or (in_threads and len(solves) == 1):
        return list(map(_run_solve, solves))
    if in_threads:
        threads = ThreadPoolExecutor(workers or count_usable_cores())
        try:
            return _collect_results(threads.map(_run_solve, solves), len(solves), progress)
        finally:
            threads.shutdown(cancel_futures=True)
    evaluators, indices = _group_evaluators(solves)
    with open_temporary_pool(evaluators, workers=workers, timeout=timeout) as pool:
        futures = [
            pool.submit(Job(f"solve{number}", solve.shape, solve.fidelity, evaluator_index=index))
            for number, (solve, index) in enumerate(zip(solves, indices, strict=True), 1)
        ]
        return _collect_results((future.result() for future in futures), len(solves), progress)


def _run_solve(solve: Solve) -> Result:
    return solve.evaluator.evaluate(solve.shape, solve.fidelity)


def _group_evaluators(solves: list[Solve]) -> tuple[list[Evaluator], list[int]]:
    """Return the distinct evaluators, and the index of each solve's evaluator among them."""
    evaluators: list[Evaluator] = []
    index_by_id: dict[int, int] = {}
    index_by_content: dict[bytes, int] = {}
    for solve in solves:
        if id(solve.evaluator) not in index_by_id:
            content = serialise_evaluators([solve.evaluator])
            if content not in index_by_content:
                index_by_content[content] = len(evaluators)
                evaluators.append(solve.evaluator)
            index_by_id[id(solve.evaluator)] = index_by_content[content]
    return evaluators, [index_by_id[id(solve.evaluator)] for solve in solves]


def _collect_results(
    results: Iterable[Result], solve_count: int, progress: ProgressCallback | None
) -> list[Result]:
    collected = []
    for number, result in enumerate(results, 1):
        collected.append(result)
        if progress:
            progress(number / solve_count, f"{number} of {solve_count} solves")
    return collected
