"""The rotor model that ships with shapeopt."""

from pathlib import Path

import numpy as np
import pytest

import shapeopt
from shapeopt.dataset.families import build_member, sample_parameters
from shapeopt.geometry.outline import compute_deviation
from shapeopt.geometry.raster import rasterise
from shapeopt.planning.families import make_family
from shapeopt_generators.classic import sandia_rotor


@pytest.fixture(scope="module")
def encoder():
    return shapeopt.load_encoder()


def test_later_trials_cut_the_first_error_to_a_third(encoder):
    family = make_family("mixed")
    shapes = [build_member(family, row) for row in sample_parameters(family, 12, seed=7)]
    images = np.array([rasterise(shape, encoder.frame) for shape in shapes])
    trials = encoder.model.run_trials(images)
    first, last = (
        np.median(list(map(compute_deviation, shapes, encoder.decode(trial[1]), strict=True)))
        for trial in (trials[0], trials[-1])
    )
    assert last < first / 3 and last < 0.005
    assert encoder.path.stat().st_size < 10e6


@pytest.mark.parametrize("order", [2, 3])
def test_rotors_of_either_order_are_reproduced_and_can_be_searched(encoder, order):
    rotor = sandia_rotor(buckets=order)
    [genome] = encoder.encode(rotor)
    assert genome[-1] == order and compute_deviation(encoder.decode(genome)[0], rotor) < 0.003
    restricted = encoder.restrict_to_symmetry(order)
    assert len(restricted.examples) > 150 and restricted.identity != encoder.identity
    blends = (restricted.examples[:20] + restricted.examples[20:40]) / 2
    blends[:, -1] = 5 - order
    for shape in restricted.decode(blends):
        assert shape.polygons.is_valid and 0.25 < shape.swept_radius < 0.7
        assert compute_deviation(shape, shape.rotated(360 / order)) < 1e-6


def test_other_symmetries_are_refused(encoder):
    with pytest.raises(shapeopt.InputError, match="2-fold or 3-fold"):
        encoder.restrict_to_symmetry(4)


def test_rotor_of_any_size_and_position_is_aligned_for_reconstruction(cli, encoder):
    rotor = sandia_rotor().rotated(40).scaled(0.6).translated(3, 1)
    shapeopt.write_shape(rotor, Path("rotor.dxf"))
    [result] = cli("reconstruct", "rotor.dxf", "-o", "out", "--json").json
    assert len(result["z"]) == encoder.dimension and result["nms"] < 1 and not result["warnings"]
