"""Converts the output of a user's solver or function into a Result."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from shapeopt.arrays import FloatArray
from shapeopt.evaluators.solver_status import detect_failure
from shapeopt.protocols import Result, ResultWarning

MAX_RESULT_BYTES = 64 << 20
MAX_MESSAGE_CHARACTERS = 1000
MAX_WARNINGS = 20
# As C, Fortran and MSVC print them. They indicate divergence, not a syntax error.
NON_FINITE_LITERAL = re.compile(
    r"(?<=[:,\[])\s*[-+]?(nan(\(\w*\))?|inf(inity)?|1\.#\w+|\*+)(?=\s*[,}\]])", re.IGNORECASE
)


def read_result(path: Path) -> Result:
    """Return the Result in a solver's JSON file. A missing or malformed file is a crash."""
    if not path.is_file():
        return Result("crashed", message=f"the solver wrote no {path.name} in its directory")
    if path.stat().st_size > MAX_RESULT_BYTES:
        return Result("crashed", message=f"{path.name} is over {MAX_RESULT_BYTES >> 20} MB")
    content = path.read_bytes()
    text = content.decode(json.detect_encoding(content), errors="replace")
    try:
        output = json.loads(NON_FINITE_LITERAL.sub("NaN", text), strict=False)
        return parse_result(output, path.name)
    except (ValueError, RecursionError) as error:
        return Result("crashed", message=f"{path.name} is not valid JSON: {error}")


def parse_result(output: object, source: str) -> Result:
    """Convert a solver's output into a Result.

    Numbers become metrics, lists of numbers become arrays, and `{"a": {"b": 1}}` becomes the
    metric `a.b`. `message` and `warnings` are passed on. An entry that reports a failure, such as
    `"status": "not converged"` or `"success": false`, gives a failed Result.

    Args:
        output: A mapping, or a Result, which is returned unchanged.
        source: What produced `output`, for error messages, such as `result.json`.
    """
    if isinstance(output, Result):
        return output
    if not isinstance(output, Mapping):
        example = '{"drag": 1.5}'
        message = f"{source} must give named numbers, such as {example}, not {output!r:.60}"
        return Result("crashed", message=message)
    entries = dict(_flatten_mapping(output))
    message = _format_text(entries.pop("message", None))
    if failure := detect_failure(entries):
        status, reason = failure
        return Result(status, message=": ".join(filter(None, (f"{source} {reason}", message))))
    numbers = {name: n for name, value in entries.items() if (n := _to_array(value)) is not None}
    # MATLAB and NumPy code often gives a scalar as a list of one element.
    metrics = {name: float(array.item()) for name, array in numbers.items() if array.size == 1}
    if not metrics:
        return Result("crashed", message=f"{source} gives no number: {output!r:.200}")
    arrays = {name: array for name, array in numbers.items() if array.size > 1}
    return Result("ok", metrics, arrays, message, warnings=_parse_warnings(entries.get("warnings")))


def _flatten_mapping(
    mapping: Mapping[Any, object], prefix: str = ""
) -> Iterator[tuple[str, object]]:
    for key, value in mapping.items():
        if isinstance(value, Mapping):
            yield from _flatten_mapping(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}".encode(errors="replace").decode(), value


def _to_array(value: object) -> FloatArray | None:
    """Return a number, a quoted number or a list of numbers as an array, and otherwise None."""
    with suppress(TypeError, ValueError):
        try:
            if value is not None and not np.iscomplexobj(np.asarray(value)):
                # A masked element has no value, although its underlying data is a number.
                return np.asarray(np.ma.filled(np.ma.asarray(value, dtype=float), np.nan))
        except OverflowError:
            return np.array(math.inf)
    return None


def _format_text(value: object) -> str:
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    return "" if value is None else str(value)[:MAX_MESSAGE_CHARACTERS]


def _parse_warnings(value: object) -> tuple[ResultWarning, ...]:
    items = value if isinstance(value, list | tuple) else [value]
    return tuple(
        item if isinstance(item, ResultWarning) else ResultWarning("solver", _format_text(item))
        for item in items[:MAX_WARNINGS]
        if isinstance(item, ResultWarning | str | bytes) and item
    )
