"""Kill a run at random moments, resume it each time, and compare it with an uninterrupted run.

python benchmarks/kills.py [--kills 50]
"""

import argparse
import csv
import random
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil

SOLVER = """
import random, time

def score(shape):
    with open(__file__ + ".calls", "a") as calls:
        calls.write(shape.digest + "\\n")
    time.sleep(random.uniform(0, 0.04))
    if shape.digest.startswith("0"):
        return {"ratio": float("nan")}
    return {"ratio": round(shape.polygons.length / shape.area, 2)}
"""
COMMAND = "-m shapeopt evolve --family hollow-beam --evaluator s.py:score --maximize ratio"
POPULATION = 8
GENERATIONS_PER_KILL = 2
EXIT_TIMEOUT_SECONDS = 20


def start_run(directory, name, generations, workers, options):
    sizes = f"--population {POPULATION} --generations {generations} --workers {workers}"
    arguments = [sys.executable, *COMMAND.split(), *sizes.split(), "-o", name, *options]
    return psutil.Popen(
        arguments, cwd=directory, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )


def read_calls(directory):
    """Return the digest of each shape that the solver has received."""
    return (directory / "s.py.calls").read_text().split()


def read_journalled_digests(run_directory):
    """Read from a copy, so that the resume itself has to recover from a half-written commit."""
    with tempfile.TemporaryDirectory() as copy:
        for path in run_directory.glob("journal.sqlite*"):
            shutil.copy(path, copy)
        with (
            closing(sqlite3.connect(Path(copy, "journal.sqlite"))) as journal,
            suppress(sqlite3.OperationalError),  # It was killed before it had tables.
        ):
            return {digest for (digest,) in journal.execute("SELECT digest FROM solves")}
    return set()


def read_history(run_directory):
    with (run_directory / "history.csv").open(encoding="utf-8") as file:
        return [{**row, "cpu_seconds": None} for row in csv.DictReader(file)]


def count_surviving(processes):
    """Return how many of the processes are still running after the timeout."""
    deadline = time.monotonic() + EXIT_TIMEOUT_SECONDS
    while processes and time.monotonic() < deadline:
        with suppress(psutil.NoSuchProcess):
            if processes[-1].status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.05)
                continue
        processes.pop()
    return len(processes)


def run_kill_trial(directory, kill_count, options=()):
    """Return the numbers of kills and solves, and counts of faults, which should all be zero."""
    (directory / "s.py").write_text(SOLVER)
    (directory / "s.py.calls").touch()
    generations, rng = GENERATIONS_PER_KILL * kill_count + 4, random.Random(0)
    counts = dict.fromkeys(("kills", "lost", "repeated", "left running"), 0)
    previous_digests = set()
    for invocation in range(kill_count + 1):
        call_count = len(read_calls(directory))
        process = start_run(directory, "killed", generations, rng.randint(1, 3), options)
        if invocation < kill_count:
            # Most of a short invocation is start-up, so four kills in five wait for the solves.
            target_count = call_count + rng.randint(1, 2 * POPULATION) * (invocation % 5 != 4)
            while len(read_calls(directory)) < target_count and process.poll() is None:
                time.sleep(0.005)
            time.sleep(rng.uniform(0, 0.1 if target_count > call_count else 3))
            if process.poll() is None:
                descendants = process.children(recursive=True)
                process.kill()
                counts["kills"] += 1
                counts["left running"] += count_surviving(descendants)
        process.wait()
        digests = read_journalled_digests(directory / "killed")
        counts["lost"] += len(previous_digests - digests)
        counts["repeated"] += len(previous_digests.intersection(read_calls(directory)[call_count:]))
        previous_digests = digests
    start_run(directory, "uninterrupted", generations, 2, options).wait()
    histories = (read_history(directory / name) for name in ("killed", "uninterrupted"))
    differing_count = sum(a != b for a, b in zip(*histories, strict=True))
    return {**counts, "rows that differ": differing_count, "solves": len(previous_digests)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    with tempfile.TemporaryDirectory() as scratch:
        print(run_kill_trial(Path(scratch), parser.parse_args().kills))
