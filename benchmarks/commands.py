"""Time every command and its Python counterpart, on a small and a ten times larger input.

    python benchmarks/commands.py DIRECTORY [--only NAME...]

Each runs in a new process, so the times include start-up. Memory is the peak of the resident sets
of all its processes together. The inputs are none of the defaults that the speed was tuned on.
"""

import argparse
import subprocess
from pathlib import Path

import ezdxf
import numpy as np
from main_job import measure_process

from shapeopt import write_shape
from shapeopt.dataset.families import build_member, sample_parameters
from shapeopt.planning.families import make_family

STUDY = '[objectives]\nmaximize = "zxx"\n[evaluator]\nname = "section"\n'

# The small size, what it counts, the command's arguments and the call. {n} is the size, and {o} a
# name for the output.
CASES = {
    "generate-dataset": (
        400,
        "images",
        "--family extrusion --count {n} --size 256 -o {o}.h5",
        "generate_dataset('{o}.h5', family='extrusion', count={n}, size=256)",
    ),
    "train-encoder": (
        400,
        "images, 3 epochs",
        "--data cli-{n}.h5 --epochs 3 --latent 8 -o {o}.safetensors",
        "train_encoder('cli-{n}.h5', '{o}.safetensors', epochs=3, latent=8)",
    ),
    "evolve": (
        2,
        "generations of rotors",
        "--family classic --tsr 0.8 --generations {n} -o {o}",
        "evolve(family='classic', tsr=0.8, generations={n}, output='{o}')",
    ),
    "report": (2, "generations of rotors", "cli-{n}", "report_run('cli-{n}')"),
    "evaluate": (2, "rotors", "{rotors} --tsr 0.7", "evaluate('{rotors}'.split(), tsr=0.7)"),
    "reconstruct": (
        2,
        "rotors",
        "{rotors} -o {o}",
        "reconstruct_files('{rotors}'.split(), None, '{o}')",
    ),
    "compare compression": (
        2,
        "images",
        "--data cli-400.h5 --encoder cli-400.safetensors --count {n} -o {o}.png",
        "compare_compression('cli-400.h5', ['cli-400.safetensors'], {n})",
    ),
    "compare search": (
        50,
        "solves of sections",
        "s.toml --family i-beam --search cma --search random --seeds 1 --solves {n} -o {o}-runs",
        "compare_searches('{o}-runs', 's.toml', rivals_family='i-beam', "
        "searches=['cma', 'random'], seeds=1, solves={n})",
    ),
    "inspect": (5000, "DXF lines", "{n}.dxf", "read_shape('{n}.dxf')"),
    "convert": (
        5000,
        "DXF lines, to STL",
        "{n}.dxf {o}.stl --height 1m",
        "write_shape(shapeopt.read_shape('{n}.dxf'), '{o}.stl', height='1m')",
    ),
}


def write_polygon_dxf(path, line_count):
    """Write a wavy closed outline as separate LINE entities in random order."""
    angles = np.linspace(0, 2 * np.pi, line_count, endpoint=False)
    points = (500 + 20 * np.sin(17 * angles)) * np.exp(1j * angles)
    document = ezdxf.new(units=4)
    for index in np.random.default_rng(0).permutation(line_count):
        start, end = points[index - 1], points[index]
        document.modelspace().add_line((start.real, start.imag), (end.real, end.imag))
    document.saveas(path)


def write_inputs(directory):
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "s.toml").write_text(STUDY)
    family = make_family("elliptical")
    for index, row in enumerate(sample_parameters(family, 20, seed=7)):
        write_shape(build_member(family, row), directory / f"r{index}.wkt")
    for count in (5000, 50_000):
        write_polygon_dxf(directory / f"{count}.dxf", count)


def format_measurement(arguments, directory):
    seconds, memory, _ = measure_process(
        arguments, directory, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    return f"{seconds:.{1 + (seconds < 1)}f} s, {memory:,.0f} MB"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", type=Path)
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES)
    options = parser.parse_args()
    write_inputs(options.directory)
    for arguments in ("--help", "init --force"):
        cell = format_measurement(("-m", "shapeopt", *arguments.split()), options.directory)
        print(f"| `{arguments}` | | {cell} | |")
    for name in options.only:
        small, unit, arguments, call = CASES[name]
        for n in (small, 10 * small):
            fields = {"n": n, "rotors": " ".join(f"r{k}.wkt" for k in range(min(n, 20)))}
            command = f"-m shapeopt {name} {arguments}".format(o=f"cli-{n}", **fields).split()
            script = f"import shapeopt; shapeopt.{call}".format(o=f"python-{n}", **fields)
            cells = [
                format_measurement(invocation, options.directory)
                for invocation in (command, ("-c", script))
            ]
            print(f"| `{name}` | {n:,} {unit} | {' | '.join(cells)} |", flush=True)
