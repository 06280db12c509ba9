"""Fuzz a reader with coverage guidance: every input must give a valid shape or an InputError.

    python benchmarks/cad_fuzz.py {dxf,svg,csv,wkt,stl,image} [SECONDS]

Needs `atheris`. An input that fails is saved as `fuzz-findings/NAME`, and fuzzing continues. The
exit status is 1 if there is any.
"""

import hashlib
import os
import random
import re
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["shapeopt"]):
    import shapeopt.cad.readers.coordinates
    import shapeopt.cad.readers.dxf
    import shapeopt.cad.readers.image
    import shapeopt.cad.readers.stl
    import shapeopt.cad.readers.svg
    import shapeopt.cad.readers.wkt
    import shapeopt.cad.topology.assembly  # noqa: F401
    from shapeopt.cad import read_drawing, write_shape
    from shapeopt.errors import InputError

import trimesh
from PIL import Image, ImageDraw

TESTS = Path(__file__).parents[1] / "tests" / "cad"
FINDINGS = Path("fuzz-findings")
MAX_SEED_BYTES = 20_000
MAX_CPU_SECONDS_PER_INPUT = 10
OPTIONS = ({}, {}, {}, {"wall": 2}, {"part": 2}, {"strokes": "material"}, {"gap": 5})
NUMBER_PATTERN = re.compile(rb"-?\d+(?:\.\d+)?")
BOUNDARY_VALUES = b"0 0 1 -1 2 3 10 50 100 0.5 1e-9 1e-300 1e14 1e300 nan inf 999.0".split()


def create_seeds(reader: str, directory: Path) -> list[bytes]:
    """Return valid files of the reader's formats."""
    cases = TESTS / "cases"
    shape = read_drawing(cases / "plate_with_hole.svg").shape
    shape = shape.replace_polygons(shape.polygons.simplify(2))
    if reader == "image":
        image = Image.new("L", (24, 16), 255)
        ImageDraw.Draw(image).ellipse((3, 3, 20, 12), fill=0)
        for name, mode in (("png", "RGBA"), ("tif", "L"), ("bmp", "P"), ("jpg", "RGB")):
            image.convert(mode).save(directory / f"seed.{name}", dpi=(200, 100))
    else:
        write_shape(shape, directory / f"seed.{reader}")
    seeds = [path.read_bytes() for path in directory.glob("seed.*")]
    suffixes = {"csv": (".csv", ".txt", ".dat"), "image": (".tif",)}.get(reader, (f".{reader}",))
    seeds += [path.read_bytes() for path in cases.iterdir() if path.suffix in suffixes]
    if reader == "stl":
        for mesh in (trimesh.creation.box(), trimesh.creation.annulus(1, 2, 3, sections=4)):
            seeds += [mesh.export(file_type="stl"), mesh.export(file_type="stl_ascii").encode()]
    elif reader == "wkt":
        seeds.append(b"MULTILINESTRING ((0 0, 9 0, 9 9), (9 9, 0 9, 0 0), (0 0, 0 -3), (2 2, 5 5))")
    elif reader == "svg":
        source = (TESTS / "readers" / "test_svg_rendering.py").read_text()
        names: dict[str, dict[str, str]] = {}
        exec(source[source.index("PLATE =") : source.index("def ")], names)
        page = '<svg xmlns="http://www.w3.org/2000/svg" width="120" height="80">{}</svg>'
        seeds += [page.format(body).encode() for body in names["BODIES"].values()]
    elif reader == "dxf":  # Without the other sections, most mutations reach an entity.
        section = re.compile(rb"  0\r?\nSECTION\r?\n  2\r?\nENTITIES.*?ENDSEC\r?\n", re.DOTALL)
        seeds += [match[0] + b"0\nEOF\n" for seed in seeds if (match := section.search(seed))]
    return [seed for seed in seeds if len(seed) <= MAX_SEED_BYTES]


def mutate_input(data: bytes, max_size: int, seed: int) -> bytes:
    """Replace a number or copy lines, which keeps the syntax, or else mutate bytes."""
    rng = random.Random(seed)
    numbers, lines = list(NUMBER_PATTERN.finditer(data)), data.splitlines(keepends=True)
    choice = rng.random()
    if choice < 0.5 and numbers:
        match = rng.choice(numbers)
        value = rng.choice([rng.choice(BOUNDARY_VALUES), rng.choice(numbers)[0]])
        data = data[: match.start()] + value + data[match.end() :]
    elif choice < 0.7 and lines:
        source, target = (rng.randrange(len(lines)) // 2 * 2 for _ in range(2))
        lines[target : target + rng.choice([0, 2])] = lines[
            source : source + rng.choice([0, 2, 14])
        ]
        data = b"".join(lines)
    else:
        data = atheris.Mutate(data, max_size)
    return data[:max_size]


def raise_timeout(signal_number: int, frame: object) -> None:
    """Interrupt an input that exceeds its CPU time, past the readers' exception handlers."""
    raise KeyboardInterrupt


def main() -> None:
    reader, seconds = sys.argv[1], float(sys.argv[2]) if len(sys.argv) > 2 else 600.0
    workspace = tempfile.TemporaryDirectory()
    directory = Path(workspace.name)
    (directory / "corpus").mkdir()
    for index, seed in enumerate(create_seeds(reader, directory)):
        (directory / "corpus" / str(index)).write_bytes(seed)
    path = directory / f"input.{'png' if reader == 'image' else reader}"
    counts, causes = {"shapes": 0, "refusals": 0, "failures": 0}, set()
    deadline, start = time.monotonic() + seconds, time.process_time()
    signal.signal(signal.SIGVTALRM, raise_timeout)

    def check_input(data: bytes) -> None:
        path.write_bytes(data)
        options = OPTIONS[len(data) % len(OPTIONS)]
        signal.setitimer(signal.ITIMER_VIRTUAL, MAX_CPU_SECONDS_PER_INPUT)
        try:
            shape = read_drawing(path, **options).shape
            assert shape.polygons.is_valid and 0 < shape.area < float("inf"), "invalid shape"
            counts["shapes"] += 1
        except InputError:
            counts["refusals"] += 1
        except (Exception, KeyboardInterrupt) as error:
            counts["failures"] += 1
            frames = traceback.extract_tb(error.__traceback__)
            frame = [f for f in frames if "cad" in f.filename][-1]
            if (
                cause := f"{type(error).__name__} at {frame.filename}:{frame.lineno}"
            ) not in causes:
                causes.add(cause)
                FINDINGS.mkdir(exist_ok=True)
                name = f"{hashlib.sha256(data).hexdigest()[:8]}{path.suffix}"
                (FINDINGS / name).write_bytes(data)
                print(f"{name} {options}: {cause}: {error}", flush=True)
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        if time.monotonic() > deadline:
            cpu_seconds = time.process_time() - start
            print(
                f"{reader}: {sum(counts.values())} inputs in {cpu_seconds:.0f} CPU s: {counts}",
                flush=True,
            )
            workspace.cleanup()
            os._exit(bool(causes))  # libFuzzer reports any other exit as a crash.

    arguments = [
        sys.argv[0],
        "-verbosity=0",
        f"-max_len={MAX_SEED_BYTES}",
        str(directory / "corpus"),
    ]
    atheris.Setup(arguments, check_input, custom_mutator=mutate_input)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
