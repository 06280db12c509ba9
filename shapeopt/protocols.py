"""The protocols and records that connect shapeopt's packages and plug-ins."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol, runtime_checkable

from shapeopt.arrays import FloatArray
from shapeopt.geometry.shape import Shape

__all__ = [
    "DescriptiveEncoding",
    "Encoding",
    "Evaluator",
    "Family",
    "InvertibleEncoding",
    "Metric",
    "Parameter",
    "Predictor",
    "ProgressCallback",
    "Result",
    "ResultWarning",
    "Status",
    "get_metric_definition",
    "get_point_count",
    "get_point_values",
]

Status = Literal["ok", "invalid", "diverged", "timeout", "crashed"]
type ProgressCallback = Callable[[float, str], None]
"""Receives the completed fraction of the work (0 to 1) and a one-line description."""

SENTINEL_MAGNITUDE = 1e30
"""Metrics of at least this magnitude are failure sentinels: 1e30, FLT_MAX, 1e300, DBL_MAX."""


def _replace_surrogates(text: object) -> str:
    """Replace the lone surrogates of undecodable bytes, which no journal or file accepts."""
    return str(text).encode(errors="replace").decode()


@dataclass(frozen=True)
class ResultWarning:
    """A caveat on a successful evaluation.

    Attributes:
        code: Stable identifier in snake case that programs match, such as `not_converged`.
        message: Description for the user, with the relevant values.
    """

    code: str
    message: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "message", _replace_surrogates(self.message))


@dataclass(frozen=True)
class Metric:
    """The label and unit with which a metric is displayed.

    Attributes:
        name: Key in `Result.metrics`.
        label: Display name, such as `Power coefficient`.
        unit: Unit symbol, or empty if dimensionless. `{length}` stands for the length unit of
            the evaluated shape, as in `{length}^4`.
    """

    name: str
    label: str
    unit: str = ""

    def format_unit(self, length_unit: str) -> str:
        """Return the unit symbol for a shape that is measured in `length_unit`, such as `mm`."""
        return self.unit.replace("{length}", length_unit)


@dataclass(frozen=True)
class Result:
    """The outcome of one evaluation.

    Only a Result with status `ok` has metrics. An `ok` Result with a metric that is NaN, infinite
    or a failure sentinel (a magnitude of 1e30 or more, such as DBL_MAX) becomes `diverged`.

    Attributes:
        status: `ok`, or the kind of failure.
        metrics: Scalar outputs by name.
        arrays: Array outputs by name, such as torque against azimuth.
        message: The cause of a failure, or free text from the solver.
        cpu_seconds: CPU time of the evaluation. A worker measures it if the evaluator leaves it 0.
        warnings: Caveats on a success, each with a code.
    """

    status: Status
    metrics: Mapping[str, float] = field(default_factory=dict)
    arrays: Mapping[str, FloatArray] = field(default_factory=dict)
    message: str = ""
    cpu_seconds: float = 0.0
    warnings: tuple[ResultWarning, ...] = field(default=(), kw_only=True)

    def __post_init__(self) -> None:
        metrics = {name: float(value) for name, value in self.metrics.items()} if self.ok else {}
        # The negated comparison is also true for NaN.
        unusable = {n: value for n, value in metrics.items() if not abs(value) < SENTINEL_MAGNITUDE}
        message = self.message
        if unusable:
            kind = "a failure sentinel" if all(map(math.isfinite, unusable.values())) else None
            values = ", ".join(f"{name} = {value:g}" for name, value in unusable.items())
            metrics, message = {}, f"{kind or 'not a finite number'}: {values}"
            object.__setattr__(self, "status", "diverged")
        object.__setattr__(self, "metrics", metrics)
        object.__setattr__(self, "message", _replace_surrogates(message))
        object.__setattr__(self, "warnings", tuple(self.warnings))

    @property
    def ok(self) -> bool:
        """Whether the evaluation succeeded."""
        return self.status == "ok"


@runtime_checkable
class Evaluator(Protocol):
    """Scores shapes.

    Write an evaluator as a frozen dataclass or a pydantic model. Its fields are its options: the
    keys of the study file's `[evaluator]` table, and part of the fingerprint that a resumed run
    must match. These members are optional:

    - `version` (str): Change it whenever the same shape and options would get another score. It
      is part of the fingerprint, so that scores of two versions never mix in one run.
    - `metric_definitions` (tuple of `Metric`): Labels and units of its metrics.
    - `check_available()`: Raises InputError if it cannot run on this machine, without solving.
    - `prepare()`: Called once in each worker, outside the timeout, for imports and compilation.
    """

    @property
    def fidelities(self) -> tuple[str, ...]:
        """Names of its fidelity levels, cheapest first."""

    def evaluate(self, shape: Shape, fidelity: str) -> Result:
        """Score `shape` at one of `fidelities`.

        A design that cannot be scored gives a failed Result, not an exception.
        """


def get_metric_definition(evaluator: object, name: str) -> Metric:
    """Return the label and unit of one of an evaluator's metrics.

    Args:
        evaluator: Any evaluator, with or without `metric_definitions`.
        name: Key in `Result.metrics`.

    Returns:
        The evaluator's definition, or else a Metric whose label is `name`, without a unit.
    """
    definitions: Sequence[Metric] = getattr(evaluator, "metric_definitions", ())
    return next((metric for metric in definitions if metric.name == name), Metric(name, name))


def get_point_count(evaluator: object) -> int:
    """Return the number of operating points at which `evaluator` scores each design."""
    return int(getattr(evaluator, "point_count", 1))


def get_point_values(
    metrics: Mapping[str, float], name: str, point_count: int
) -> tuple[float, ...]:
    """Return a metric's value at every operating point. A constraint must hold for each.

    Args:
        metrics: Metrics of a successful Result.
        name: The metric. The name of a per-point value, such as `stress_2`, selects that point.
        point_count: Number of operating points, from `get_point_count`.

    Returns:
        The values `<name>_1` to `<name>_<point_count>` of a multipoint Result, or else the single
        value of `name`.

    Raises:
        KeyError: If `metrics` has no `name`.
    """
    point_names = [f"{name}_{number}" for number in range(1, point_count + 1)]
    if point_count > 1 and all(point_name in metrics for point_name in point_names):
        return tuple(metrics[point_name] for point_name in point_names)
    return (metrics[name],)


@dataclass(frozen=True)
class Parameter:
    """One design variable of a family.

    Attributes:
        name: Key in the mapping that `Family.build` receives.
        low: Lower bound, inclusive.
        high: Upper bound, inclusive.
        step: Grid spacing, or None for a continuous variable.
    """

    name: str
    low: float
    high: float
    step: float | None = None


class Family(Protocol):
    """A parametric generator of shapes."""

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """Its design variables."""

    @property
    def units(self) -> str:
        """Length unit of its shapes, such as `mm`."""

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """(x0, y0, x1, y1) of a box that contains every member, in `units`."""

    def build(self, values: Mapping[str, float]) -> Shape:
        """Return the member with these parameter values, given by parameter name."""


class Encoding(Protocol):
    """Maps genomes, which are vectors of `dimension` numbers, to shapes."""

    @property
    def dimension(self) -> int:
        """Length of a genome."""

    @property
    def identity(self) -> str:
        """A string that changes whenever the same genome would decode to another shape."""

    @property
    def examples(self) -> FloatArray:
        """(n, dimension) genomes that decode to valid shapes, in arbitrary order.

        They define the search's initial population, step sizes and trust region.
        """

    def decode(self, genomes: FloatArray) -> list[Shape]:
        """Return one unrepaired, possibly empty Shape for each row of (n, dimension) `genomes`."""


@runtime_checkable
class InvertibleEncoding(Encoding, Protocol):
    """An Encoding that also maps shapes to genomes."""

    def encode(self, shapes: Sequence[Shape]) -> FloatArray:
        """Return the (len(shapes), dimension) genomes that best reconstruct `shapes`."""


@runtime_checkable
class DescriptiveEncoding(Encoding, Protocol):
    """An Encoding that computes geometric descriptors much faster than it decodes shapes."""

    def compute_descriptors(self, genomes: FloatArray) -> FloatArray:
        """Return (n, k) descriptors on a common scale. Similar shapes have similar rows."""


class Predictor(Protocol):
    """A surrogate model that predicts the score of genomes that have not been evaluated."""

    def fit(self, genomes: FloatArray, scores: FloatArray) -> None:
        """Fit the model to (n, dimension) `genomes` and their (n,) `scores`."""

    def predict(self, genomes: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the (n,) predictive mean and standard deviation for (n, dimension) `genomes`."""
