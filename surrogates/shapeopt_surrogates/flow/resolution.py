"""The discretisation settings of a flow solve."""

from dataclasses import dataclass, replace
from typing import Self


@dataclass(frozen=True, kw_only=True)
class Resolution:
    """Mesh sizes, time step and stopping rule. Lengths are in swept diameters D.

    Attributes:
        first_cell: Distance from the wall to the centres of the wall cells.
        wall_spacing: Cell length along a flat wall.
        max_turning_angle: Angle in radians through which the wall may turn within one cell.
        growth_rate: Cell size growth per unit wall distance (dimensionless).
        max_core_cell_size: Largest cell size within the swept circle.
        wake_growth_rate: Cell size growth per unit distance from that circle (dimensionless).
        steps: Minimum number of time steps per revolution.
        warm_up: Time in D / U for which the wake develops before averaging starts.
        tolerance: Doubling the run length must change Cp by less than this.
        min_windows: Minimum number of averaging windows.
        max_windows: Maximum number of averaging windows. A flow that has not converged by then is
            reported as a mean with its standard error.
        converged_windows: Number of consecutive windows after which the criterion must hold.
        domain: Radius of the mesh.
    """

    first_cell: float
    wall_spacing: float
    max_turning_angle: float
    growth_rate: float
    max_core_cell_size: float
    wake_growth_rate: float
    steps: int
    warm_up: float
    tolerance: float
    min_windows: int
    max_windows: int
    converged_windows: int
    domain: float = 40.0

    def refined(self, factor: float) -> Self:
        """Return a copy whose cells are `factor` times shorter, with the same `first_cell`."""
        return replace(
            self,
            wall_spacing=self.wall_spacing / factor,
            max_turning_angle=self.max_turning_angle / factor,
            growth_rate=self.growth_rate / factor,
            max_core_cell_size=self.max_core_cell_size / factor,
            wake_growth_rate=self.wake_growth_rate / factor,
        )
