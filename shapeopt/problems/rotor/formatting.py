"""Formats the evaluations of one rotor for the terminal."""

from collections.abc import Sequence

from shapeopt.problems.records import TextTable
from shapeopt.problems.rotor.tasks import RotorEvaluation
from shapeopt.problems.scores import list_messages, peak
from shapeopt.units import UNSPECIFIED

COLUMNS = {
    "cp": ("Cp", ".3f"),
    "cp_error": ("+-", ".3f"),
    "ct": ("Ct", ".3f"),
    "ct_min": ("min Ct", ".3f"),
    "ripple": ("ripple", ".3f"),
    "watts": ("power (W)", ".4g"),
    "torque": ("torque (N m)", ".4g"),
    "rpm": ("speed (rpm)", ".4g"),
}
"""Heading and format specification of each metric in the table."""
AZIMUTHS_PER_ROW = 12


def format_rotor_evaluations(group: Sequence[RotorEvaluation]) -> list[str | TextTable]:
    """Format the set-up, one row for each tip-speed ratio, and the warnings and failures."""
    solved = sorted((entry for entry in group if entry.result.ok), key=lambda entry: entry.tsr)
    blocks: list[str | TextTable] = [*_format_setup(group[0], solved)]
    if solved:
        blocks.append(_build_metric_table(solved))
    if maximum := peak(solved):
        blocks.append(f"Interpolated peak: Cp {maximum[1]:.3f} at TSR {maximum[0]:.2f}.")
    elif sum(entry.tsr > 0 for entry in solved) > 2:
        blocks.append("The peak is not between these tip-speed ratios.")
    for entry in solved:
        blocks += _format_convergence(entry) if entry.tsr else _format_static_torque(entry)
    ratios_by_message: dict[str, list[str]] = {}
    for entry in group:
        result = entry.result
        failure = [f"{result.status}: {result.message}"]
        for message in list_messages(result) if result.ok else failure:
            ratios_by_message.setdefault(message, []).append(f"{entry.tsr:g}")
    blocks += [f"At TSR {', '.join(r)}: {text}." for text, r in ratios_by_message.items()]
    return blocks + (group[0].site.format_results() if group[0].site else [])


def _format_setup(entry: RotorEvaluation, solved: Sequence[RotorEvaluation]) -> list[str]:
    if not (mounting := entry.mounting):
        return []
    units = mounting.rotor.units.replace(UNSPECIFIED, "in the file's units")
    lines = [
        f"Axis at ({mounting.axis[0]:.6g}, {mounting.axis[1]:.6g}), {mounting.axis_source}. "
        f"Swept diameter {mounting.diameter:.4g} {units}.",
        f"It rotates {mounting.sense}, {mounting.sense_source}.",
    ]
    if point := entry.point:
        lines.append(
            f"{point.fluid.capitalize()} at {point.speed:.4g} m/s on a rotor of diameter "
            f"{point.diameter:.4g} m and height {point.height:.4g} m, without end losses."
        )
    if solved:
        cpu_seconds = sum(each.result.cpu_seconds for each in solved)
        reynolds = solved[0].result.metrics["reynolds"]
        lines.append(f"Reynolds number {reynolds:,.0f}; {entry.fidelity}; {cpu_seconds:.3g} CPU s.")
    return lines


def _build_metric_table(solved: Sequence[RotorEvaluation]) -> TextTable:
    names = [name for name in COLUMNS if any(name in entry.result.metrics for entry in solved)]
    rows = [(f"{entry.tsr:g}", *map(entry.result.metrics.get, names)) for entry in solved]
    return TextTable(rows, dict(COLUMNS[name] for name in names), "TSR")


def _format_static_torque(entry: RotorEvaluation) -> list[str | TextTable]:
    azimuths, ct = entry.result.arrays["angle"], entry.result.arrays["ct"]
    blocks: list[str | TextTable] = ["Static torque, by degrees of rotation from the drawing:"]
    for first in range(0, len(azimuths), AZIMUTHS_PER_ROW):
        window = slice(first, first + AZIMUTHS_PER_ROW)
        columns = {f"{azimuth:.0f}": ".2f" for azimuth in azimuths[window]}
        blocks.append(TextTable([("Ct", *ct[window])], columns, "azimuth"))
    if stalled := ", ".join(f"{azimuth:.0f}" for azimuth in azimuths[ct <= 0]):
        return [*blocks, f"The rotor does not start from {stalled} degrees."]
    return [*blocks, "It is positive at each of these azimuths."]


def _format_convergence(entry: RotorEvaluation) -> list[str | TextTable]:
    if not entry.convergence:
        return []
    reference_cp, results = entry.result.metrics["cp"], {"as solved": entry.result}
    rows, failures = [], []
    for name, result in (results | dict(entry.convergence)).items():
        if result.ok:
            cells, cp, error = (result.metrics[key] for key in ("cells", "cp", "cp_error"))
            rows.append((name, cells, cp, error, cp - reference_cp))
        else:
            failures.append(f"With {name}: {result.status}: {result.message}")
    columns = {"cells": ".0f", "Cp": ".3f", "+-": ".3f", "change": "+.3f"}
    return [TextTable(rows, columns, f"Sensitivity at TSR {entry.tsr:g}"), *failures]
