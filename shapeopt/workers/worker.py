"""The parent's handle on one worker process: start it, send requests, terminate its tree."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError
from contextlib import suppress
from pathlib import Path

from shapeopt.errors import RunError
from shapeopt.protocols import Result
from shapeopt.workers.job import Job
from shapeopt.workers.serve import send_message

POLL_SECONDS = 0.05
EXIT_TIMEOUT_SECONDS = 2.0  # Lets an idle worker run its exit handlers.
THREAD_LIMIT_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
)
# multiprocessing is not used, because it would run the user's script again in each worker.
WORKER_ARGUMENTS = (
    *("-u", "-X", "faulthandler", "-c"),
    "from shapeopt.workers.serve import serve_requests; serve_requests()",
)


def describe_exit(status: int) -> str:
    """Return a predicate that describes an exit status. A negative status is a signal number."""
    with suppress(ValueError):
        return f"was terminated by {signal.Signals(-status).name}"
    return f"exited with status {status}"


class Worker:
    """A process that holds the evaluators. It starts on first use, and again after termination.

    Args:
        serialised_evaluators: The evaluators, from `serialise_evaluators`.
        environment: Environment variables of the user's programs. Default: this process's.
    """

    def __init__(self, serialised_evaluators: bytes, environment: Mapping[str, str] | None) -> None:
        self._serialised_evaluators = serialised_evaluators
        self._environment = os.environ if environment is None else environment
        self._watchdog: subprocess.Popen[bytes] | None = None
        self._liveness_pipe = -1
        self._termination_lock = threading.Lock()

    def evaluate(
        self, job: Job, directory: Path, timeout: float | None, is_cancelled: Callable[[], bool]
    ) -> Result:
        """Run one attempt in `directory`, for at most `timeout` seconds.

        Raises:
            CancelledError: Soon after `is_cancelled()` becomes true.
            RunError: If the worker cannot load the evaluators.
        """
        if self._watchdog is None or self._watchdog.poll() is not None:
            self.terminate_processes()
            self._start_processes()
            # Loading the evaluators does not count towards the timeout.
            setup = (self._serialised_evaluators, dict(self._environment))
            if (failure := self._send_request(setup, None, is_cancelled)) is not None:
                raise RunError(f"cannot start a worker: {failure.message}")
        result = self._send_request((job, directory), timeout, is_cancelled)
        assert result is not None
        return result

    def close(self) -> None:
        """Let an idle worker exit normally, then terminate any remaining processes."""
        if self._watchdog is not None and self._watchdog.stdin is not None:
            with suppress(OSError, subprocess.TimeoutExpired):
                self._watchdog.stdin.close()
                self._watchdog.wait(EXIT_TIMEOUT_SECONDS)
        self.terminate_processes()

    def terminate_processes(self) -> None:
        """Terminate the worker's whole process tree, and wait until it has exited."""
        if self._watchdog is not None:
            self._close_liveness_pipe()
            for pipe in (self._watchdog.stdin, self._watchdog.stdout):
                assert pipe is not None
                with suppress(OSError):
                    pipe.close()
            self._watchdog = None

    def _start_processes(self) -> None:
        python = (sys.executable, "-P")
        environment = {
            **self._environment,
            **dict.fromkeys(THREAD_LIMIT_VARIABLES, "1"),
            "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path),
        }
        read_end, self._liveness_pipe = os.pipe()
        try:
            # A separate process group, so that Ctrl-C is not recorded as a solver crash.
            self._watchdog = subprocess.Popen(
                [*python, str(Path(__file__).with_name("watchdog.py")), *python, *WORKER_ARGUMENTS],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=read_end,
                env=environment,
                process_group=0,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        finally:
            os.close(read_end)

    def _close_liveness_pipe(self) -> int:
        """Make the watchdog terminate the process tree, and return the worker's exit status."""
        assert self._watchdog is not None
        with self._termination_lock:
            if self._liveness_pipe >= 0:
                os.close(self._liveness_pipe)
                self._liveness_pipe = -1
                is_watchdog_killed = self._watchdog.wait() < 0
                if is_watchdog_killed and sys.platform != "win32":
                    with suppress(OSError):
                        os.killpg(self._watchdog.pid, signal.SIGKILL)
        status = self._watchdog.returncode
        return 128 - status if 128 < status < 192 else status

    def _send_request(
        self, request: object, timeout: float | None, is_cancelled: Callable[[], bool]
    ) -> Result | None:
        watchdog = self._watchdog
        assert watchdog is not None and watchdog.stdin is not None and watchdog.stdout is not None
        start_time = time.monotonic()
        replied, timed_out = threading.Event(), threading.Event()

        def enforce_timeout() -> None:
            while not replied.wait(POLL_SECONDS):
                if timeout is not None and time.monotonic() - start_time > timeout:
                    timed_out.set()
                if timed_out.is_set() or is_cancelled() or watchdog.poll() is not None:
                    self._close_liveness_pipe()
                    return

        monitor = threading.Thread(target=enforce_timeout, daemon=True)
        monitor.start()
        try:
            send_message(watchdog.stdin, request)
            reply: Result | Exception | None = pickle.load(watchdog.stdout)
        except EOFError, OSError, pickle.UnpicklingError:
            with suppress(subprocess.TimeoutExpired):
                watchdog.wait(EXIT_TIMEOUT_SECONDS)
            status = self._close_liveness_pipe()
            reply = Result("crashed", message=f"the worker {describe_exit(status)}")
        finally:
            replied.set()
            monitor.join()
        # A reply that arrives during termination may have been caused by it.
        if self._liveness_pipe < 0 and is_cancelled():
            raise CancelledError
        if timed_out.is_set():
            return Result("timeout", message=f"no result within the timeout of {timeout:g} s")
        if isinstance(reply, Exception):
            raise reply
        return reply
