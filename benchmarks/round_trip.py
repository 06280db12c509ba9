"""The change in a rotor's Cp when it is rasterised at 512 pixels, traced and repaired.

    python benchmarks/round_trip.py [ROTOR ...] [--fidelity standard]

The Sandia rotor always comes first. The target is a change of at most 0.005.
"""

import argparse

from shapeopt import read_shape
from shapeopt.geometry.contour import trace_image
from shapeopt.geometry.frame import Frame
from shapeopt.geometry.outline import compute_deviation
from shapeopt.geometry.raster import rasterise
from shapeopt.problems.rotor import rotor_repair
from shapeopt_generators.classic import sandia_rotor
from shapeopt_surrogates.flow import FlowEvaluator


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rotors", nargs="*", help="files of rotors that sweep a circle of 1")
    parser.add_argument("--fidelity", default="standard")
    options = parser.parse_args()
    frame = Frame.around((-0.5, -0.5, 0.5, 0.5), 512, "m")
    rotors = {"Sandia": sandia_rotor()} | {path: read_shape(path) for path in options.rotors}
    for name, rotor in rotors.items():
        traced = rotor_repair()(trace_image(rasterise(rotor, frame), frame))
        before, after = (
            FlowEvaluator().evaluate(shape, options.fidelity).metrics["cp"]
            for shape in (rotor, traced)
        )
        deviation = compute_deviation(rotor, traced)
        print(
            f"Cp {before:.4f}, change {after - before:+.4f}, outline within {deviation:.4f}  {name}"
        )


if __name__ == "__main__":
    main()
