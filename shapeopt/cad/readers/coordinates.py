"""Reads lists of coordinates: tables and airfoil files, whatever their suffix."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shapeopt.arrays import FloatArray
from shapeopt.cad import limits
from shapeopt.cad.config import ReadConfig
from shapeopt.cad.drawing import Curve, Sketch
from shapeopt.cad.readers import airfoil
from shapeopt.cad.readers.blocks import Block, build_curves, make_row_error
from shapeopt.cad.readers.columns import Columns, find_columns, parse_header
from shapeopt.cad.readers.table import UNDECODABLE, UNIT_NAMES, Row, convert_numbers, split_rows
from shapeopt.cad.topology.projection import find_projection
from shapeopt.errors import InputError
from shapeopt.units import METRES_PER_UNIT, UNSPECIFIED, get_conversion_factor

ELEMENT_SEPARATOR = 999.0
"""MSES and XFOIL separate the elements of a wing by the row `999.0 999.0`."""
_TITLE_UNIT_PATTERN = re.compile(
    r"\b(?:units?|(?:coordinates|dimensions|lengths) (?:are )?in)\b[\s:=,;\[(]*+([^\s,;.\])]+)"
)
_OPENFAST_PATTERN = re.compile(r"\s*(\S+)\s+NumCoords\b", re.IGNORECASE)
_SUMMARY_PATTERN = re.compile(r"total|sum\b|average|mean\b|min\b|max\b|count\b", re.IGNORECASE)
_CORRUPT_CELL_PATTERN = re.compile(
    r"|n/?a|nan|null|none|-?inf|#\S*|[~<>]\s*[-+.,\d]+|[-+.,\d]+\s*[*?]|[-+.,\d?oOl]+|[-+]?\d*[.,]\d*[^\d\s]{1,2}\d*",
    re.IGNORECASE,
)
"""Matches a missing value, a spreadsheet's error, or a number with a typing error."""
_NO_VALUE_PATTERN = re.compile(r"\.{2,}|-{2,}")


class _Boundary(NamedTuple):
    """What precedes the data row at index `start`, where a block starts."""

    start: int

    title: str
    separator: Row | None


def read_sketch(path: Path, config: ReadConfig) -> Sketch:
    """Read the points in a text file, and split them into outlines."""
    # DOS files end at Ctrl-Z, which arbitrary bytes may follow.
    text = path.read_text(encoding="utf-8-sig", errors="replace").partition("\x1a")[0]
    if "\0" in text:
        raise InputError("not UTF-8 text: save it as CSV UTF-8")
    sketch = Sketch()
    rows, delimiter = split_rows(_extract_openfast_section(text.splitlines(), sketch))
    columns = find_columns(rows)
    data, boundaries = _select_data_rows(rows, columns, delimiter)
    preamble = " ".join(row.text for row in rows[: data[0].number - 1]).casefold()
    title_unit = next(iter(_TITLE_UNIT_PATTERN.findall(preamble)), "")
    unit = columns.unit or UNIT_NAMES.get(title_unit, "")
    values = _convert_rows(data, columns, delimiter, unit, config, sketch)
    blocks = _make_blocks(data, values, boundaries, columns, sketch)
    curves = build_curves(blocks, config, sketch)

    is_table = columns.header is not None and delimiter != " " and "%" not in columns.header.text
    has_scale = (
        sketch.units != UNSPECIFIED
        or title_unit == UNSPECIFIED
        or config.units
        or config.default_units
    )
    if not (is_table or has_scale) and _is_percent_chord(curves):
        sketch.add_warning(
            "percent_chord", "x runs to 100, read as per cent of the chord: divided by 100"
        )
        curves = [Curve(points / 100, layer) for points, layer in curves]
    sketch.layers = sorted({curve.layer for curve in curves} - {""})
    selected = config.selected_layers
    sketch.curves = [
        curve for curve in curves if not selected or curve.layer.casefold() in selected
    ]
    return sketch


def _is_percent_chord(curves: Sequence[Curve]) -> bool:
    points = np.vstack([curve.points for curve in curves])
    has_fractions = (points[:, 1] != np.round(points[:, 1])).mean() > 0.5
    is_airfoil = all(airfoil.is_selig_order(curve.points[:-1]) for curve in curves)
    return bool(has_fractions and is_airfoil and airfoil.has_chord(points, 100))


def _extract_openfast_section(lines: list[str], sketch: Sketch) -> list[str]:
    """Blank all but the outline of an OpenFAST file, whose first point is a reference point."""
    for index, line in enumerate(lines[:200]):
        if match := _OPENFAST_PATTERN.match(line):
            if not re.fullmatch(r"[1-9]\d{0,8}", match[1], re.ASCII):
                raise InputError(
                    f"NumCoords is {match[1]}: this file has no coordinates of its own"
                )
            following = enumerate(lines[index + 1 :], index + 1)
            indices = [k for k, text in following if text.strip()[:1] not in "!#%"]
            kept = set(indices[1 : int(match[1])])
            # Authors often leave the reference point out of the count.
            for extra in indices[int(match[1]) :]:
                if not re.fullmatch(r"\s*[-+.\deE]+[\s,]+[-+.\deE]+\s*", lines[extra]):
                    break
                kept.add(extra)
            sketch.add_note("OpenFAST format: the first point is the aerodynamic reference")
            return [text if k in kept else "" for k, text in enumerate(lines)]
    return lines


def _select_data_rows(
    rows: list[Row], columns: Columns, delimiter: str
) -> tuple[list[Row], list[_Boundary]]:
    """Return the rows that hold a point, and the boundaries between their blocks."""
    data: list[Row] = []
    boundaries: list[_Boundary] = []
    title, separator, is_interrupted = "", None, True
    first_line = columns.header.number if columns.header else 0
    for row in rows:
        quantities = [row.get_quantity(column) for column in columns.coordinates]
        is_summary = bool(row.cells and _SUMMARY_PATTERN.match(row.cells[0]))
        is_point = all(quantities) and row.number > first_line and not is_summary
        if is_point and (data or not _is_domain_line(row, rows, columns)):
            if is_interrupted:
                boundaries.append(_Boundary(len(data), title, separator if data else None))
            data.append(row)
            title, separator, is_interrupted = "", None, False
            continue
        cells = [row.get_cell(column) for column in columns.coordinates]
        if any(quantities) and any(map(_NO_VALUE_PATTERN.fullmatch, cells)):
            continue
        follows_gap, is_interrupted = is_interrupted and bool(data), True
        if not any(row.cells):
            continue
        if header := parse_header(row, rows[row.number : row.number + 20]):
            _check_repeated_header(header, columns)
        elif not all(cell.strip("[]() ").casefold() in UNIT_NAMES for cell in cells):
            title = " ".join(filter(None, row.cells))
        if row.is_comment:
            continue
        expects_point = separator is None if data else columns.header is not None
        if (
            row.number > first_line
            and not is_summary
            and _is_damaged(row, columns, delimiter, expects_point, follows_gap)
        ):
            raise make_row_error(row)
        if not header and not re.fullmatch(r"\d+", title):
            separator = separator or row
    if len(data) < 2:
        raise InputError("no outline was found: the file has no rows of x and y")
    return data, boundaries


def _is_domain_line(row: Row, rows: list[Row], columns: Columns) -> bool:
    """Return whether a row holds the four or five domain limits below an MSES file's title."""
    following = next((other for other in rows[row.number : row.number + 5] if other.cells), row)
    count = len(row.numeric_columns)
    return columns.header is None and count >= 4 and len(following.numeric_columns) < count


def _is_damaged(
    row: Row, columns: Columns, delimiter: str, expects_point: bool, follows_gap: bool
) -> bool:
    """Return whether a row is a point with a missing or mistyped coordinate, and not a title.

    `expects_point` is true below a header or a point, and `follows_gap` after an empty row.
    """
    quantities = [row.get_quantity(column) for column in columns.coordinates]
    cells = [row.get_cell(k) for k, q in zip(columns.coordinates, quantities, strict=True) if not q]
    if not any(quantities):
        return False
    is_corrupt = all(_CORRUPT_CELL_PATTERN.fullmatch(cell[:40]) for cell in cells)
    is_full_width = len(row.cells) > max(columns.coordinates)
    if delimiter != " ":
        if expects_point:
            is_labelled = bool(re.search(r"[^\W\d]{3}", row.get_cell(columns.coordinates[0])))
            is_title = is_labelled and quantities[0] is None and follows_gap
            return is_corrupt or not is_title
        return is_corrupt and is_full_width and (all(cells) or columns.header is not None)
    # In text separated by spaces, an integer beside a word is part of a title or of prose.
    has_decimals = any(q and re.search(r"[.,]\d", q.digits) for q in quantities)
    is_short = len(row.cells) <= max(columns.coordinates) + 1
    is_candidate = expects_point or (is_full_width and row.number > 1)
    return is_corrupt and has_decimals and is_short and is_candidate


def _check_repeated_header(header: Columns, columns: Columns) -> None:
    if (
        header.header is None
        or columns.header is None
        or header.header.number <= columns.header.number
    ):
        return
    if header.coordinates != columns.coordinates or header.unit not in ("", columns.unit):
        raise InputError(
            f"the header in line {header.header.number} differs from that in line "
            f"{columns.header.number}: use the same columns and units in every block"
        )


def _convert_rows(
    data: list[Row], columns: Columns, delimiter: str, unit: str, config: ReadConfig, sketch: Sketch
) -> FloatArray:
    """Return the (rows, columns) coordinates in one unit, which becomes the sketch's."""
    quantities = [q for row in data for k in columns.coordinates if (q := row.quantities[k])]
    line_numbers = np.repeat([row.number for row in data], len(columns.coordinates)).tolist()
    values = convert_numbers([q.digits for q in quantities], line_numbers, delimiter)
    suffixes = dict.fromkeys(q.unit for q in quantities if q.unit)
    for name in (unit, *suffixes):
        if name and name not in METRES_PER_UNIT and config.units not in METRES_PER_UNIT:
            raise InputError(
                "a unit has a character that is not UTF-8, probably a micro sign in Windows-1252: "
                "save the file in the UTF-8 encoding, or set `units='um'`"
                if name == UNDECODABLE
                else f"the unit of column {name!r} is not one of {', '.join(METRES_PER_UNIT)}: "
                "convert the numbers, or set `units`"
            )
    unit = unit or next(iter(suffixes), "")
    if unit in METRES_PER_UNIT:
        sketch.units = unit
        if suffixes.keys() - {unit}:
            factors = {name: get_conversion_factor(name, unit) for name in (unit, *suffixes)}
            values *= [factors[quantity.unit or unit] for quantity in quantities]
    limits.check_coordinates(values)
    return values.reshape(len(data), -1)


def _make_blocks(
    data: list[Row],
    values: FloatArray,
    boundaries: list[_Boundary],
    columns: Columns,
    sketch: Sketch,
) -> list[Block]:
    line_numbers = [row.number for row in data]
    labels = [tuple(map(row.get_cell, columns.loop)) for row in data]
    stations: FloatArray = np.zeros(len(data))
    if columns.axes == "xyz":
        values, stations = _project_points(values, sketch)
    elif values.shape[1] > 2:
        points = _stack_surfaces(values, columns)
        return [Block(points=points, layers=[""] * len(points), line_numbers=line_numbers * 2)]
    layer = columns.layer
    layers = ["" if layer is None else row.get_cell(layer).removeprefix("'") for row in data]
    is_separator = (values == ELEMENT_SEPARATOR).all(axis=1)
    if np.abs(values[~is_separator]).max(initial=0) > ELEMENT_SEPARATOR / 5:
        is_separator[:] = False
    is_dropped = is_separator.copy()
    if (
        not is_separator[0]
        and not columns.loop
        and airfoil.starts_with_counts(values[~is_separator])
    ):
        is_dropped[0] = True
    if is_dropped.all():
        raise InputError("no outline was found: the file has no rows of x and y")

    loop_starts, last_label = (
        set(np.flatnonzero(is_separator | np.append(False, np.diff(stations) != 0)).tolist()),
        None,
    )
    for index, label in enumerate(labels):
        if any(label):
            loop_starts |= {index} if last_label not in (None, label) else set()
            last_label = label
    starts = {boundary.start: boundary for boundary in boundaries}
    if columns.loop and all(map(any, labels)):  # Empty rows within a labelled loop mean nothing.
        starts = {k: boundary for k, boundary in starts.items() if boundary.separator or not k}
    blocks = []
    for start, stop in pairwise(sorted({*starts, *loop_starts, len(data)})):
        _, title, separator = starts.get(start, _Boundary(start, "", None))
        rows = [index for index in range(start, stop) if not is_dropped[index]]
        if rows:
            block = Block(
                points=values[rows],
                layers=[layers[k] for k in rows],
                line_numbers=[line_numbers[k] for k in rows],
                title=title,
                separator=separator,
                starts_loop=start in loop_starts,
                station=float(stations[start]),
            )
            blocks.append(block)
    return blocks


def _project_points(values: FloatArray, sketch: Sketch) -> tuple[FloatArray, FloatArray]:
    """Project x, y, z points, and return the station of each if they are sections along an axis."""
    if np.ptp(values, axis=0).all():
        for axis in (2, 1, 0):
            starts = np.flatnonzero(np.diff(values[:, axis])) + 1
            if np.diff([0, *starts, len(values)]).min() >= 3:
                return np.delete(values, axis, axis=1), values[:, axis]
    return values @ find_projection([values], sketch), np.zeros(len(values))


def _stack_surfaces(values: FloatArray, columns: Columns) -> FloatArray:
    """Convert the columns x, upper y, lower y, or two pairs of x and y, to Lednicer order."""
    upper, lower = values[:, :2], values[:, [0, 2] if values.shape[1] == 3 else [2, 3]]
    points = np.vstack([upper, lower])
    thickness = upper[:, 1] - lower[:, 1]
    is_closed_at_one_end = np.abs(thickness[[0, -1]]).min() <= 0.5 * np.abs(thickness).max()
    is_ordered = abs(thickness.sum()) > 0.98 * np.abs(thickness).sum()
    is_airfoil = airfoil.is_monotonic(upper[:, 0]) and is_ordered and is_closed_at_one_end
    if not (is_airfoil or columns.axes) or len(airfoil.split_surfaces(points)) != 2:
        raise InputError(
            f"the file has {values.shape[1]} columns of coordinates, which are not an upper and a "
            "lower surface: keep one x and one y column, and name them in a header"
        )
    return points
