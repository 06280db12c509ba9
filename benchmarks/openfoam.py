"""Solve the Sandia rotor in OpenFOAM, with a thin and a thick wall. Each takes a few minutes.

python benchmarks/openfoam.py [--fidelity draft]
"""

import argparse

from shapeopt_generators.classic import sandia_rotor
from shapeopt_surrogates.openfoam import OpenFoamEvaluator

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fidelity", default="draft")
    fidelity = parser.parse_args().fidelity
    for wall in (0.003, 0.015):
        result = OpenFoamEvaluator(tsr=0.8).evaluate(sandia_rotor(wall=wall), fidelity)
        print(f"wall {wall} D: {result.status}, {result.cpu_seconds:.0f} CPU s {result.message}")
        for warning in result.warnings:
            print(f"  {warning.message}")
        print("  " + ", ".join(f"{name} {value:.5g}" for name, value in result.metrics.items()))
