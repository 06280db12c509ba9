"""Solving each shape once per fidelity: a result comes from the journal, or else from the pool."""

import queue
import time
from collections.abc import Sequence
from concurrent import futures
from concurrent.futures import Future

from shapeopt.geometry.shape import Shape
from shapeopt.protocols import Result
from shapeopt.study.journal import Journal
from shapeopt.study.records import Design
from shapeopt.workers.job import Job
from shapeopt.workers.pool import Pool

COMMIT_INTERVAL_SECONDS = 0.1  # Results that arrive closer together share one commit.
POLL_INTERVAL_SECONDS = 0.5  # On Windows, Ctrl-C does not interrupt a wait without a timeout.


class EvaluationCache:
    """Submits solves, and journals their results in the order of completion.

    Args:
        journal: Holds the results.
        pool: Runs the solves, or None if the caller adds every result to the journal before it is
            waited for, as in an ask/tell session.
        required_metrics: Metrics without which a successful result counts as a crash.
        prefix: Results are stored under this prefix plus the fidelity.
    """

    def __init__(
        self,
        journal: Journal,
        pool: Pool | None,
        required_metrics: Sequence[str] = (),
        prefix: str = "",
    ) -> None:
        self._journal, self._pool, self._prefix = journal, pool, prefix
        self._required_metrics = tuple(name for name in required_metrics if name != "area")
        self._running: dict[Future[Result], tuple[str, str]] = {}
        self._running_keys: set[tuple[str, str]] = set()
        self._completed: queue.SimpleQueue[Future[Result]] = queue.SimpleQueue()
        self._last_commit_time = 0.0
        self._has_uncommitted = False

    def submit_design(self, design: Design, fidelity: str, shape: Shape | None = None) -> None:
        """Start a solve, unless the design is invalid or its result is stored or on its way.

        Args:
            design: The design.
            fidelity: The evaluator's fidelity.
            shape: The design's shape, which is otherwise read from the journal.
        """
        key = (design.digest, self._prefix + fidelity)
        if self._pool is None or design.geometry_violation or key in self._running_keys:
            return
        if self._journal.get_result(*key) is None:
            shape = shape or self._journal.get_shape(design.digest)
            job = Job(
                f"{design.id:06d}-{fidelity}",
                shape,
                fidelity,
                required_metrics=self._required_metrics,
            )
            future = self._pool.submit(job)
            self._running[future] = key
            self._running_keys.add(key)
            future.add_done_callback(self._completed.put)

    def wait_for_result(self, design: Design, fidelity: str) -> Result:
        """Return a design's result, without its arrays, solving it if needed."""
        if design.geometry_violation:
            return Result("invalid", message=design.reason)
        key = (design.digest, self._prefix + fidelity)
        while key in self._running_keys or (result := self._journal.get_result(*key)) is None:
            if self._pool is None:
                raise LookupError(f"design {design.id} has no result at fidelity {fidelity!r}")
            self.submit_design(design, fidelity)  # A failure that it shared may have been removed.
            self.collect_results(
                COMMIT_INTERVAL_SECONDS if self._has_uncommitted else POLL_INTERVAL_SECONDS
            )
        return result

    def solve_again(self, digest: str, fidelity: str) -> Result | None:
        """Solve a stored shape without journalling the result. Without a pool, return None."""
        if self._pool is None:
            return None
        shape = self._journal.get_shape(digest)
        future = self._pool.submit(
            Job("recheck", shape, fidelity, required_metrics=self._required_metrics)
        )
        while not futures.wait([future], POLL_INTERVAL_SECONDS).done:
            self.collect_results()
        return future.result()

    def collect_results(self, timeout: float = 0.0) -> None:
        """Journal the completed solves, waiting up to `timeout` seconds for the first."""
        try:
            while True:
                future = self._completed.get(timeout=timeout)
                key = self._running.pop(future)
                self._running_keys.remove(key)
                self._journal.add_result(*key, future.result())
                self._has_uncommitted, timeout = True, 0.0
        except queue.Empty:
            is_due = time.monotonic() - self._last_commit_time >= COMMIT_INTERVAL_SECONDS
            if self._has_uncommitted and is_due:
                self._journal.commit()
                self._last_commit_time, self._has_uncommitted = time.monotonic(), False

    def flush_completed(self) -> None:
        """Journal the successes that have completed, and commit. It is called on every exit."""
        for future, key in self._running.items():
            if future.done() and not future.cancelled() and not future.exception():
                result = future.result()
                if result.ok:
                    self._journal.add_result(*key, result)
        self._journal.commit()
