"""Finds the columns of a coordinate list, from its header or from its numbers."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from shapeopt.cad.readers.table import UNIT_NAMES, Row
from shapeopt.errors import InputError

LOOP_NAMES = {"loop", "ring", "contour", "outline", "curve", "polygon", "part", "region", "blade"}
SURFACE_NAME_PATTERN = re.compile(r"([xyz])(?:u|l|o|up|lo|low|upper|lower|top|bot|bottom|ss|ps)")
UNSUPPORTED_UNIT_PATTERN = re.compile(
    r"[\[(_ ](?:km|dm|nm|mils?|thou|yd|yards?)\b|[\[(]\s*\d[^\])]*(?:m|in|ft)\s*[\])]"
)
MAX_HEADER_LINE = 200
MIN_LOOP_ROWS = 3


@dataclass(frozen=True, kw_only=True)
class Columns:
    """The layout of a coordinate list.

    Attributes:
        coordinates: Indices of the two to four coordinate columns.
        axes: Their axes, such as `xy`, `xyz` or `xyxy`; empty if the file does not name them.
        loop: Indices of the columns that identify a loop.
        layer: Index of the column of layer names.
        unit: The unit in the header, or "".
        header: The header row.
    """

    coordinates: tuple[int, ...]
    axes: str = ""
    loop: tuple[int, ...] = ()
    layer: int | None = None
    unit: str = ""
    header: Row | None = None


def find_columns(rows: Sequence[Row]) -> Columns:
    """Return the layout of `rows`.

    Raises:
        InputError: There are no coordinates, or the header is contradictory.
    """
    for index, row in enumerate(rows[:MAX_HEADER_LINE]):
        if columns := parse_header(row, rows[index + 1 : index + 21]):
            has_earlier_points = sum(
                all(map(earlier.get_quantity, columns.coordinates)) for earlier in rows[:index]
            )
            if has_earlier_points < MIN_LOOP_ROWS:
                return columns
    return _infer_columns(rows)


def parse_header(row: Row, following: Sequence[Row]) -> Columns | None:
    """Return the layout that `row` names, if it is a header above numbers."""
    if row.numeric_columns or len(row.cells) < 2:
        return None
    words = [
        re.findall(r"(?:[^\W\d_]|\ufffd)+", re.sub(r"(?<=[a-z])(?=[XYZ])", " ", cell).casefold())
        for cell in row.cells
    ]
    data = next((candidate for candidate in following if len(candidate.numeric_columns) > 1), None)
    named = {
        column: axis
        for column, cell_words in enumerate(words)
        if (axis := _find_axis(cell_words)) and data and data.get_quantity(column)
    }
    columns = sorted(named, key=lambda column: named[column])
    axes = "".join(named[column] for column in columns)
    if len(set(axes)) < 2:
        return None
    if axes in ("xxyy", "xxzz"):
        columns, axes = [columns[k] for k in (0, 2, 1, 3)], "xyxy"
    elif axes not in ("xy", "xz", "yz", "xyz", "xyy", "xzz"):
        raise InputError(f"line {row.number} names several x or y columns: keep one of each")
    units = set()
    for column in columns:
        # The units may have a row of their own.
        below = following[0].get_cell(column).strip("[]() ").casefold()
        name = words[column][-1] if len(words[column]) > 1 else below
        if UNSUPPORTED_UNIT_PATTERN.search(f"{row.cells[column].casefold()} {below}"):
            name = row.cells[column]
            units.add(name)
        elif name in UNIT_NAMES:
            units.add(UNIT_NAMES[name])
    if len(units & set(UNIT_NAMES.values())) > 1:
        raise InputError(f"line {row.number} gives the columns different units: convert one")
    return Columns(
        coordinates=tuple(columns),
        axes=axes.replace("zz", "yy"),
        loop=tuple(k for k, w in enumerate(words) if w and w[0] in LOOP_NAMES and k not in named),
        layer=words.index(["layer"]) if ["layer"] in words else None,
        unit=min(units, default=""),
        header=row,
    )


def _find_axis(words: list[str]) -> str:
    if len(words) > 4:
        return ""
    for word in words[:3]:
        if match := re.fullmatch("([xyz])", word) or SURFACE_NAME_PATTERN.fullmatch(word):
            return match[1]
    return ""


def _infer_columns(rows: Sequence[Row]) -> Columns:
    """Keep the numeric columns that are neither a row index, a constant nor a loop number."""
    layouts = Counter(columns for row in rows if len(columns := row.numeric_columns) > 1)
    if layouts.total() < 2:
        raise InputError("no outline was found: the file has no rows of x and y")
    layout = layouts.most_common(1)[0][0]
    data = [row for row in rows if row.numeric_columns == layout]
    coordinates, loop = list(layout), []
    run_counts = {}
    for column in layout:
        cells = [quantity.digits for row in data if (quantity := row.quantities[column])]
        run_lengths = [len(list(run)) for _, run in groupby(cells, _get_comparison_key)]
        if all(a.isdigit() and b in (str(int(a[:18]) + 1), "0", "1") for a, b in pairwise(cells)):
            is_counting = sum(cell in ("0", "1") for cell in cells) <= 2 + len(cells) // 3
            if is_counting and len(run_lengths) == len(cells):
                run_counts[column] = 0
        if min(run_lengths) >= min(MIN_LOOP_ROWS, len(cells)):
            run_counts[column] = len(run_lengths)
    for column in sorted(run_counts, key=run_counts.__getitem__):
        if len(coordinates) > 2:
            coordinates.remove(column)
            loop += [column] * (run_counts[column] > 1)
    if len(coordinates) > 4:
        raise InputError(f"the file has {len(layout)} columns of numbers: name x and y in a header")
    return Columns(coordinates=tuple(coordinates), loop=tuple(loop))


def _get_comparison_key(digits: str) -> float | str:
    """Make `0`, `-0.000` and `1e-17` compare equal."""
    text = digits.replace(",", ".")
    return round(float(text), 12) if text.count(".") < 2 else digits
