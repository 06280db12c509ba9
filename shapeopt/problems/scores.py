"""The entries that `evaluate` returns."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from shapeopt.geometry.shape import Shape
from shapeopt.protocols import Metric, Result


@dataclass(frozen=True, kw_only=True)
class ShapeEvaluation:
    """One shape at one operating point. A problem may return a subclass with further fields.

    Attributes:
        name: The file's path, or `shape N` for an object.
        result: The evaluator's result.
        fidelity: The fidelity level at which it was solved.
        notes: What was assumed or omitted in reading the file.
        shape: The shape that the evaluator received.
        metric_definitions: Labels and units of the metrics.
    """

    name: str
    result: Result
    fidelity: str = ""
    notes: tuple[str, ...] = ()
    shape: Shape | None = field(default=None, repr=False)
    metric_definitions: Sequence[Metric] = field(default=(), repr=False)

    def to_json(self) -> dict[str, Any]:
        """Return the entry that `shapeopt evaluate --json` prints."""
        arrays = {name: np.asarray(array).tolist() for name, array in self.result.arrays.items()}
        return {
            "shape": self.name,
            **serialise_result(self.result),
            "fidelity": self.fidelity,
            "notes": list(self.notes),
            "arrays": arrays,
        }


def serialise_result(result: Result) -> dict[str, Any]:
    """Convert a Result, without its arrays, to JSON data. `message` includes the warnings."""
    return {
        "status": result.status,
        "metrics": dict(result.metrics),
        "cpu_seconds": result.cpu_seconds,
        "message": "; ".join(list_messages(result)),
        "warnings": [asdict(warning) for warning in result.warnings],
    }


def list_messages(result: Result) -> list[str]:
    """Return a Result's message, if it has one, and the warnings that it does not repeat."""
    warnings = [w.message for w in result.warnings if w.message not in result.message]
    return [result.message, *warnings] if result.message else warnings


def group_by_shape[EntryT: ShapeEvaluation](
    evaluations: Sequence[EntryT],
) -> dict[str, list[EntryT]]:
    """Group evaluations by their shape's name, in order."""
    groups: dict[str, list[EntryT]] = {}
    for evaluation in evaluations:
        groups.setdefault(evaluation.name, []).append(evaluation)
    return groups


def get_power_curve(evaluations: Sequence[ShapeEvaluation]) -> list[tuple[float, float]]:
    """Return the sorted (`tsr`, `cp`) points of one shape, without failures and standstill."""
    metrics = (evaluation.result.metrics for evaluation in evaluations)
    return sorted((point["tsr"], point["cp"]) for point in metrics if point.get("tsr"))


def peak(scores: Sequence[ShapeEvaluation]) -> tuple[float, float] | None:
    """Interpolate the maximum of `cp` over `tsr`, with a parabola through the best three points.

    Args:
        scores: The evaluations of one shape.

    Returns:
        The estimated (`tsr`, `cp`), which no solve gave; None if the best point is at either end.
    """
    curve = np.array(get_power_curve(scores)).reshape(-1, 2)
    best_index = int(curve[:, 1].argmax()) if len(curve) else 0
    if not 0 < best_index < len(curve) - 1:
        return None
    ratios, power_coefficients = curve[best_index - 1 : best_index + 2].T
    parabola = np.polyfit(ratios, power_coefficients, deg=2)
    tsr = -parabola[1] / (2 * parabola[0])
    return float(tsr), float(np.polyval(parabola, tsr))
