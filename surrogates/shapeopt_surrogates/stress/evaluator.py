"""The `stress` evaluator. Importing this module loads neither numpy nor scikit-fem."""

from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from pydantic import Field

from shapeopt.errors import make_unknown_name_error
from shapeopt.options import LOWER_CASE, Positive, Table, option
from shapeopt_surrogates.stress.conditions import Load, Material, Support, list_load_cases

if TYPE_CHECKING:
    from shapeopt.geometry.shape import Shape
    from shapeopt.protocols import Metric, Result
    from shapeopt_surrogates.stress.solution import StressSolution

MESH_SCALES = {"draft": 1.0, "standard": 0.5, "fine": 0.25}
CASE_METRICS = (
    ("stress_max", "Peak von Mises stress", "MPa"),
    ("displacement", "Largest displacement", "{length}"),
    ("compliance", "Compliance", "N {length}"),
)


class StressOptions(Table):
    """The keys of `[evaluator]` that the `stress` evaluator takes."""

    plane: Annotated[Literal["stress", "strain"], LOWER_CASE] = option(
        "Plane stress for a thin plate, or plane strain for a long prism.", default="stress"
    )
    critical_distance: Positive | None = option(
        "Distance from a sharp inside corner at which its stress is read.",
        unit="mm",
        default_text="0.1% of the part's longer side",
        example="0.2",
    )
    mesh_scale: Annotated[Positive, Field(le=1)] = option(
        "Factor on every element size, for a convergence study.", default=1.0
    )


class StressEvaluator(StressOptions):
    """Scores a part by linear plane elasticity on quadratic finite elements.

    The metrics are `stress_max` (von Mises, MPa), `displacement` (the shape's unit) and
    `compliance` (N times that unit), each of the worst load case; with several cases also of
    each, as `stress_max_<case>`. A density adds `mass` (kg) and `frequency` (the first in-plane
    natural frequency, Hz), and a yield strength adds `safety_factor`.
    """

    version: ClassVar[str] = "1"

    thickness: Positive = option("Thickness of the part.", default=..., unit="mm")
    material: Material = option("The material.", default=...)
    loads: Annotated[tuple[Load, ...], Field(min_length=1)] = option("The loads.", default=...)
    supports: tuple[Support, ...] = option(
        "The supports. Loads in equilibrium need none.", default=()
    )

    @property
    def fidelities(self) -> tuple[str, ...]:
        """The mesh levels; each halves the element size of the one before."""
        return tuple(MESH_SCALES)

    @property
    def layers(self) -> tuple[str, ...]:
        """The layers that carry a support or a load."""
        layers = [support.layer for support in self.supports] + [load.layer for load in self.loads]
        return tuple(dict.fromkeys(layers))

    @property
    def metric_definitions(self) -> tuple[Metric, ...]:
        """The label and unit of each metric that this material and these loads give."""
        from shapeopt.protocols import Metric

        metrics = [Metric(*definition) for definition in CASE_METRICS]
        if self.material.yield_strength:
            metrics.append(Metric("safety_factor", "Safety factor against yield"))
        if self.material.density:
            metrics.append(Metric("mass", "Mass", "kg"))
            metrics.append(Metric("frequency", "First in-plane natural frequency", "Hz"))
        if len(cases := list_load_cases(self.loads)) > 1:
            for name, label, unit in CASE_METRICS:
                metrics += [Metric(f"{name}_{case}", f"{label}, {case}", unit) for case in cases]
        return tuple(metrics)

    def prepare(self) -> None:
        """Import the solver, so that no evaluation's timeout includes that."""
        import shapeopt_surrogates.stress.solution  # noqa: F401

    def solve_shape(self, shape: Shape, fidelity: str = "standard") -> StressSolution:
        """Solve a part and return its fields.

        Args:
            shape: The part, with a mark for each support and load.
            fidelity: One of `fidelities`.

        Returns:
            The mesh, displacements and stresses.

        Raises:
            InputError: If `fidelity` is unknown.
            ModelError: If the part cannot be solved; the message names the cause.
        """
        from shapeopt_surrogates.stress.solution import StressSolution

        if fidelity not in MESH_SCALES:
            raise make_unknown_name_error("fidelity", fidelity, MESH_SCALES)
        return StressSolution(shape, self, self.mesh_scale * MESH_SCALES[fidelity])

    def evaluate(self, shape: Shape, fidelity: str = "standard") -> Result:
        """Score `shape` at `fidelity`. A part that cannot be solved gives an `invalid` Result."""
        from shapeopt.protocols import Result
        from shapeopt_surrogates.stress.meshing import ModelError

        try:
            return Result("ok", self.solve_shape(shape, fidelity).compute_metrics())
        except ModelError as error:
            return Result("invalid", message=str(error))
