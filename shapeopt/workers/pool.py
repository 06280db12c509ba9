"""The pool protocol, the local pool, and the choice between it and a cluster."""

import math
import queue
import tempfile
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Protocol

from shapeopt.errors import InputError
from shapeopt.protocols import Evaluator, Result
from shapeopt.workers.job import Job
from shapeopt.workers.runner import Runner
from shapeopt.workers.serialisation import serialise_evaluators

MAX_WORKERS = 4096


class Pool(Protocol):
    """Evaluates designs asynchronously."""

    @property
    def workers(self) -> int:
        """Number of concurrent jobs. On a cluster it changes as workers join and leave."""

    def submit(self, job: Job) -> Future[Result]:
        """Queue a job. Jobs start in submission order.

        A failure of the design or the solver is a failed Result. The future raises OSError,
        RunError or InputError only for a failure that is independent of the design, such as a
        full disk.
        """


class LocalPool:
    """A pool on this machine, with one thread that waits on the pipe of each worker process."""

    def __init__(
        self, serialised_evaluators: bytes, *, directory: Path, workers: int, timeout: float | None
    ) -> None:
        self.workers = workers
        self._directory = directory
        self._closed = threading.Event()
        self._threads = ThreadPoolExecutor(workers, "shapeopt-worker")
        self._runners = [Runner(serialised_evaluators, timeout) for _ in range(workers)]
        # Last in, first out: a process is started only when the running ones are all busy.
        self._idle_runners: queue.LifoQueue[Runner] = queue.LifoQueue()
        for runner in self._runners:
            self._idle_runners.put(runner)

    def submit(self, job: Job) -> Future[Result]:
        """Queue a job; see `Pool.submit`."""
        return self._threads.submit(self._run_job, job)

    def close(self) -> None:
        """Cancel the unfinished jobs, and stop all worker processes."""
        self._closed.set()
        self._threads.shutdown(cancel_futures=True)
        with ThreadPoolExecutor(self.workers) as threads:
            list(threads.map(Runner.close, self._runners))

    def _run_job(self, job: Job) -> Result:
        runner = self._idle_runners.get()
        try:
            return runner.run_job(job, self._directory, self._closed.is_set).to_result()
        finally:
            self._idle_runners.put(runner)


def count_usable_cores() -> int:
    """Return the number of physical cores that this process may use."""
    import psutil

    process = psutil.Process()
    affinity_count = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else math.inf
    return int(min(affinity_count, psutil.cpu_count(logical=False) or psutil.cpu_count() or 1))


def check_pool_options(workers: int | None, timeout: float | None) -> None:
    """Raise InputError if `workers` or `timeout` is out of range."""
    if workers is not None and not 1 <= workers <= MAX_WORKERS:
        raise InputError(f"`workers` must be between 1 and {MAX_WORKERS}, not {workers}")
    if timeout is not None and not timeout > 0:
        raise InputError(f"`timeout` must be a positive number of seconds, not {timeout}")


@contextmanager
def open_pool(
    evaluator: Evaluator | list[Evaluator],
    *,
    directory: Path,
    workers: int | None = None,
    timeout: float | None = None,
    scheduler: str | None = None,
) -> Iterator[Pool]:
    """Open a pool. Leaving the block cancels unfinished jobs and terminates their solvers.

    Args:
        evaluator: The evaluator, or a list from which `Job.evaluator_index` selects.
        directory: Parent of the attempt directories. Those of failed attempts remain.
        workers: Maximum number of concurrent jobs. Default: this machine's physical cores, or all
            threads of the cluster.
        timeout: Wall-clock limit of one attempt, in seconds.
        scheduler: Address of a Dask scheduler. Default: run on this machine.

    Raises:
        InputError: If an argument is invalid, or the evaluator cannot be pickled.
        RunError: If the scheduler is unreachable.
    """
    check_pool_options(workers, timeout)
    evaluators: Sequence[Evaluator] = evaluator if isinstance(evaluator, list) else [evaluator]
    serialised, directory = serialise_evaluators(evaluators), Path(directory).absolute()
    if scheduler is None:
        workers = workers or count_usable_cores()
        local = LocalPool(serialised, directory=directory, workers=workers, timeout=timeout)
        with closing(local):
            yield local
    else:
        from shapeopt.workers.cluster import ClusterPool

        cluster = ClusterPool(
            serialised, address=scheduler, directory=directory, max_jobs=workers, timeout=timeout
        )
        with closing(cluster):
            yield cluster


@contextmanager
def open_temporary_pool(
    evaluator: Evaluator | list[Evaluator], *, workers: int | None, timeout: float | None = None
) -> Iterator[Pool]:
    """Open a local pool in a temporary directory, which remains only if an attempt fails."""
    directory = Path(tempfile.mkdtemp(prefix="shapeopt-"))
    try:
        with open_pool(evaluator, directory=directory, workers=workers, timeout=timeout) as pool:
            yield pool
    finally:
        with suppress(OSError):
            directory.rmdir()


def evaluate_in_subprocess(evaluator: Evaluator, job: Job) -> Result:
    """Run one job in a new worker process, and return its Result."""
    with open_temporary_pool(evaluator, workers=1) as pool:
        return pool.submit(job).result()
