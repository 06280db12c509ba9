"""The pool on a Dask cluster. It needs no shared file system."""

import collections
import io
import itertools
import logging
import re
import threading
import time
import uuid
import warnings
import zipfile
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from shapeopt.errors import InputError, RunError
from shapeopt.protocols import Result
from shapeopt.workers.attempts import create_attempt_directory
from shapeopt.workers.job import Job
from shapeopt.workers.runner import JobOutcome
from shapeopt.workers.serve import describe_exception

try:
    import dask
    import distributed

    from shapeopt.workers.cluster_task import run_remote_job
except ImportError as import_error:
    raise InputError('`scheduler` needs Dask: pip install "shapeopt[cluster]"') from import_error

CONNECT_TIMEOUT_SECONDS = 10
THREAD_COUNT_INTERVAL_SECONDS = 1.0
ENCRYPTED_ADDRESS = re.compile(r"(tls|wss)://")
LOOPBACK_ADDRESS = re.compile(r"inproc://.*|(\w+://)?(localhost|127(\.\d+){3}|\[::1\])(:\d+)?/?")

log = logging.getLogger("shapeopt")


def is_exposed_address(address: str) -> bool:
    """Return whether a scheduler address is unauthenticated and reachable from other machines."""
    return not (ENCRYPTED_ADDRESS.match(address) or LOOPBACK_ADDRESS.fullmatch(address))


def _connect_client(address: str) -> Any:
    """Return a Dask client, with the TLS credentials of Dask's own configuration."""
    is_encrypted = bool(ENCRYPTED_ADDRESS.match(address))
    if is_encrypted and not dask.config.get("distributed.comm.tls.ca-file"):
        raise InputError(
            f"`scheduler` {address!r} needs certificates: set distributed.comm.tls in Dask's "
            "configuration, or DASK_CONFIG to a file that does"
        )
    try:
        client = distributed.Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (ValueError, TypeError) as error:
        raise InputError(
            f"`scheduler` {address!r} is not an address such as tls://host:8786 ({error})"
        ) from error
    except (OSError, RuntimeError) as error:
        cause = describe_exception(error.__cause__ or error)
        raise RunError(f"cannot connect to a Dask scheduler at {address}: {cause}") from error
    if is_exposed_address(address):
        log.warning(
            "the scheduler at %s does not use TLS, so it runs code for anyone who can reach it",
            address,
        )
    return client


class ClusterPool:
    """Submits only a few jobs to Dask at a time, which preserves their order and `max_jobs`.

    Args:
        serialised_evaluators: The evaluators, from `serialise_evaluators`.
        address: Address of the scheduler.
        directory: Local parent directory for the files of failed attempts.
        max_jobs: Maximum number of concurrent jobs, such as the number of licences, or None.
        timeout: Wall-clock limit of one attempt in seconds, or None.
    """

    def __init__(
        self,
        serialised_evaluators: bytes,
        *,
        address: str,
        directory: Path,
        max_jobs: int | None,
        timeout: float | None,
    ) -> None:
        self._client = _connect_client(address)
        # Each job carries the evaluator and its template, since any Dask worker may be new.
        warnings.filterwarnings("ignore", "Sending large graph", module="distributed")
        self._task = partial(
            run_remote_job,
            pool_name=f"shapeopt-{uuid.uuid4().hex}",
            serialised_evaluators=serialised_evaluators,
            timeout=timeout,
        )
        self._address, self._directory, self._max_jobs = address, directory, max_jobs
        self._sequence_numbers = itertools.count()
        self._condition = threading.Condition()
        self._queued: collections.deque[tuple[Job, Future[Result]]] = collections.deque()
        self._running: dict[Future[Result], Any] = {}
        self._shutdown_reason: BaseException | None = None
        self._thread_count = self._count_threads()
        if not self._thread_count:
            log.warning("waiting for workers to join the scheduler at %s", address)
        self._dispatcher = threading.Thread(target=self._dispatch_jobs, daemon=True)
        self._dispatcher.start()

    @property
    def workers(self) -> int:
        """Number of concurrent jobs."""
        return max(1, min(self._thread_count, self._max_jobs or self._thread_count))

    def submit(self, job: Job) -> Future[Result]:
        """Queue a job; see `Pool.submit`."""
        future: Future[Result] = Future()
        with self._condition:
            if self._shutdown_reason:
                future.set_exception(self._shutdown_reason)
            else:
                self._queued.append((job, future))
                self._condition.notify()
        return future

    def close(self) -> None:
        """Cancel the unfinished jobs, and disconnect from the scheduler."""
        self._cancel_jobs(CancelledError())
        # A client that has lost its scheduler logs a traceback as it closes.
        dask_log = logging.getLogger("distributed.client")
        was_disabled, dask_log.disabled = dask_log.disabled, True
        try:
            self._client.close(timeout=CONNECT_TIMEOUT_SECONDS)
        finally:
            dask_log.disabled = was_disabled
        self._dispatcher.join(CONNECT_TIMEOUT_SECONDS)

    def _get_window_size(self) -> int:
        """Return two jobs per thread, so that none waits for a round trip, up to `max_jobs`."""
        return min(2 * self.workers, self._max_jobs or 2 * self.workers)

    def _count_threads(self) -> int:
        if self._client.scheduler is None:
            raise ConnectionError("the connection to the scheduler was lost")
        thread_counts = self._client.sync(self._client.scheduler.ncores, callback_timeout=60)
        return int(sum(thread_counts.values()))

    def _cancel_jobs(self, reason: BaseException) -> None:
        """Fail every running, queued and future job with `reason`."""
        with self._condition:
            self._shutdown_reason = self._shutdown_reason or reason
            running, queued = list(self._running), [future for _, future in self._queued]
            self._running.clear()
            self._queued.clear()
            self._condition.notify()
        for future in running + [f for f in queued if f.set_running_or_notify_cancel()]:
            future.set_exception(reason)

    def _wrap_error(self, error: BaseException) -> BaseException:
        if isinstance(error, InputError | RunError):
            return error
        return RunError(f"the Dask cluster at {self._address} failed: {describe_exception(error)}")

    def _dispatch_jobs(self) -> None:
        count_time = time.monotonic()
        try:
            while not self._shutdown_reason:
                if time.monotonic() - count_time > THREAD_COUNT_INTERVAL_SECONDS:
                    self._thread_count, count_time = self._count_threads(), time.monotonic()
                with self._condition:
                    if self._queued and len(self._running) < self._get_window_size():
                        self._start_job(*self._queued.popleft())
                    elif not self._shutdown_reason:
                        self._condition.wait(THREAD_COUNT_INTERVAL_SECONDS)
        except Exception as error:
            self._cancel_jobs(self._wrap_error(error))

    def _start_job(self, job: Job, future: Future[Result]) -> None:
        if future.set_running_or_notify_cancel():
            key = f"shapeopt-{uuid.uuid4().hex}"
            # A partial, so that Dask does not traverse the shape in search of futures.
            task = partial(self._task, key=key, job=job)
            self._running[future] = None  # `_cancel_jobs` must see it if the submission raises.
            self._running[future] = remote = self._client.submit(
                task, key=key, priority=-next(self._sequence_numbers)
            )
            remote.add_done_callback(partial(self._receive_result, job, future))

    def _receive_result(self, job: Job, future: Future[Result], remote: Any) -> None:
        with self._condition:
            if self._running.pop(future, None) is None:
                return
            self._condition.notify()
        try:
            result, archives = remote.result()
        except BaseException as error:
            future.set_exception(self._wrap_error(error))
            return
        finally:
            with suppress(Exception):
                remote.release()
        try:
            directories = [create_attempt_directory(self._directory, job.name) for _ in archives]
            for directory, archive in zip(directories, archives, strict=True):
                zipfile.ZipFile(io.BytesIO(archive)).extractall(directory)
            future.set_result(JobOutcome(result, tuple(directories)).to_result())
        except Exception as error:
            future.set_exception(error)
