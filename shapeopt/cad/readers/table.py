"""Splits text into cells and parses numbers, as spreadsheets and solvers write them."""

import csv
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shapeopt.arrays import FloatArray
from shapeopt.errors import InputError

DELIMITERS = ("\t", ";", "|", ",", " ")
SAMPLE_LINE_COUNT = 500
MAX_LINE_LENGTH = 10_000
UNDECODABLE = "\ufffd"
UNIT_NAMES = {
    name: unit
    for unit, names in {
        "m": "m metre metres meter meters",
        "cm": "cm centimetre centimetres centimeter centimeters",
        "mm": "mm millimetre millimetres millimeter millimeters",
        "um": "um \u03bcm micron microns micrometre micrometres micrometer micrometers",
        "in": 'in inch inches " \u2033',
        "ft": "ft foot feet",
        UNDECODABLE: f"{UNDECODABLE}m",
    }.items()
    for name in names.split()
}
"""Case-folded names. A micro sign that is not UTF-8 decodes to the replacement character."""

# A spreadsheet's #N/A, #DIV/0! or #### in the x column, in any language, starts no comment.
# Capitals followed by a space and an integer are a title, such as "#NACA 2412".
_ERROR_CELL_PATTERN = re.compile(
    r"\s*#(?![-+.\d])(?:[^\sa-z,;|]{2,}(?: *[\t,;|]| +(?=\S*[.,]\d))"
    r"|(?:[^\sa-z]+[!?]|[^\sa-z]/[^\sa-z]|NV|#{2,}) )[\s,;|]*+[-+.,]*+\d[-+.,\deE\s;|]*$"
)
_COMMENT_PATTERN = re.compile(r"\s*(?:#|!|%|//)+")
_TRAILING_COMMENT_PATTERN = re.compile(
    r"(?<=[\d.])(?<!/0)\s*(?:!|//|#(?![A-Z#\u00a1\u00bf])).*|\s#\s.*"
)
_GROUPED_PATTERN = re.compile(r"[-+]?[1-9]\d?\d?(?:[ \u00a0\u202f'\u2019]\d{3})+(?:[.,]\d*)?")
_UNIT_PATTERN = "|".join(sorted(map(re.escape, UNIT_NAMES), key=len, reverse=True))
_QUANTITY_PATTERN = re.compile(
    rf"[(\[]?([-+]?[\d.,][\d.,' \u00a0\u202f\u2019]*?(?:[ed][-+]?\d+)?)\s*({_UNIT_PATTERN})?[)\]]?"
)
_DETACHED_UNIT_PATTERN = re.compile(rf"(?<=[\d.]) (?=(?:{_UNIT_PATTERN})(?: |$))", re.IGNORECASE)
_POINT_NUMBER_PATTERN, _COMMA_NUMBER_PATTERN = (
    re.compile(
        rf"[-+]?((\d+|[1-9]\d?\d?({group}\d{{3}})+)({mark}\d*)?|{mark}\d+)([eE][-+]?\d+)?", re.ASCII
    )
    for mark, group in ((r"\.", ","), (",", r"\."))
)


class Quantity(NamedTuple):
    """A numeric cell: its digits, with any decimal comma, and its unit suffix or ""."""

    digits: str
    unit: str = ""


class Row(NamedTuple):
    """One line: its one-based number, its text, its cells, and the numbers among them."""

    number: int
    text: str
    cells: list[str]
    quantities: list[Quantity | None]
    is_comment: bool

    @property
    def numeric_columns(self) -> tuple[int, ...]:
        """The indices of the numeric cells."""
        return tuple(index for index, quantity in enumerate(self.quantities) if quantity)

    def get_cell(self, column: int) -> str:
        """Return the text in `column`, which is empty beyond the end of the line."""
        return self.cells[column] if column < len(self.cells) else ""

    def get_quantity(self, column: int) -> Quantity | None:
        """Return the number in `column`, if there is one."""
        return self.quantities[column] if column < len(self.quantities) else None


def split_rows(lines: Sequence[str]) -> tuple[list[Row], str]:
    """Split lines at the delimiter that gives most of them two or more numbers.

    Returns:
        One row for each line, and the delimiter.
    """
    sample = [line for line in lines if line.strip()]
    sample = sample[:: len(sample) // SAMPLE_LINE_COUNT + 1]

    def count_numeric_rows(delimiter: str) -> int:
        rows = (_parse_row(0, line, delimiter) for line in sample if delimiter in line + " ")
        return sum(len(row.numeric_columns) >= 2 and not _has_merged_numbers(row) for row in rows)

    try:
        delimiter = max(DELIMITERS, key=count_numeric_rows)
        return [_parse_row(k, line, delimiter) for k, line in enumerate(lines, 1)], delimiter
    except csv.Error as error:
        raise InputError(f"not a table of coordinates: {error}") from None


def parse_quantity(cell: str) -> Quantity | None:
    """Parse a number that may have brackets, digit groups, a Fortran exponent or a unit."""
    if _POINT_NUMBER_PATTERN.fullmatch(cell):
        return Quantity(cell)
    match = _QUANTITY_PATTERN.fullmatch(cell.casefold()) if len(cell) < 100 else None
    if not match:
        return None
    digits = match[1].replace("d", "e")
    if _GROUPED_PATTERN.fullmatch(digits):
        digits = re.sub(r"[^-+\d.,]", "", digits)
    if _POINT_NUMBER_PATTERN.fullmatch(digits) or _COMMA_NUMBER_PATTERN.fullmatch(digits):
        return Quantity(digits, UNIT_NAMES.get(match[2] or "", ""))
    return None


def convert_numbers(
    cells: Sequence[str], line_numbers: Sequence[int], delimiter: str
) -> FloatArray:
    """Convert digit strings, which must agree on whether the decimal mark is a point or a comma.

    Raises:
        InputError: The marks are mixed or ambiguous. The message names the line.
    """
    with_comma = next((index for index, cell in enumerate(cells) if "," in cell), None)
    if with_comma is None:
        return np.array(cells, float)
    needs_comma, needs_point = (
        next((index for index, cell in enumerate(cells) if not pattern.fullmatch(cell)), None)
        for pattern in (_POINT_NUMBER_PATTERN, _COMMA_NUMBER_PATTERN)
    )
    if needs_comma is not None and needs_point is not None:
        raise InputError(
            f"line {line_numbers[needs_comma]} has a decimal comma ({cells[needs_comma]}) and line "
            f"{line_numbers[needs_point]} a decimal point ({cells[needs_point]}): use only one"
        )
    if needs_point is not None:
        return np.array([cell.replace(",", "") for cell in cells], float)
    if needs_comma is None and delimiter != ";":
        raise InputError(
            f"line {line_numbers[with_comma]}: the comma in {cells[with_comma]} may mark decimals "
            "or thousands: save the numbers with a decimal point and no thousands separator"
        )
    return np.array([cell.replace(".", "").replace(",", ".") for cell in cells], float)


def _parse_row(number: int, text: str, delimiter: str) -> Row:
    line = text[:MAX_LINE_LENGTH].replace("\u2212", "-")
    comment = _COMMENT_PATTERN.match(line)
    is_comment = bool(comment) and not _ERROR_CELL_PATTERN.match(line[:200])
    line = line[comment.end() :] if comment and is_comment else line
    if "#" in line or "!" in line or "//" in line:
        line = _TRAILING_COMMENT_PATTERN.sub("", line)
    if delimiter == " ":
        cells = _split_words(line)
    else:
        cells = [
            cell.strip()
            for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
        ]
    quantities = [None if is_comment else parse_quantity(cell) for cell in cells]
    return Row(number, text, cells, quantities, is_comment)


def _split_words(line: str) -> list[str]:
    """Split at white space, keeping `x [mm]` and `2.5 mm` together."""
    line = re.sub(r'(?<!\S)"([^"]*)"', r"\1", line.replace(";", " "))
    line = " ".join(re.sub(r",(?=\s|$)|(?<=\.\d)(\d*+),(?=[-+]?\d*+\.)", r"\1 ", line).split())
    line = re.sub(r" (?=[\[(][^-+.\d])", "", _DETACHED_UNIT_PATTERN.sub("", line))
    # Fixed-width columns leave no space before a minus sign.
    return re.sub(r"(\.\d{3,}+)(?=-\d*+\.\d)", r"\1 ", line).split()


def _has_merged_numbers(row: Row) -> bool:
    """Return whether a cell holds several numbers, as under the wrong delimiter."""
    return any(
        quantity is None and re.fullmatch(r"[-+\d.,eE]++[\s;|]++[-+\d.,eE\s;|]+", cell)
        for cell, quantity in zip(row.cells, row.quantities, strict=True)
    )
