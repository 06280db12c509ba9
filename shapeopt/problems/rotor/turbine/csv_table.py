"""Numeric columns of a CSV file as loggers and spreadsheets save it."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from shapeopt.errors import InputError
from shapeopt.files import require_file

MAX_FILE_BYTES = 100 << 20
MAX_PREAMBLE_ROWS = 100
DELIMITERS = "\t;|,"
"""In order of precedence: a comma beside another delimiter is a decimal comma."""
MISSING_CELLS = frozenset({"", "-", "--", "---", "na", "n/a", "#n/a", "nan", "null", "none"})

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_SUMMARY_LABEL = re.compile(r"(grand |sub)?(total|sum|average|mean|min|max)\w*:?", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class CsvTable:
    """The data rows of a CSV file.

    Attributes:
        path: The file, for messages.
        preamble: The text above the header.
        headings: The column headings, each joined with a row of units below it. Empty if the file
            has no header.
        rows: (line number, stripped cells) of each data row.
    """

    path: Path
    preamble: str
    headings: list[str]
    rows: list[tuple[int, list[str]]]

    @property
    def numeric_columns(self) -> list[int]:
        """The indices of the columns that hold a number in one of the first rows."""
        rows = self.rows[:MAX_PREAMBLE_ROWS]
        return sorted({i for _, cells in rows for i, cell in enumerate(cells) if is_number(cell)})

    def iterate_column(self, index: int, name: str) -> Iterator[tuple[int, float | None]]:
        """Yield (line number, value) for a column. A missing value is None.

        Raises:
            InputError: If a cell is neither a number nor missing. `name` describes the column.
        """
        for line_number, cells in self.rows:
            cell = cells[index] if index < len(cells) else ""
            if cell.casefold() in MISSING_CELLS:
                yield line_number, None
            elif is_number(cell):
                yield line_number, float(cell.replace(",", "."))
            else:
                raise InputError(
                    f"{self.path}, line {line_number}: the {name} {cell[:40]!r} is not a number"
                )


def is_number(cell: str) -> bool:
    """Return whether a cell is a number with a decimal point or a decimal comma."""
    return bool(_NUMBER.fullmatch(cell))


def read_csv_table(path: Path, kind: str, is_key_heading: Callable[[str], bool]) -> CsvTable:
    """Read a delimited text file, skipping title, comment, empty and summary rows.

    Args:
        path: The file, in UTF-8 or an ASCII-compatible code page.
        kind: What the file holds, for messages.
        is_key_heading: Recognises a heading that the header must contain. Without such a row, the
            header is the row above the first number.

    Raises:
        InputError: If the file is missing, too large, not text, or has no consistent data rows.
    """
    require_file(path, kind)
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path}: a {kind} file may have at most {MAX_FILE_BYTES >> 20} MB")
    text = path.read_text(encoding="utf-8-sig", errors="replace").replace("\N{MINUS SIGN}", "-")
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text: save the {kind} file as CSV UTF-8")
    lines = [line for line in text[-20_000:].splitlines() if line.strip()]
    delimiter = next((d for d in DELIMITERS if 2 * sum(d in x for x in lines) >= len(lines)), ",")
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}") from None
    rows = [(number, cells) for number, cells in rows if any(cells)]
    header_index, data_index = _find_header([cells for _, cells in rows], is_key_heading)
    if data_index is None:
        raise InputError(f"{path} holds no numbers: expected a {kind} file with a row per sample")
    header = rows[header_index][1] if header_index is not None else []
    headings = list(header)
    for _, cells in rows[header_index + 1 : data_index] if header_index is not None else ():
        headings = [" ".join([h, *cells[i : i + 1]]).strip() for i, h in enumerate(headings)]
    data_rows = []
    for line_number, cells in rows[data_index:]:
        if cells == header or cells[0].startswith("#") or _SUMMARY_LABEL.fullmatch(cells[0]):
            continue
        if len(header) == 1 and len(cells) == 2 and delimiter == "," and cells[1].isdigit():
            cells = [",".join(cells)]  # A decimal comma in a file of one column.
        if header and any(cells[len(header) :]):
            raise InputError(
                f"{path}, line {line_number}: {len(cells)} cells below {len(header)} headings. "
                "With decimal commas, separate the columns by semicolons"
            )
        data_rows.append((line_number, cells))
    preamble_rows = rows[: data_index if header_index is None else header_index]
    preamble = " ".join(cell for _, cells in preamble_rows for cell in cells)
    return CsvTable(path=path, preamble=preamble, headings=headings, rows=data_rows)


def _find_header(
    rows: list[list[str]], is_key_heading: Callable[[str], bool]
) -> tuple[int | None, int | None]:
    """Return the indices of the header row and of the first data row, or None for either."""
    header_index, key_columns = None, list[int]()
    first_numeric_index = None
    for index, cells in enumerate(rows):
        if any(map(is_number, cells)):
            first_numeric_index = index if first_numeric_index is None else first_numeric_index
            if header_index is not None and any(
                is_number(cells[i]) for i in key_columns if i < len(cells)
            ):
                # Rows in between are data with a missing value, unless they hold units.
                between = range(header_index + 1, index)
                starts = (k for k in between if any(cell[:1].isdigit() for cell in rows[k]))
                return header_index, next(starts, index)
        elif columns := [i for i, cell in enumerate(cells) if is_key_heading(cell)]:
            header_index, key_columns = index, columns
        if header_index is None and index > MAX_PREAMBLE_ROWS:
            break
    return (first_numeric_index - 1 if first_numeric_index else None), first_numeric_index
