"""How long a run of 100,000 evaluations takes to resume.

python benchmarks/resume.py

The run is a real one of 2,000 evaluations, whose journal is then padded with renamed copies.
"""

import math
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psutil

from shapeopt.study.journal import describe_run

SOLVER = """
import pathlib

MARKER = pathlib.Path(__file__).with_name("solving")

def score(shape):
    MARKER.touch()
    return {"ratio": shape.polygons.length / shape.area}
"""
EVALUATIONS = 100_000
STUDY = (
    "-m shapeopt evolve --family hollow-beam --evaluator s.py:score --maximize ratio -o . "
    "--population 200 --no-surrogate --workers 1"
)


def start_run(run, *budget):
    arguments = [sys.executable, *STUDY.split(), *map(str, budget)]
    return psutil.Popen(arguments, cwd=run, stdout=subprocess.DEVNULL)


def pad_journal(run):
    """Add copies of the run's rows, until it holds EVALUATIONS solves."""
    solve_count = describe_run(run)["solves"]
    with closing(sqlite3.connect(run / "journal.sqlite")) as journal, journal:
        (designs,) = journal.execute("SELECT count(*) FROM designs").fetchone()
        copies = math.ceil(EVALUATIONS / solve_count)
        for copy in range(1, copies):
            ids, digest = copy * designs, f"digest || '-{copy}'"
            is_original = "length(digest) = 32"
            for statement in (
                f"designs SELECT id + {ids}, generation, name, genome, {digest}, area, misfit, "
                f"reason FROM designs WHERE id < {designs}",
                f"requests SELECT design + {ids}, level, 0, stage FROM requests "
                f"WHERE design < {designs}",
                f"shapes SELECT {digest}, wkb, units, marks FROM shapes WHERE {is_original}",
                f"solves SELECT {digest}, fidelity, status, metrics, message, cpu_seconds, "
                f"inherited, arrays, warnings FROM solves WHERE {is_original}",
            ):
                journal.execute(f"INSERT INTO {statement}")
        journal.execute(
            "UPDATE facts SET value = json_set(value, '$.designs', ?, '$.solves', ?) "
            "WHERE name = 'progress'",
            (copies * designs, copies * solve_count),
        )


def main(run):
    (run / "s.py").write_text(SOLVER)
    start_run(run, "--generations", 10).wait()
    pad_journal(run)
    (run / "solving").unlink(missing_ok=True)
    summary = describe_run(run)
    print(f"The run holds {summary['solves']:,} evaluations")

    start_time, process = (
        time.monotonic(),
        start_run(run, "--generations", summary["generations"] + 1),
    )
    while not (run / "solving").exists() and process.poll() is None:
        time.sleep(0.01)
    cpu = sum(sum(p.cpu_times()[:2]) for p in [process, *process.children(recursive=True)])
    print(f"To the first new solve: {time.monotonic() - start_time:.1f} s ({cpu:.1f} s of CPU)")
    before = sum(os.times()[2:4])
    process.wait()
    cpu = sum(os.times()[2:4]) - before
    print(
        f"To the end, with all outputs: {time.monotonic() - start_time:.1f} s ({cpu:.1f} s of CPU)"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
