"""Display of a run's metrics: labels, units and numbers."""

import re

from shapeopt.study.outcome import Outcome

SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"


def format_number(value: float, digit_count: int = 4) -> str:
    """Format a value to `digit_count` significant digits, without an exponent below 1e9."""
    rounded = float(f"{value:.{digit_count}g}")
    return format(rounded, ",.0f" if 100 <= abs(rounded) < 1e9 and not rounded % 1 else "g")


def format_metric_heading(outcome: Outcome, name: str) -> str:
    """Return a metric's label with its unit, such as `Mass (kg)`."""
    metric = outcome.get_metric(name)
    unit = re.sub(r"\^(\d)", lambda match: SUPERSCRIPTS[int(match[1])], metric.unit)
    return f"{metric.label} ({unit})" if unit else metric.label
