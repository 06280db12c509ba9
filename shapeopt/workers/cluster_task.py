"""The task that runs on a Dask worker. Each Dask thread drives one `Runner`."""

import collections
import io
import os
import tempfile
import threading
import zipfile
from concurrent.futures import CancelledError
from contextlib import suppress
from pathlib import Path

import distributed
import psutil

from shapeopt.errors import RunError
from shapeopt.protocols import Result
from shapeopt.workers.job import LOG_NAME, Job
from shapeopt.workers.runner import Runner
from shapeopt.workers.worker import THREAD_LIMIT_VARIABLES

IDLE_TIMEOUT_SECONDS = 5.0  # An unused runner then closes, since its client may have been killed.
MAX_ARCHIVE_BYTES = 20 << 20
MAX_ARCHIVED_LOG_BYTES = 5 << 20

# For each pool name, the idle runners and the timers that will close them.
_idle_runners: dict[str, dict[Runner, threading.Timer]] = collections.defaultdict(dict)
_idle_runners_lock = threading.Lock()


def run_remote_job(
    *, pool_name: str, key: str, serialised_evaluators: bytes, timeout: float | None, job: Job
) -> tuple[Result, list[bytes]]:
    """Run `job` as the Dask task `key`.

    Returns:
        The Result, and a zip archive of each retained attempt directory.

    Raises:
        RunError: If the Dask worker's file system fails.
    """
    dask_worker = distributed.get_worker()

    def is_cancelled() -> bool:
        # Dask cannot stop a running task, but marks it once no client waits for it.
        task = dask_worker.state.tasks.get(key)
        is_closing = dask_worker.status.name in ("closing", "closed")
        return task is None or task.state == "cancelled" or is_closing

    runner = _acquire_idle_runner(pool_name) or Runner(
        serialised_evaluators, timeout, _get_launch_environment(bool(dask_worker.nanny))
    )
    try:
        with tempfile.TemporaryDirectory(
            dir=dask_worker.local_directory, ignore_cleanup_errors=True
        ) as parent:
            outcome = runner.run_job(job, Path(parent), is_cancelled)
            return outcome.result, list(map(_create_archive, outcome.directories))
    except CancelledError:
        raise distributed.Reschedule from None  # It runs elsewhere if a client still waits.
    except OSError as error:
        cause = f"{error.filename}: {os.strerror(error.errno or 0)}"
        raise RunError(f"the Dask worker at {dask_worker.address}: {cause}") from error
    finally:
        _release_runner(pool_name, runner)


def _get_launch_environment(has_nanny: bool) -> dict[str, str]:
    """Return this process's environment, without the thread limits that Dask's nanny added.

    The nanny sets OMP_NUM_THREADS and related variables to 1 unless the user has set them. It is
    this process's parent, and its initial environment shows which the user set.
    """
    environment = dict(os.environ)
    if has_nanny:
        user_variables = {}
        with suppress(psutil.Error):
            user_variables = psutil.Process(os.getppid()).environ()
        for name in THREAD_LIMIT_VARIABLES:
            if environment.get(name) == "1" and name not in user_variables:
                del environment[name]
    return environment


def _acquire_idle_runner(pool_name: str) -> Runner | None:
    with _idle_runners_lock:
        if not _idle_runners[pool_name]:
            return None
        runner, timer = _idle_runners[pool_name].popitem()
    timer.cancel()
    return runner


def _release_runner(pool_name: str, runner: Runner) -> None:
    timer = threading.Timer(IDLE_TIMEOUT_SECONDS, _close_if_idle, (pool_name, runner))
    timer.daemon = True
    with _idle_runners_lock:
        _idle_runners[pool_name][runner] = timer
    timer.start()


def _close_if_idle(pool_name: str, runner: Runner) -> None:
    with _idle_runners_lock:
        is_idle = _idle_runners[pool_name].pop(runner, None) is not None
    if is_idle:
        runner.close()


def _create_archive(directory: Path) -> bytes:
    """Return a zip archive of the log's tail and of as many files as fit, smallest first."""
    buffer, remaining_bytes = io.BytesIO(), MAX_ARCHIVE_BYTES
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        if (log_path := directory / LOG_NAME).is_file():
            with log_path.open("rb") as file:
                file.seek(max(0, log_path.stat().st_size - MAX_ARCHIVED_LOG_BYTES))
                archive.writestr(LOG_NAME, file.read())
            remaining_bytes -= MAX_ARCHIVED_LOG_BYTES
        paths = [path for path in directory.rglob("*") if path.is_file() and path != log_path]
        for path in sorted(paths, key=lambda path: path.stat().st_size):
            if (remaining_bytes := remaining_bytes - path.stat().st_size) >= 0:
                name = str(path.relative_to(directory)).encode(errors="replace").decode()
                archive.write(path, name)
    return buffer.getvalue()
