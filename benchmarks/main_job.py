"""Time the three commands of the main job, at full size, in an empty directory.

    python benchmarks/main_job.py DIRECTORY [--demo]

It runs the `shapeopt` that is installed beside this Python. `--demo` runs only the search, on the
shipped model. The targets are for two cores.
"""

import argparse
import contextlib
import subprocess
import sys
import time
from pathlib import Path

import psutil

TARGET_SECONDS = {
    ("generate-dataset",): 20,
    ("train-encoder", "--T", "3"): None,
    ("evolve", "--generations", "200"): 1800,
}
DEMO_TARGET_SECONDS = {("evolve", "--generations", "150"): 600}


def measure_process(
    arguments: tuple[str, ...], directory: Path, **options
) -> tuple[float, float, float]:
    """Run Python with `arguments`. Return wall seconds, peak total RSS in MB and CPU load."""
    psutil.cpu_percent()
    start_time, peak_bytes = time.monotonic(), 0
    process = psutil.Popen([sys.executable, *arguments], cwd=directory, **options)
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            processes = [process, *process.children(recursive=True)]
            peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in processes))
        time.sleep(min(0.01 + (time.monotonic() - start_time) / 100, 0.2))
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, arguments)
    return time.monotonic() - start_time, peak_bytes / 1e6, psutil.cpu_percent() / 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--demo", action="store_true")
    options = parser.parse_args()
    options.directory.mkdir(parents=True)
    for arguments, target in (DEMO_TARGET_SECONDS if options.demo else TARGET_SECONDS).items():
        seconds, memory, busy = measure_process(("-m", "shapeopt", *arguments), options.directory)
        limit = f" (target {target} s)" if target else ""
        print(f"== {arguments[0]}: {seconds:.1f} s{limit}, {memory:.0f} MB, {busy:.0%} busy")


if __name__ == "__main__":
    main()
