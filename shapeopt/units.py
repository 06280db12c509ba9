"""Units of length."""

import math
import re

from shapeopt.errors import InputError

UNSPECIFIED = "unspecified"
METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "um": 1e-6, "in": 0.0254, "ft": 0.3048}

_LENGTH_PATTERN = re.compile(r"([-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?)\s*([a-z]*)")


def get_conversion_factor(source: str, target: str) -> float:
    """Return the factor that converts a length from `source` units to `target` units.

    Raises:
        InputError: The units differ and one of them is not a key of `METRES_PER_UNIT`.
    """
    if source == target:
        return 1.0
    if source not in METRES_PER_UNIT or target not in METRES_PER_UNIT:
        raise InputError(
            f"cannot convert {source} units to {target}: "
            f"set `units` to one of {', '.join(METRES_PER_UNIT)}"
        )
    return METRES_PER_UNIT[source] / METRES_PER_UNIT[target]


def parse_length(length: str | float, units: str = "m") -> float:
    """Convert a length such as `"600mm"` or `"2 mm"` to a number.

    Args:
        length: A number with an optional unit suffix. A bare number is already in `units`.
        units: Units of the result.

    Returns:
        The length in `units`.

    Raises:
        InputError: `length` is malformed, or has a unit while `units` is unspecified.
    """
    match = _match_length(length)
    if not match or match[2] not in {"", *METRES_PER_UNIT} or not math.isfinite(float(match[1])):
        raise InputError(
            f"{length!r} is not a length: write a number with a decimal point and one of "
            f"{', '.join(METRES_PER_UNIT)}, such as 600mm"
        )
    return float(match[1]) * get_conversion_factor(match[2] or units, units)


def parse_positive_length(name: str, length: str | float, units: str) -> float:
    """Convert the value of the parameter `name` as `parse_length` does, and require it above zero.

    Raises:
        InputError: `length` is malformed or not positive. The message names the parameter.
    """
    try:
        value = parse_length(length, units)
    except InputError as error:
        raise InputError(f"`{name}`: {error}") from None
    if value <= 0:
        raise InputError(f"`{name}` must be above zero, not {length}")
    return value


def get_length_units(length: str | float | None) -> str | None:
    """Return the unit suffix of a length such as `"600mm"`, or None if it has none."""
    match = _match_length(length)
    return match[2] if match and match[2] in METRES_PER_UNIT else None


def _match_length(length: str | float | None) -> re.Match[str] | None:
    # casefold() maps the micro sign to the Greek letter mu.
    return _LENGTH_PATTERN.fullmatch(str(length).strip().casefold().replace("\u03bc", "u"))
