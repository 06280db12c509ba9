"""Runs one job to completion: a directory per attempt, a retry after a crash, back-off if busy."""

import logging
import shutil
import time
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from pathlib import Path

from shapeopt.protocols import Result
from shapeopt.workers.attempts import (
    FAILURE_NAME,
    check_disk_space,
    create_attempt_directory,
    read_log_tail,
)
from shapeopt.workers.job import LOG_NAME, Job, TryLater
from shapeopt.workers.worker import POLL_SECONDS, Worker

INITIAL_BACKOFF_SECONDS = 0.25
LOGGED_BACKOFF_SECONDS = 4.0
MAX_BACKOFF_SECONDS = 60.0

log = logging.getLogger("shapeopt")


@dataclass(frozen=True)
class JobOutcome:
    """A job's Result and its retained attempt directories, with that of the Result last."""

    result: Result
    directories: tuple[Path, ...] = ()

    def to_result(self) -> Result:
        """Return the Result, with the log's tail and the directory appended if it was retained."""
        if not self.directories:
            return self.result
        tail = read_log_tail(self.directories[-1] / LOG_NAME)
        lines = (
            self.result.message,
            tail and f"The solver's log ends:\n{tail}",
            f"Its files are in {self.directories[-1]}",
        )
        return replace(self.result, message="\n".join(filter(None, lines)))


def _require_metrics(result: Result, names: tuple[str, ...]) -> Result:
    """Return `result`, or a crash if it succeeded without one of the metrics `names`."""
    missing = [name for name in names if name not in result.metrics]
    if not result.ok or not missing:
        return result
    reported = ", ".join(result.metrics) or "none"
    message = f"the evaluator gave no metric {missing[0]!r}; its metrics are: {reported}"
    return replace(result, status="crashed", message=message)


class Runner:
    """Runs jobs sequentially on one worker process, for both the local and the Dask pool.

    Args:
        serialised_evaluators: The evaluators, from `serialise_evaluators`.
        timeout: Wall-clock limit of one attempt in seconds, or None.
        environment: Environment variables of the user's programs. Default: this process's.
    """

    def __init__(
        self,
        serialised_evaluators: bytes,
        timeout: float | None,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self._worker = Worker(serialised_evaluators, environment)
        self._timeout = timeout

    def run_job(self, job: Job, parent: Path, is_cancelled: Callable[[], bool]) -> JobOutcome:
        """Run `job` in new subdirectories of `parent`, and retry once after a crash.

        Raises:
            CancelledError: Soon after `is_cancelled()` becomes true.
            OSError, RunError, InputError: For a failure that the design did not cause.
        """
        first = self._run_with_backoff(job, parent, is_cancelled)
        if first.result.status != "crashed":
            return first
        retry = self._run_with_backoff(job, parent, is_cancelled)
        directories = (*first.directories, *retry.directories) if retry.directories else ()
        return JobOutcome(retry.result, directories)

    def close(self) -> None:
        """Stop the worker process."""
        self._worker.close()

    def _run_with_backoff(
        self, job: Job, parent: Path, is_cancelled: Callable[[], bool]
    ) -> JobOutcome:
        delay = INITIAL_BACKOFF_SECONDS
        while not is_cancelled():
            try:
                return self._run_attempt(job, parent, is_cancelled)
            except TryLater as reason:
                if LOGGED_BACKOFF_SECONDS <= delay < MAX_BACKOFF_SECONDS:
                    log.warning("%s: solver busy (%s), retrying in %g s", job.name, reason, delay)
            deadline = time.monotonic() + delay
            while not is_cancelled() and time.monotonic() < deadline:
                time.sleep(POLL_SECONDS)
            delay = min(2 * delay, MAX_BACKOFF_SECONDS)
        raise CancelledError

    def _run_attempt(self, job: Job, parent: Path, is_cancelled: Callable[[], bool]) -> JobOutcome:
        directory = create_attempt_directory(parent, job.name)
        is_retained = False
        try:
            result = self._worker.evaluate(job, directory, self._timeout, is_cancelled)
            result = _require_metrics(result, job.required_metrics)
            if result.status in ("crashed", "timeout"):
                # The next attempt must inherit neither corrupted state nor child processes.
                self._worker.terminate_processes()
            if not result.ok:
                check_disk_space(directory, result.message)
                directory.mkdir(exist_ok=True)
                summary = f"{result.status}: {result.message}\n"
                (directory / FAILURE_NAME).write_text(summary, encoding="utf-8")
            is_retained = job.keep_directory or not result.ok
        finally:
            if not is_retained:
                shutil.rmtree(directory, ignore_errors=True)
        return JobOutcome(result, (directory,) if is_retained else ())
