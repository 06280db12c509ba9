"""Read third-party drawings and compare them with known results.

    python benchmarks/cad_files.py DRAWINGS [AIRFOILS]

DRAWINGS holds DXF and SVG files and `expected.csv`, with the columns file, units, regions, holes,
area, width, height, centroid_x_frac and centroid_y_frac. AIRFOILS holds `.dat` files, each of which
is also read as `.txt` and `.csv`.
"""

import csv
import sys
import tempfile
from pathlib import Path

import numpy as np

from shapeopt.cad import read_drawing
from shapeopt.errors import InputError
from shapeopt.units import UNSPECIFIED

RELATIVE_TOLERANCE = 0.002


def check_drawings(directory: Path) -> bool:
    """Print each disagreement with `expected.csv`, and return whether there is none."""
    rows = list(csv.DictReader((directory / "expected.csv").read_text().splitlines()))
    failure_count, max_error = 0, 0.0
    for row in rows:
        try:
            shape = read_drawing(directory / row["file"]).shape
        except InputError as error:
            failure_count += 1
            print(error)
            continue
        low, high = np.reshape(shape.bounds, (2, 2))
        centroid = [float(row[f"centroid_{axis}_frac"]) for axis in "xy"]
        size = [float(row["width"]), float(row["height"])]
        area_error = abs(shape.area / float(row["area"]) - 1)
        checks = {
            "area": area_error <= RELATIVE_TOLERANCE,
            "units": shape.units == row["units"].replace("px", UNSPECIFIED),
            "topology": (shape.regions, shape.holes) == (int(row["regions"]), int(row["holes"])),
            "size": np.allclose(high - low, size, RELATIVE_TOLERANCE),
            "handedness": np.allclose(
                (shape.centroid - low) / (high - low), centroid, atol=RELATIVE_TOLERANCE
            ),
        }
        max_error = max(max_error, area_error)
        if failed := [name for name, has_passed in checks.items() if not has_passed]:
            failure_count += 1
            print(f"{row['file']}: wrong {', '.join(failed)}")
    print(f"{len(rows) - failure_count} of {len(rows)} drawings agree; area error {max_error:.3%}")
    return not failure_count


def check_airfoils(directory: Path) -> None:
    """Print how many files give one section, which must be the same under every suffix."""
    files, valid_count = sorted(directory.rglob("*.dat")), 0
    with tempfile.TemporaryDirectory() as temporary:
        for file in files:
            copies = [file.copy(Path(temporary, f"copy{suffix}")) for suffix in (".txt", ".csv")]
            try:
                drawing, *others = map(read_drawing, [file, *copies])
            except InputError as error:
                print(f"refused {error}")
                continue
            is_consistent = all(other.shape.digest == drawing.shape.digest for other in others)
            valid_count += is_consistent and (drawing.shape.regions, drawing.shape.holes) == (1, 0)
            for warning in drawing.warnings:
                print(f"{file}: {warning}")
    print(
        f"{valid_count} of {len(files)} airfoils give one region without holes, under every suffix"
    )


if __name__ == "__main__":
    has_passed = check_drawings(Path(sys.argv[1]))
    for airfoils in sys.argv[2:]:
        check_airfoils(Path(airfoils))
    sys.exit(not has_passed)
