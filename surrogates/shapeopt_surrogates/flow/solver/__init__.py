"""The finite-volume URANS solver: data layout, compiled kernels and the time loop."""

from shapeopt_surrogates.flow.solver.simulation import Simulation

__all__ = ["Simulation"]
