"""The evaluator that scores a design at several operating points."""

from dataclasses import dataclass, replace
from statistics import fmean

from shapeopt.errors import InputError
from shapeopt.geometry.shape import Shape
from shapeopt.protocols import Evaluator, Metric, Result
from shapeopt.workers.serve import prepare_evaluator


@dataclass(frozen=True)
class MultipointEvaluator:
    """Runs one evaluator for each operating point, and aggregates their metrics.

    A metric is the mean over the points, or the minimum or maximum if its name ends in `_min` or
    `_max`. `<name>_1`, `<name>_2` and so on are the per-point values, on which constraints are
    checked (see `shapeopt.protocols.get_point_values`). A failure at any point fails the design.

    Attributes:
        points: The evaluator of each operating point.
    """

    points: tuple[Evaluator, ...]

    @property
    def fidelities(self) -> tuple[str, ...]:
        """Names of the fidelity levels that every point has, cheapest first."""
        return tuple(
            fidelity
            for fidelity in self.points[0].fidelities
            if all(fidelity in point.fidelities for point in self.points)
        )

    @property
    def point_count(self) -> int:
        """Number of operating points."""
        return len(self.points)

    @property
    def metric_definitions(self) -> tuple[Metric, ...]:
        """The first point's definitions, and one for each per-point value."""
        definitions: tuple[Metric, ...] = getattr(self.points[0], "metric_definitions", ())
        per_point = (
            Metric(f"{metric.name}_{number}", f"{metric.label} at point {number}", metric.unit)
            for metric in definitions
            for number in range(1, self.point_count + 1)
        )
        return (*definitions, *per_point)

    def prepare(self) -> None:
        """Prepare the evaluator of every point."""
        for point in self.points:
            prepare_evaluator(point)

    def evaluate(self, shape: Shape, fidelity: str) -> Result:
        """Score `shape` at every point, and stop at the first failure."""
        results: list[Result] = []
        cpu_seconds = 0.0
        for number, point in enumerate(self.points, 1):
            result = point.evaluate(shape, fidelity)
            cpu_seconds += result.cpu_seconds
            if not result.ok:
                message = f"at operating point {number}: {result.message}"
                return replace(result, message=message, cpu_seconds=cpu_seconds)
            results.append(result)
        messages = dict.fromkeys(result.message for result in results if result.message)
        warnings = dict.fromkeys(warning for result in results for warning in result.warnings)
        return Result(
            "ok",
            _aggregate_metrics(results),
            message="; ".join(messages),
            cpu_seconds=cpu_seconds,
            warnings=tuple(warnings),
        )


def _aggregate_metrics(results: list[Result]) -> dict[str, float]:
    """Return the aggregate and the per-point values of each metric that every point reports."""
    names = [name for name in results[0].metrics if all(name in r.metrics for r in results)]
    metrics = {}
    for name in names:
        values = [result.metrics[name] for result in results]
        extremes = {"_min": min(values), "_max": max(values)}
        metrics[name] = extremes.get(name[-4:], fmean(values))
        for number, value in enumerate(values, 1):
            if (point_name := f"{name}_{number}") in names:
                raise InputError(
                    f"the evaluator reports both {name!r} and {point_name!r}, but with several "
                    f"`points` {point_name!r} is the value of {name!r} at point {number}: rename "
                    "one of the two metrics"
                )
            metrics[point_name] = value
    return metrics
