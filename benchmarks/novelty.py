"""The distance from the shipped model's training rotors to others, such as published optima.

    python benchmarks/novelty.py ROTOR...

Rotors sweep a circle of 1 and are compared with a tip on the x axis. A distance is the farthest
that either outline lies from the other, in diameters.
"""

import sys

import numpy as np

from shapeopt import read_shape
from shapeopt.dataset.families import build_member, sample_parameters
from shapeopt.dataset.parallel import map_in_parallel
from shapeopt.geometry.outline import compute_deviation
from shapeopt.geometry.shape import Shape
from shapeopt.planning.families import make_family
from shapeopt_surrogates.flow.rotor import Body

TRAINING_SAMPLE_COUNT = 30_000  # As in the Makefile's target `model`.


def normalise_pose(rotor):
    return Shape.of(Body.of(rotor).outline.simplify(0.001))


if __name__ == "__main__":
    family, rotors = (
        make_family("mixed"),
        [normalise_pose(read_shape(path)) for path in sys.argv[1:]],
    )

    def compute_distances(row):
        sample = normalise_pose(build_member(family, row))
        return [compute_deviation(sample, rotor) for rotor in rotors]

    table = np.array(
        list(
            map_in_parallel(
                compute_distances, sample_parameters(family, TRAINING_SAMPLE_COUNT, seed=0)
            )
        )
    )
    for path, column in zip(sys.argv[1:], table.T, strict=True):
        print(f"{path}: nearest {column.min():.3f}, median {np.median(column):.3f}")
