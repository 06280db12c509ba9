"""The distribution of wind speed over a year, from Weibull parameters or from measurements."""

import math
import re
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ConfigDict
from scipy.special import gammainc

from shapeopt.arrays import FloatArray
from shapeopt.errors import InputError
from shapeopt.problems.rotor.turbine.config import SiteTable
from shapeopt.problems.rotor.turbine.csv_table import CsvTable, read_csv_table

BIN_COUNT = 100
WEIBULL_TAIL_EXPONENT = 25.0
"""The bins end where (speed / scale)^k reaches this value."""
MAX_MEASURED_SPEED = 75.0
"""In m/s. A higher value is a logger's error code or has other units."""

# Metres per second in one unit, and the pattern that names the unit in a heading.
SPEED_UNITS = {
    "m/s": (1.0, r"m ?/ ?s(ec)?|m[ _.]?s(-1|\^-1|⁻¹)?|mps|m_per_s"),
    "km/h": (1 / 3.6, r"km ?/ ?hr?|km[ _]?h|km?ph"),
    "mph": (0.44704, r"mph|mi ?/ ?h|miles"),
    "knots": (1852 / 3600, r"knots?|kn|kts?|knoten|sknt"),
    "ft/s": (0.3048, r"ft ?/ ?s|fps|ft_s"),
}

_SPEED_HEADING = re.compile(r"speed|wind|veloc|spd|geschw|vitesse|sknt|^(ws|v|u|ff)(?![a-z])")
_OTHER_HEADING = re.compile(r"dir|richt|gust|max|min(?!ute)|std|dev|sigma|chill|flag|qual|deg|°")
_WEIGHT_HEADING = re.compile(r"hours|freq|count|probab|percent|fraction|occurr|%")
_ERROR_CODE = re.compile(r"-?9{2,}(\.9+|\.0)")


class WindDistribution(BaseModel):
    """A histogram of the speeds between cut-in and cut-out.

    Attributes:
        speeds: Cube root of the mean cubed speed in each bin, in m/s, which conserves energy.
        probabilities: Fraction of the year in each bin. Their sum is at most 1.
        mean_speed: Annual mean over all speeds, in m/s.
        description: The origin of the distribution, for reports.
    """

    model_config = ConfigDict(frozen=True)

    speeds: tuple[float, ...]
    probabilities: tuple[float, ...]
    mean_speed: float
    description: str

    @property
    def energy_fractions(self) -> FloatArray:
        """The fraction of the wind's kinetic energy in each bin."""
        energies = np.array(self.probabilities) * np.array(self.speeds) ** 3
        return np.asarray(energies / energies.sum())

    @property
    def design_speed(self) -> float:
        """The energy-weighted geometric mean speed in m/s, at which a rotor is solved.

        An effect that is linear in log(Re) averages to zero about this speed.
        """
        return float(np.exp(self.energy_fractions @ np.log(self.speeds)))


def build_wind_distribution(site: SiteTable) -> WindDistribution:
    """Return the distribution that a `[site]` table describes.

    Raises:
        InputError: If the wind file cannot be used, or no wind lies between cut-in and cut-out.
    """
    cut_in, cut_out = site.cut_in_speed, site.cut_out_speed or math.inf
    if site.wind_file:
        speeds, weights, description = read_wind_file(
            site.wind_file, site.wind_column, site.wind_units
        )
        weights = weights / weights.sum()
        mean_speed = float(weights @ speeds)
        counted = (speeds >= cut_in) & (speeds <= cut_out)
        speeds, weights = speeds[counted], weights[counted]
        probabilities = np.histogram(speeds, BIN_COUNT, weights=weights)[0]
        moments = np.histogram(speeds, BIN_COUNT, weights=weights * speeds**3)[0]
    else:
        assert site.mean_speed
        mean_speed, k = site.mean_speed, site.weibull_shape
        description = f"Weibull k = {k:g}"
        scale = mean_speed / math.gamma(1 + 1 / k)
        upper = max(min(cut_out, scale * WEIBULL_TAIL_EXPONENT ** (1 / k)), cut_in)
        exponents = (np.linspace(cut_in, upper, BIN_COUNT + 1) / scale) ** k
        probabilities = -np.diff(np.exp(-exponents))
        moments = scale**3 * math.gamma(1 + 3 / k) * np.diff(gammainc(1 + 3 / k, exponents))
    occupied = (probabilities > 1e-12) & (moments > 0)
    if not occupied.any():
        raise InputError(
            f"the site has no wind between `cut_in_speed` {cut_in:g} and `cut_out_speed` "
            f"{cut_out:g} m/s: its mean speed is {mean_speed:.3g} m/s"
        )
    return WindDistribution(
        speeds=_round_values(np.cbrt(moments[occupied] / probabilities[occupied])),
        probabilities=_round_values(probabilities[occupied]),
        mean_speed=mean_speed,
        description=description,
    )


def read_wind_file(
    path: Path, column: str | None = None, units: str | None = None
) -> tuple[FloatArray, FloatArray, str]:
    """Read a time series of speeds, or a table of hours or frequencies by speed.

    Every sample of a time series has the same weight. Missing values and loggers' error codes
    (-999, 99.9 and other runs of nines) are left out, and counted in the description.

    Args:
        path: The CSV file.
        column: Heading of the speed column. By default, the only one that names a mean speed.
        units: A key of `SPEED_UNITS`. By default, what the file states, or else m/s.

    Returns:
        The (n,) speeds in m/s, their (n,) weights, and a description of what was read.

    Raises:
        InputError: If the speed column or its units are ambiguous, or a value is not a speed.
    """

    def is_speed_heading(heading: str) -> bool:
        if column:
            return heading.casefold().startswith(column.strip().casefold())
        heading = heading.casefold()
        return bool(_SPEED_HEADING.search(heading)) and not _OTHER_HEADING.search(
            re.sub(r"\d+.?min", "", heading)
        )

    table = read_csv_table(path, "wind", is_speed_heading)
    indices = [i for i, heading in enumerate(table.headings) if is_speed_heading(heading)]
    if column:
        indices = [
            i for i in indices if table.headings[i].casefold() == column.casefold()
        ] or indices
    elif not indices and len(table.headings) <= 1:
        indices = table.numeric_columns
    elif not indices:  # A heading such as "Avg (kts)" names only the unit.
        indices = [
            i
            for i, h in enumerate(table.headings)
            if _find_units(h) and is_speed_heading(f"speed {h}")
        ]
    if len(indices) != 1:
        headings = ", ".join(map(repr, table.headings)) or "several columns and no header"
        problem = f"no single column {column!r}" if column else "no single speed column"
        raise InputError(f"{path} has {problem}: set `wind_column` to a heading. It has {headings}")
    heading = table.headings[indices[0]] if table.headings else ""
    stated = _find_units(heading) or _find_units(table.preamble)
    if (units and stated and units not in stated) or (not units and len(stated) > 1):
        conflict = f", but `wind_units` is {units}" if units else ": set `wind_units`"
        raise InputError(f"{path} states speeds in {' and '.join(stated)}{conflict}")
    file_units = units or (stated[0] if stated else "m/s")
    values = []
    for line_number, value in table.iterate_column(indices[0], "speed"):
        if value is None or _ERROR_CODE.fullmatch(str(value)):
            value = math.nan
        elif not 0 <= value * SPEED_UNITS[file_units][0] <= MAX_MEASURED_SPEED:
            raise InputError(
                f"{path}, line {line_number}: the speed {value:g} {file_units} is not between 0 "
                f"and {MAX_MEASURED_SPEED:g} m/s. Leave a missing value empty"
            )
        values.append(value)
    speeds = np.array(values) * SPEED_UNITS[file_units][0]
    is_valid = np.isfinite(speeds)
    if not is_valid.any():
        raise InputError(f"{path}: every value in the speed column is missing")
    weights = _read_weights(table, speeds)
    description = (
        f"{is_valid.sum():,} {'samples' if weights is None else 'speed bins'} in {path.name}"
    )
    description += f", {'in' if units or stated else 'taken to be in'} {file_units}"
    if missing_count := int((~is_valid).sum()):
        description += f"; {missing_count:,} missing ({missing_count / len(speeds):.0%}) left out"
    weights = np.ones_like(speeds) if weights is None else weights
    return speeds[is_valid], weights[is_valid], description


def _find_units(text: str) -> list[str]:
    return [
        name
        for name, (_, pattern) in SPEED_UNITS.items()
        if re.search(rf"(?<![a-z])({pattern})(?![a-z])", text.casefold())
    ]


def _read_weights(table: CsvTable, speeds: FloatArray) -> FloatArray | None:
    """Return the hours or frequencies of a table with sorted speeds, or None for a time series."""
    steps = np.diff(speeds)
    if not ((steps > 0).all() or (steps < 0).all()):
        return None
    for index, heading in enumerate(table.headings):
        if _WEIGHT_HEADING.search(heading.casefold()):
            weights = np.array([value or 0.0 for _, value in table.iterate_column(index, heading)])
            if weights.min() < 0 or not weights.any():
                raise InputError(f"{table.path}: the column {heading!r} is negative or all zero")
            is_elapsed_time = len(weights) > 3 and np.ptp(np.diff(weights)) == 0 < np.ptp(weights)
            return None if is_elapsed_time else weights
    return None


def _round_values(values: FloatArray) -> tuple[float, ...]:
    """Round to 10 digits, so that a run's fingerprint does not depend on the maths library."""
    return tuple(float(f"{value:.10g}") for value in values)
