"""The local pool, with solvers that crash, hang, return NaN and wait for licences."""

import ctypes
import errno
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import CancelledError
from pathlib import Path

import psutil
import pytest
import shapely

from shapeopt.errors import InputError, RunError
from shapeopt.geometry.shape import Shape
from shapeopt.protocols import Result, ResultWarning
from shapeopt.workers.job import Job, TryLater
from shapeopt.workers.pool import open_pool

SQUARE = Shape.of(shapely.box(0, 0, 2, 2))
# A solver that ignores SIGTERM, starts a new session, and is orphaned.
DAEMON_SCRIPT = """
import os, signal, subprocess, sys, time
if sys.argv[2:] and sys.platform == "linux":
    subprocess.Popen([sys.executable, *sys.orig_argv[1:-1]], start_new_session=True)
else:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    open(sys.argv[1] + ".part", "w").write(str(os.getpid()))
    os.rename(sys.argv[1] + ".part", sys.argv[1])
    time.sleep(120)
"""
UNGUARDED_SCRIPT = f"""
import ctypes, subprocess, sys, time, shapely
from shapeopt.geometry.shape import Shape
from shapeopt.evaluators.registry import convert_to_evaluator
from shapeopt.workers.job import Job
from shapeopt.workers.pool import open_pool

def score(shape, pid_file):
    subprocess.Popen([sys.executable, "-c", {DAEMON_SCRIPT!r}, pid_file, "detach"])
    if sys.platform == "linux":
        ctypes.PyDLL(None).sleep(120)  # Holds the interpreter's lock, as native solvers do.
    time.sleep(120)

evaluator = convert_to_evaluator(score, {{"pid_file": sys.argv[1]}})
with open_pool(evaluator, directory="attempts", workers=2) as pool:
    pool.submit(Job("a", Shape.of(shapely.box(0, 0, 1, 1)), "standard")).result()
"""


class FaultyEvaluator:
    """Injects the fault that `fidelity` names, and logs each call."""

    fidelities = ("ok",)

    def __init__(self, log_directory):
        self.log_directory = log_directory

    def evaluate(self, shape, fidelity):
        with (self.log_directory / "calls").open("a") as calls:
            calls.write(f"{fidelity}\n")
        call_count = (self.log_directory / "calls").read_text().split().count(fidelity)
        files = sorted(path.name for path in Path.cwd().iterdir())
        Path("scratch").touch()
        print(f"\x1b[31mtry {call_count}")
        if fidelity == "segfault":
            ctypes.string_at(0)
        if fidelity == "latin-1":
            text = os.fsdecode(b"temp\xe9rature")
            print(text)
            raise RuntimeError(text)
        if fidelity == "exit":
            os._exit(0)
        if fidelity == "transient" and call_count == 1:
            raise RuntimeError("transient fault")
        if fidelity == "busy" and call_count < 3:
            raise TryLater("no licence")
        if fidelity == "hang":
            subprocess.Popen(
                [sys.executable, "-c", DAEMON_SCRIPT, self.log_directory / "pid", "detach"]
            )
            time.sleep(120)
        if fidelity == "full":
            raise OSError(errno.ENOSPC, "No space left on device")
        if fidelity == "full-log":
            print("write error: No space left on device")
            return Result("diverged")
        area = float("nan") if fidelity == "nan" else shape.area
        has_heavy_import = any(name in sys.modules for name in ("torch", "numba"))
        threads = int(os.environ["OPENBLAS_NUM_THREADS"])
        metrics = {"area": area, "pid": os.getpid(), "heavy": has_heavy_import, "threads": threads}
        warnings = (ResultWarning("test", fidelity),)
        return Result("ok", metrics, message=" ".join(files), warnings=warnings)


@pytest.fixture
def pool(tmp_path):
    with open_pool(FaultyEvaluator(tmp_path), directory=tmp_path / "attempts", workers=1) as pool:
        pool.run_job = lambda fault, **kw: pool.submit(Job(fault, SQUARE, fault, **kw)).result()
        pool.list_calls = lambda: (tmp_path / "calls").read_text().split()
        pool.list_attempts = lambda: sorted(path.name for path in (tmp_path / "attempts").iterdir())
        yield pool


def test_jobs_run_in_order_in_one_worker_with_an_empty_directory_each(pool):
    names = [f"job{n}" for n in range(20)]
    results = [f.result() for f in [pool.submit(Job("same", SQUARE, name)) for name in names]]
    assert pool.list_calls() == names
    assert {(r.metrics["area"], r.metrics["heavy"], r.metrics["threads"]) for r in results} == {
        (4, False, 1)
    }
    assert len({r.metrics["pid"] for r in results} - {os.getpid()}) == 1
    assert {r.message for r in results} == {"solver.log"}
    assert results[0].warnings == (ResultWarning("test", "job0"),)
    assert pool.list_attempts() == []
    assert "try 1" in pool.run_job("retained", keep_directory=True).message
    assert pool.list_attempts() == ["retained.1"]


def test_missing_required_metric_is_a_crash(pool):
    result = pool.run_job("ok", required_metrics=("area", "drag"))
    assert result.status == "crashed" and "no metric 'drag'" in result.message
    assert pool.list_attempts() == ["ok.1", "ok.2"]


def test_nan_is_a_failure_that_is_not_retried(pool):
    result = pool.run_job("nan")
    assert (result.status, result.metrics, pool.list_calls()) == ("diverged", {}, ["nan"])


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("segfault", "worker"), ("exit", "status 0"), ("latin-1", "RuntimeError: temp?rature")],
)
def test_crash_is_retried_once_and_reports_the_solver_log(pool, tmp_path, fault, cause):
    result = pool.run_job(fault)
    assert result.status == "crashed" and pool.list_calls() == [fault, fault]
    assert cause in result.message.splitlines()[0]
    assert "\n    try 2" in result.message
    assert result.message.endswith(str(tmp_path / "attempts" / f"{fault}.2"))
    assert pool.list_attempts() == [f"{fault}.1", f"{fault}.2"]


def test_transient_crash_and_try_later_are_not_failures(pool):
    assert pool.run_job("transient").ok and pool.run_job("busy").ok
    assert pool.list_calls() == 2 * ["transient"] + 3 * ["busy"]
    assert pool.list_attempts() == ["transient.1"]


def test_full_disk_raises_instead_of_failing_the_design(pool):
    for fault in ("full", "full-log"):
        with pytest.raises(OSError, match="space"):
            pool.run_job(fault)
    assert pool.list_attempts() == []


def test_timeout_terminates_the_process_tree_and_the_pool_continues(tmp_path, has_exited):
    with open_pool(FaultyEvaluator(tmp_path), directory=tmp_path, workers=1, timeout=3) as pool:
        result = pool.submit(Job("a", SQUARE, "hang")).result()
        assert result.status == "timeout" and "3 s" in result.message
        assert has_exited(int((tmp_path / "pid").read_text()), timeout=0)
        assert pool.submit(Job("b", SQUARE, "ok")).result().ok


def test_closing_the_pool_terminates_solvers_and_cancels_queued_jobs(
    tmp_path, wait_until, has_exited
):
    with open_pool(FaultyEvaluator(tmp_path), directory=tmp_path / "attempts", workers=1) as pool:
        futures = [pool.submit(Job("a", SQUARE, fault)) for fault in ("hang", "ok")]
        wait_until((tmp_path / "pid").exists)
    assert has_exited(int((tmp_path / "pid").read_text()), timeout=0)
    for future in futures:
        with pytest.raises(CancelledError):
            future.result(0)
    assert not any((tmp_path / "attempts").iterdir())


@pytest.mark.parametrize("stop_method", ["kill", "ctrl-c"])
def test_no_process_outlives_a_script_without_a_main_guard(
    tmp_path, wait_until, has_exited, stop_method
):
    if stop_method == "ctrl-c" and sys.platform == "win32":
        pytest.skip("Windows cannot send Ctrl-C to one process")
    (tmp_path / "script.py").write_text(UNGUARDED_SCRIPT)
    parent = psutil.Popen(
        [sys.executable, "script.py", tmp_path / "pid"],
        cwd=tmp_path,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        wait_until((tmp_path / "pid").exists)
        tree = [process.pid for process in parent.children(recursive=True)]
        assert int((tmp_path / "pid").read_text()) in tree
        if stop_method == "ctrl-c":
            os.killpg(parent.pid, signal.SIGINT)
            parent.wait(20)
    finally:
        if parent.poll() is None:
            parent.kill()
            parent.wait()
    assert all(has_exited(pid) for pid in tree)


class UnloadableEvaluator(FaultyEvaluator):
    def __setstate__(self, state):
        raise ImportError("no module named solver")


def test_evaluator_that_cannot_be_pickled_or_loaded_raises(tmp_path):
    with (
        open_pool(UnloadableEvaluator(tmp_path), directory=tmp_path) as pool,
        pytest.raises(RunError, match="no module named solver"),
    ):
        pool.submit(Job("a", SQUARE, "ok")).result()
    with (
        pytest.raises(InputError, match="cannot be sent"),
        open_pool(FaultyEvaluator(n for n in ()), directory=tmp_path),
    ):
        pass
