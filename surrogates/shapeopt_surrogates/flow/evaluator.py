"""The `flow` evaluator: a rotor's mean torque, power and force coefficients."""

from dataclasses import dataclass
from typing import ClassVar

from shapeopt.errors import InputError
from shapeopt.geometry.shape import Shape
from shapeopt.protocols import Metric, Result
from shapeopt_surrogates.flow.fidelities import LEVELS
from shapeopt_surrogates.flow.fidelities import get_resolution as get_resolution
from shapeopt_surrogates.flow.limits import REYNOLDS_LIMITS, TSR_LIMITS
from shapeopt_surrogates.flow.resolution import Resolution
from shapeopt_surrogates.operating_point import DEFAULT_REYNOLDS, DEFAULT_TSR


@dataclass(frozen=True)
class FlowEvaluator:
    """Two-dimensional URANS around a rotor that rotates counter-clockwise about the origin.

    The free stream is along +x, and D is twice the swept radius.

    Attributes:
        tsr: Tip-speed ratio. At zero the rotor is parked as it is drawn.
        reynolds: Reynolds number U D / nu.

    Raises:
        InputError: `tsr` or `reynolds` is out of range.
    """

    tsr: float = DEFAULT_TSR
    reynolds: float = DEFAULT_REYNOLDS

    version: ClassVar[str] = "1"
    metric_definitions: ClassVar[tuple[Metric, ...]] = (
        Metric("cp", "Power coefficient Cp"),
        Metric("ct", "Torque coefficient Ct"),
        Metric("tsr", "Tip-speed ratio"),
        Metric("cp_error", "Uncertainty of Cp"),
        Metric("ct_error", "Uncertainty of Ct"),
        Metric("cd", "Drag coefficient"),
        Metric("cl", "Side force coefficient"),
        Metric("force_max", "Peak force coefficient"),
        Metric("ct_min", "Minimum Ct over azimuth"),
        Metric("ct_max", "Maximum Ct over azimuth"),
        Metric("ripple", "Torque ripple in Ct"),
        Metric("reynolds", "Reynolds number"),
        Metric("cells", "Mesh size", "cells"),
        Metric("revolutions", "Run length", "revolutions"),
    )

    def __post_init__(self) -> None:
        if self.tsr != 0 and not TSR_LIMITS[0] <= self.tsr <= TSR_LIMITS[1]:
            raise InputError(
                "the tip-speed ratio must be 0, or from {:g} to {:g}".format(*TSR_LIMITS)
                + f", not {self.tsr:g}"
            )
        if not REYNOLDS_LIMITS[0] <= self.reynolds <= REYNOLDS_LIMITS[1]:
            raise InputError(
                "the Reynolds number must be from {:.0e} to {:.0e}".format(*REYNOLDS_LIMITS)
                + f", not {self.reynolds:.2g}"
            )

    @property
    def fidelities(self) -> tuple[str, ...]:
        """Names of the fidelity levels, cheapest first."""
        return tuple(LEVELS)

    def prepare(self) -> None:
        """Load the compiled kernels, or compile them on first use on a machine."""
        from shapeopt_surrogates.flow.scoring import load_kernels

        load_kernels()

    def evaluate(self, shape: Shape, fidelity: str | Resolution = "standard") -> Result:
        """Solve the flow around a rotor until its mean torque has converged.

        Args:
            shape: The rotor's cross-section, in any unit, with its axis at the origin.
            fidelity: One of `fidelities`, or a custom Resolution.

        Returns:
            The metrics of `metric_definitions`. For a running rotor, the arrays `ct`, `cd` and
            `cl` hold the phase-averaged coefficients against `angle`, the rotation from the
            drawing in degrees. A rotor that cannot be solved gives a failed Result.

        Raises:
            InputError: `fidelity` is unknown.
        """
        from shapeopt_surrogates.flow.scoring import solve_rotor

        return solve_rotor(shape, self.tsr, self.reynolds, get_resolution(fidelity))[0]
