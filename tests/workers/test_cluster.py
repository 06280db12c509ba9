"""A real Dask scheduler and workers, each a separate process, on the loopback interface."""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import dask
import psutil
import pytest
import shapely
import yaml

from shapeopt.errors import InputError, RunError
from shapeopt.evaluators.registry import make_evaluator
from shapeopt.geometry.shape import Shape
from shapeopt.workers import cluster
from shapeopt.workers.job import Job
from shapeopt.workers.pool import open_pool

MANUAL = Path(__file__).parents[2] / "docs/cluster.md"
SOLVER = """
import os, pathlib, time
from limits import SLOW_SIZE

def score(shape, pid_directory):
    size = round(shape.area)
    pid_file = pathlib.Path(pid_directory, str(size))
    is_first_call = not pid_file.exists()
    with pid_file.open("a") as file:
        file.write(f"{os.getpid()}\\n")
    if size == 13:
        pathlib.Path("mesh.txt").write_text("inverted")
        print("negative volume")
        return {"status": "diverged"}
    if size > SLOW_SIZE and is_first_call:
        time.sleep(120)
    return {"size": size, "warnings": ["coarse mesh"]}
"""
THREAD_REPORTER = """
import json, os
names = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
json.dump({name: os.environ.get(name, 0) for name in names}, open("result.json", "w"))
"""


def make_job(size):
    return Job(str(size), Shape.of(shapely.box(0, 0, 1, size)), "standard")


@pytest.fixture
def start_cluster(tmp_path, wait_until):
    """Start a scheduler and workers, and return the address and their processes."""
    processes, scheduler_file = [], tmp_path / "scheduler.json"

    def start_process(role, arguments, environment):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", "--host", "127.0.0.1"]
        command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command += ["--scheduler-file", scheduler_file, *arguments]
        processes.append(
            psutil.Popen(command, cwd=tmp_path, env=environment, stderr=subprocess.DEVNULL)
        )

    def start_processes(worker_count, worker_flag, protocol="tcp", environment=None):
        start_process("scheduler", ["--port", "0", "--protocol", protocol], environment)
        wait_until(lambda: scheduler_file.exists() and scheduler_file.read_text().endswith("}"))
        for _ in range(worker_count):
            arguments = [worker_flag, "--nthreads", "1", "--local-directory", tmp_path / "remote"]
            start_process("worker", [*arguments, "--protocol", protocol], environment)
        return json.loads(scheduler_file.read_text())["address"], *processes

    yield start_processes
    for process in processes:
        if process.poll() is None:
            for member in [process, *process.children()]:
                member.kill()
            process.wait()


def test_pool_survives_a_worker_and_fails_without_its_scheduler(
    tmp_path, start_cluster, wait_until, has_exited, monkeypatch
):
    address, scheduler, *workers = start_cluster(2, "--no-nanny")
    (study := tmp_path / "study").mkdir()
    (study / "solver.py").write_text(SOLVER)
    (study / "limits.py").write_text("SLOW_SIZE = 90")
    evaluator = make_evaluator("solver.py:score", {"pid_directory": str(tmp_path)}, study)
    shutil.rmtree(study)  # The cluster sees none of the user's files.

    def read_solver_pid(size):
        wait_until(lambda: (tmp_path / str(size)).exists() and (tmp_path / str(size)).read_text())
        return int((tmp_path / str(size)).read_text())

    with open_pool(evaluator, directory=tmp_path / "attempts", scheduler=address) as pool:
        wait_until(lambda: pool.workers == 2)
        assert not [c for c in psutil.Process().net_connections() if c.status == "LISTEN"]

        sizes = [91, *range(1, 9)]
        futures = [pool.submit(make_job(size)) for size in sizes]
        solver_pid = read_solver_pid(91)
        next(w for w in workers if w in psutil.Process(solver_pid).parents()).kill()
        assert [future.result(60).metrics["size"] for future in futures] == sizes
        assert futures[0].result().warnings[0].message == "coarse mesh"
        assert has_exited(solver_pid)

        failure = pool.submit(make_job(13)).result(60)
        assert failure.status == "diverged" and "negative volume" in failure.message
        assert (tmp_path / "attempts/13.1/mesh.txt").read_text() == "inverted"
        assert failure.message.endswith(str(Path(tmp_path, "attempts/13.1")))

        pool.submit(make_job(92))
        cancelled_pid = read_solver_pid(92)
    assert has_exited(cancelled_pid)

    monkeypatch.setattr(cluster, "CONNECT_TIMEOUT_SECONDS", 3)
    with open_pool(evaluator, directory=tmp_path / "attempts", scheduler=address) as pool:
        futures = [pool.submit(make_job(size)) for size in (93, 94)]
        solver_pid = read_solver_pid(93)
        scheduler.kill()
        for future in futures:
            with pytest.raises(RunError, match="cluster"):
                future.result(90)
    assert has_exited(solver_pid, timeout=20)


def write_tls_configuration(directory):
    """Run the manual's certificate command, and write its configuration, in `directory`."""
    manual = MANUAL.read_text().replace("/home/me/dask-tls", str(directory))
    directory.mkdir()
    command = re.search(r"^openssl .*", manual.replace("\\\n", ""), re.MULTILINE)[0]
    subprocess.run(shlex.split(command), cwd=directory, check=True, capture_output=True)
    (directory / "dask.yaml").write_text(re.search(r"```yaml\n(.*?)```", manual, re.DOTALL)[1])
    return yaml.safe_load((directory / "dask.yaml").read_text())


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs the openssl program")
def test_tls_recipe_authenticates_and_solver_gets_the_launch_environment(tmp_path, start_cluster):
    def run_job(configuration):
        with (
            dask.config.set(dask.config.merge(dask.config.config, configuration)),
            open_pool(evaluator, directory=tmp_path, scheduler=address) as pool,
        ):
            return pool.submit(make_job(1)).result(90)

    configuration = write_tls_configuration(tmp_path / "tls")
    environment = {name: value for name, value in os.environ.items() if "NUM_THREADS" not in name}
    environment |= {"DASK_CONFIG": str(tmp_path / "tls/dask.yaml")}
    environment |= {"OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "4"}
    address, *_ = start_cluster(1, "--nanny", "tls", environment)
    options = {"command": [sys.executable, "-S", "-c", THREAD_REPORTER], "shape_format": "wkt"}
    evaluator = make_evaluator("command", options)

    expected = {"OMP_NUM_THREADS": 0, "OPENBLAS_NUM_THREADS": 1, "MKL_NUM_THREADS": 4}
    assert address.startswith("tls://") and run_job(configuration).metrics == expected
    with pytest.raises(RunError, match="cannot connect"):
        run_job(write_tls_configuration(tmp_path / "other"))


def test_unusable_address_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_TIMEOUT_SECONDS", 0.2)
    evaluator = make_evaluator("command", {"command": "solver"})
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unlistening.getsockname()[1]}"
        for scheduler, error, cause in (
            (address, RunError, address),
            (f"tls://{address}", InputError, "needs certificates"),
            (f"nonsense://{address}", InputError, "nonsense"),
        ):
            with (
                pytest.raises(error, match=cause),
                open_pool(evaluator, directory=tmp_path, scheduler=scheduler),
            ):
                pass


def test_only_unencrypted_remote_addresses_are_exposed():
    addresses = ["tls://head-node:8786", "tcp://127.0.0.1:1", "localhost:1", "tcp://head-node:1"]
    assert list(map(cluster.is_exposed_address, addresses)) == [False, False, False, True]
