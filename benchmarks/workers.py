"""Measure worker utilisation and overhead, with a solver that sleeps and reports its times.

python benchmarks/workers.py busy       four workers, with solves of 0.5 to 1.5 s
python benchmarks/workers.py dask       32 Dask workers against one, with solves of 1 s
python benchmarks/workers.py overhead   the cost of a job that does nothing
"""

import argparse
import logging
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from operator import attrgetter
from pathlib import Path

import numpy as np
import psutil

import shapeopt
from shapeopt.evaluators.registry import convert_to_evaluator
from shapeopt.workers.job import Job
from shapeopt.workers.pool import open_pool

# Each Dask worker profiles itself 100 times a second. 32 of them saturate two cores.
QUIET_DASK = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "5s",
}


def make_sleeping_solver(min_seconds, max_seconds):
    def score(shape):
        start = time.time()
        time.sleep(min_seconds + (max_seconds - min_seconds) * int(shape.digest[:4], 16) / 0xFFFF)
        return {"ratio": shape.polygons.length / shape.area, "start": start, "end": time.time()}

    return score


def measure_throughput(directory, score, **options):
    """Return solves per second and mean busy workers, from the first start to the last end."""
    outcome = shapeopt.evolve(
        family="parabolic", evaluator=score, maximize="ratio", output=directory, **options
    )
    start, end = np.array([(r.metrics["start"], r.metrics["end"]) for r in outcome.solves]).T
    span = end.max() - start.min()
    print(f"  {len(start)} solves in {span:.1f} s; {outcome.seconds:.1f} s with start-up")
    low, high = np.quantile(end, [0.25, 0.75])
    print(f"  {len(end) / 2 / (high - low):.2f} a second over the middle half of them")
    return len(start) / span, (end - start).sum() / span


def measure_utilisation(directory):
    _, busy_workers = measure_throughput(
        directory / "run", make_sleeping_solver(0.5, 1.5), workers=4, solves=200
    )
    print(f"Four workers were busy {busy_workers / 4:.1%} of the time")


def measure_dask_scaling(directory):
    from dask import config
    from distributed import LocalCluster

    config.set(QUIET_DASK)
    rates = {}
    for workers, generations in ((1, 1), (32, 16)):
        with LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            memory_limit=0,
            silence_logs=logging.CRITICAL,
        ) as cluster:
            rates[workers], _ = measure_throughput(
                directory / str(workers),
                make_sleeping_solver(1, 1),
                scheduler=cluster.scheduler_address,
                population=128,
                generations=generations,
            )
        print(f"{workers} Dask workers: {rates[workers]:.2f} solves a second")
    print(f"Ratio: {rates[32] / rates[1]:.1f}")


def measure_overhead(directory, job_count=3000):
    from shapeopt_generators.classic import sandia_rotor

    def get_cpu_seconds():
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        return sum(sum(process.cpu_times()[:2]) for process in processes)

    def print_job_cost(name, submit):
        submit().result()
        before = get_cpu_seconds()
        for future in [submit() for _ in range(job_count)]:
            future.result()
        milliseconds = (get_cpu_seconds() - before) / job_count * 1000
        print(f"{name}: {milliseconds:.2f} ms of CPU per job, in all processes")

    shape = sandia_rotor()
    evaluator = convert_to_evaluator(lambda design: {"area": design.area})
    with open_pool(evaluator, directory=directory, workers=1) as pool:
        print_job_cost("shapeopt", lambda: pool.submit(Job("job", shape, "standard")))
    with ProcessPoolExecutor(1, get_context("spawn")) as bare:
        print_job_cost("ProcessPoolExecutor", lambda: bare.submit(attrgetter("area"), shape))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    cases = {
        "busy": measure_utilisation,
        "dask": measure_dask_scaling,
        "overhead": measure_overhead,
    }
    parser.add_argument("case", choices=cases)
    with tempfile.TemporaryDirectory() as temporary:
        cases[parser.parse_args().case](Path(temporary))
