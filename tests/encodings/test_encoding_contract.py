import numpy as np
import pytest

from shapeopt.dataset.families import build_member, sample_parameters
from shapeopt.encodings.dct import DctEncoding, get_zigzag_order
from shapeopt.encodings.fields import Field
from shapeopt.encodings.parametric import ParametricEncoding
from shapeopt.encodings.pca import PcaEncoding
from shapeopt.geometry.frame import Frame
from shapeopt.geometry.outline import compute_deviation
from shapeopt.planning.families import make_family

FAMILY = make_family("elliptical")
FRAME = Frame.around(FAMILY.bounds, 128, "m")
SHAPES = [build_member(FAMILY, row) for row in sample_parameters(FAMILY, 12, seed=0)]
FACTORIES = {
    "parametric": lambda: ParametricEncoding(FAMILY, "elliptical"),
    "dct": lambda: DctEncoding(SHAPES, Field(FRAME)),
    "dct of distance": lambda: DctEncoding(SHAPES, Field(FRAME, "distance"), 8000),
    "pca": lambda: PcaEncoding(SHAPES, Field(FRAME)),
}


@pytest.mark.parametrize("name", FACTORIES)
def test_decoding_is_repeatable_true_to_size_and_independent_of_the_batch(name):
    encoding = FACTORIES[name]()
    assert encoding.identity == FACTORIES[name]().identity
    assert encoding.examples.shape[1] == encoding.dimension
    shapes = encoding.decode(encoding.examples[:3])
    assert encoding.decode(encoding.examples[2:3])[0].digest == shapes[2].digest
    for shape in shapes:
        assert (shape.units, shape.polygons.is_valid) == ("m", True)
        assert shape.swept_radius == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("name", ["dct", "dct of distance", "pca"])
def test_example_shape_is_reconstructed(name):
    encoding = FACTORIES[name]()
    assert compute_deviation(encoding.decode(encoding.encode(SHAPES[:1]))[0], SHAPES[0]) < 0.015


def test_zigzag_order_matches_jpeg():
    rows, columns = get_zigzag_order(8)
    assert (8 * rows + columns)[:10].tolist() == [0, 1, 8, 16, 9, 2, 3, 10, 17, 24]
    assert len(np.unique(8 * rows + columns)) == 64
