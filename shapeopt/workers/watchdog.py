"""A small process that starts a worker and terminates every process that the worker leaves.

Run as a script: `python watchdog.py PROGRAM ARGUMENT...`. The program inherits standard input and
output. Standard error is the *read* end of the parent's liveness pipe, since only those three
handles are inherited in the same way on every platform. The pipe closes when the parent requests
termination or dies. A thread in the worker could not do this: native code may crash, or hold the
global interpreter lock indefinitely.
"""

import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import Any

GRACE_PERIOD_SECONDS = 1.0  # Between SIGTERM and SIGKILL, so that a solver can release its licence.
KILL_TIMEOUT_SECONDS = 10.0
PR_SET_CHILD_SUBREAPER = 36


def register_as_subreaper() -> None:
    """Remain the ancestor of daemonised solvers, on Linux. Elsewhere the process group is used."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def wait_for_exit(worker: subprocess.Popen[bytes]) -> int:
    """Return the worker's exit status, or 128 + N for signal N. Orphans are reaped meanwhile."""
    if sys.platform == "win32":
        return worker.wait()
    while (reaped := os.wait())[0] != worker.pid:
        pass
    status = os.waitstatus_to_exitcode(reaped[1])
    return status if status >= 0 else 128 - status


def list_live_descendants(known_processes: list[Any]) -> list[Any]:
    """Return the live descendants, other members of the process group, and `known_processes`."""
    import psutil

    candidates = [*known_processes, *psutil.Process().children(recursive=True)]
    if sys.platform != "win32":
        for pid in psutil.pids():
            with suppress(OSError, psutil.Error):
                if os.getpgid(pid) == os.getpid() != pid:
                    candidates.append(psutil.Process(pid))
    live_processes = []
    for process in dict.fromkeys(candidates):
        with suppress(psutil.Error):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                live_processes.append(process)
    return live_processes


def terminate_process_tree() -> None:
    """Terminate all descendants, and kill those that outlast the grace period."""
    import psutil

    start_time = time.monotonic()
    processes = list_live_descendants([])
    for process in processes:
        with suppress(psutil.Error):
            process.terminate()
    while processes and (elapsed := time.monotonic() - start_time) < KILL_TIMEOUT_SECONDS:
        for process in processes if elapsed > GRACE_PERIOD_SECONDS else ():
            with suppress(psutil.Error):
                process.kill()
        time.sleep(0.02)
        processes = list_live_descendants(processes)


def main() -> None:
    """Run the worker until it exits or the liveness pipe closes, then exit with its status."""
    liveness_pipe = os.dup(2)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    register_as_subreaper()
    worker = subprocess.Popen(sys.argv[1:], stdin=0, stdout=1, stderr=subprocess.DEVNULL)
    finished = threading.Event()
    statuses = []

    def wait_for_parent() -> None:
        os.read(liveness_pipe, 1)
        finished.set()

    def wait_for_worker() -> None:
        statuses.append(wait_for_exit(worker))
        with suppress(ChildProcessError):
            finished.set()
            while sys.platform != "win32":
                os.wait()

    for target in (wait_for_parent, wait_for_worker):
        threading.Thread(target=target, daemon=True).start()
    finished.wait()
    terminate_process_tree()
    os._exit(statuses[0] if statuses else 1)


if __name__ == "__main__":
    main()
