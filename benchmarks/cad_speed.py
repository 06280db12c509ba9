"""CPU time and memory of reading and writing large drawings, beside trimesh and manifold3d.

    python benchmarks/cad_speed.py [lines | scaling]

Target: ten times the holes or rings take at most 13 times the time. The exit status is 1 if not.
"""

import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import shapely
import trimesh
from manifold3d import CrossSection, Manifold

from shapeopt.cad import read_drawing, write_shape
from shapeopt.errors import InputError
from shapeopt.geometry.shape import Shape

SUFFIXES = (".stl", ".dxf", ".svg", ".csv", ".wkt")
TOLERANCE = 0.1
"""In mm. Above every circle's sagitta, so that circles are written as circles at both sizes."""
MAX_TIME_RATIO = 13
MIN_MEASURABLE_SECONDS = 0.05


def write_loose_lines(path: Path, count: int) -> None:
    """Write a wavy ring of LINEs in random order and direction, whose ends differ by rounding."""
    rng = np.random.default_rng(0)
    angles = np.linspace(0, 2 * np.pi, count + 1)
    ring = 100 * (1 + 0.1 * np.sin(40 * angles)) * np.exp(1j * angles)
    pairs = rng.permuted(rng.permutation(np.column_stack([ring[:-1], ring[1:]])), axis=1)
    pairs += rng.normal(0, 1e-9, pairs.shape)
    entities = "".join(
        f"0\nLINE\n8\n0\n10\n{a.real}\n20\n{a.imag}\n11\n{b.real}\n21\n{b.imag}\n"
        for a, b in pairs.tolist()
    )
    header = "0\nSECTION\n2\nHEADER\n9\n$INSUNITS\n70\n4\n0\nENDSEC\n"
    path.write_text(f"{header}0\nSECTION\n2\nENTITIES\n{entities}0\nENDSEC\n0\nEOF\n")


def make_circle(x: float, y: float, radius: float) -> shapely.LinearRing:
    """Return a circle of 240 edges, as the readers produce."""
    return shapely.Point(x, y).buffer(radius, quad_segs=60).exterior


def make_perforated_plate(hole_count: int) -> Shape:
    """Return a square plate with a grid of round holes."""
    side = round(hole_count**0.5)
    holes = [make_circle(3 * i, 3 * j, 1) for i in range(side) for j in range(side)]
    return Shape.of(shapely.Polygon(shapely.box(-2, -2, 3 * side, 3 * side).exterior, holes), "mm")


def make_nested_rings(circle_count: int) -> Shape:
    """Return concentric annuli."""
    radii = range(1, circle_count, 2)
    annuli = [(make_circle(0, 0, r + 1), [make_circle(0, 0, r)]) for r in radii]
    return Shape.of(shapely.MultiPolygon([shapely.Polygon(*rings) for rings in annuli]), "mm")


def measure_cpu_seconds(function: Callable[[], object]) -> float:
    """Return the CPU time of one call, which may end in a refusal."""
    start = time.process_time()
    try:
        function()
    except InputError as error:
        print(f"  refused: {error}")
    return time.process_time() - start


def measure_peak_megabytes(function: Callable[[], object]) -> float:
    """Return the peak of the memory that Python and numpy allocate during one call."""
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def read_with_trimesh(path: Path) -> object:
    """Return the closed polygons of a drawing."""
    return trimesh.load_path(path).polygons_closed


def extrude_with_manifold(shape: Shape) -> object:
    """Return the mesh of an extrusion, without writing it."""
    return Manifold.extrude(CrossSection(shape.rings()), 1.0).to_mesh64()


def compare_line_reading(directory: Path) -> None:
    """Print the time to read loose lines, and to refuse more than the limit."""
    path = directory / "lines.dxf"
    for count in (1000, 10_000, 100_000):  # The first round absorbs the imports.
        write_loose_lines(path, count)
        ours, peer = (
            measure_cpu_seconds(partial(f, path)) for f in (read_drawing, read_with_trimesh)
        )
        print(f"{count:>7,} lines: shapeopt {ours:.2f} s, trimesh {peer:.2f} s")
    write_loose_lines(path, 600_000)
    print(f"600,000 lines: {measure_cpu_seconds(partial(read_drawing, path)):.2f} s")


def compare_scaling(directory: Path) -> bool:
    """Print write and read times at two sizes, and return whether they meet the target."""
    meets_target = True
    for make_shape, counts in (
        (make_perforated_plate, (100, 1024)),
        (make_nested_rings, (100, 1000)),
    ):
        print(f"{make_shape.__name__}, {counts[0]} and {counts[1]}:")
        shapes = [make_shape(count) for count in (4, *counts)]
        for suffix in SUFFIXES:
            path = directory / f"shape{suffix}"
            calls = [
                (partial(write_shape, s, path, tolerance=TOLERANCE), partial(read_drawing, path))
                for s in shapes
            ]
            _, small, large = (np.array([measure_cpu_seconds(f) for f in pair]) for pair in calls)
            ratios = large / small.clip(MIN_MEASURABLE_SECONDS) * 10 * counts[0] / counts[1]
            meets_target &= bool(ratios.max() <= MAX_TIME_RATIO)
            write, read = (f"{a:.2f} {b:.2f} s" for a, b in zip(small, large, strict=True))
            print(f"  {suffix} write {write}, read {read}", flush=True)
        peer = [measure_cpu_seconds(partial(extrude_with_manifold, s)) for s in shapes[1:]]
        memory = [
            measure_peak_megabytes(partial(write_shape, s, directory / "a.stl")) for s in shapes[1:]
        ]
        print(f"  manifold3d extrusion {peer[0]:.2f} {peer[1]:.2f} s")
        print(f"  .stl write, peak of arrays {memory[0]:.0f} {memory[1]:.0f} MB")
    return meets_target


if __name__ == "__main__":
    parts = sys.argv[1:] or ["lines", "scaling"]
    with tempfile.TemporaryDirectory() as temporary:
        if "lines" in parts:
            compare_line_reading(Path(temporary))
        sys.exit("scaling" in parts and not compare_scaling(Path(temporary)))
