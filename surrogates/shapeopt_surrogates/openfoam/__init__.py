"""Independent verification of a rotor in OpenFOAM. It shares no mesher or numerics with `flow`."""

from shapeopt_surrogates.openfoam.evaluator import OpenFoamEvaluator
from shapeopt_surrogates.openfoam.results import read_case

__all__ = ["OpenFoamEvaluator", "read_case"]
