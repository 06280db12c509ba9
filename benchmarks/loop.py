"""The CPU time of the search's own process per design, apart from decoding and the surrogate.

python benchmarks/loop.py

It is measured in a new run, and again after the journal is padded to 100,000 evaluations. A rotor
search then shows the surrogate's fraction of the time.
"""

import tempfile
import time
from collections import Counter
from pathlib import Path

from resume import pad_journal

import shapeopt
from shapeopt.compare.search import Trace
from shapeopt.search.search import Search
from shapeopt.study.journal import describe_run
from shapeopt.study.loop import Loop

GENERATIONS, POPULATION = 100, 16
seconds_by_method = Counter()


def install_timer(owner, name, clock):
    method = getattr(owner, name)

    def call_method(*arguments):
        start_time = clock()
        result = method(*arguments)
        seconds_by_method[name] += clock() - start_time
        return result

    setattr(owner, name, call_method)


def measure_overhead(run_directory, generations):
    seconds_by_method.clear()
    shapeopt.evolve(
        family="hollow-beam",
        evaluator="section",
        maximize="ixx_per_area",
        population=POPULATION,
        surrogate=False,
        generations=generations,
        output=run_directory,
        report=False,
    )
    seconds = seconds_by_method["_run_generation"] - seconds_by_method["_decode_designs"]
    milliseconds = 1000 * seconds / GENERATIONS / POPULATION
    solve_count = describe_run(run_directory)["solves"]
    print(f"Up to {solve_count:,} solves: {milliseconds:.2f} ms of CPU a design (target 2)")


def run_rotor_search(run_directory, generations):
    """Return the solver's CPU seconds, those of earlier invocations included."""
    outcome = shapeopt.evolve(generations=generations, output=run_directory, report=False)
    return Trace.read_outcome(outcome).cost[-1]


def measure_surrogate_fraction(run_directory):
    """Measure `ask` and `tell`, which include the genetic operators, with a full training set."""
    earlier_seconds = run_rotor_search(run_directory, 20)
    seconds_by_method.clear()
    solver_seconds = run_rotor_search(run_directory, 40) - earlier_seconds
    total_seconds = seconds_by_method["_run_generation"] + solver_seconds
    fraction = (seconds_by_method["ask"] + seconds_by_method["tell"]) / total_seconds
    print(f"The surrogate takes {fraction:.0%} of a rotor search's CPU time (target 20%)")


if __name__ == "__main__":
    install_timer(Loop, "_run_generation", time.process_time)
    install_timer(Loop, "_decode_designs", time.thread_time)
    install_timer(Search, "ask", time.thread_time)
    install_timer(Search, "tell", time.thread_time)
    with tempfile.TemporaryDirectory() as scratch:
        measure_overhead(Path(scratch), GENERATIONS)
        pad_journal(Path(scratch))
        measure_overhead(Path(scratch), 2 * GENERATIONS)
    with tempfile.TemporaryDirectory() as scratch:
        measure_surrogate_fraction(Path(scratch))
