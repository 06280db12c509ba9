import numpy as np
import pytest
import shapely

from shapeopt.encodings.corrected import CorrectedEncoding, check_resolution
from shapeopt.encodings.residual import fit_residual
from shapeopt.errors import InputError
from shapeopt.geometry.frame import Frame
from shapeopt.geometry.outline import compute_deviation
from shapeopt.geometry.shape import Shape
from shapeopt.protocols import DescriptiveEncoding, InvertibleEncoding
from shapeopt_generators.classic import sandia_rotor


class BoxEncoding:
    """Draws only centred rectangles; a genome is the width and the height."""

    dimension, identity = 2, "boxes"
    examples = np.random.default_rng(0).normal((100, 60), 10, (200, 2))

    def encode(self, shapes):
        return np.array([np.ptp(np.reshape(shape.bounds, (2, 2)), axis=0) for shape in shapes])

    def decode(self, genomes):
        return [Shape.of(shapely.box(-w / 2, -h / 2, w / 2, h / 2), "mm") for w, h in genomes]


PLAIN_PLATE = Shape.of(shapely.box(-50, -30, 50, 30), "mm")
PLATE = Shape.of(shapely.box(-46, -26, 46, 26).buffer(4) - shapely.Point(20, 5).buffer(6), "mm")


def test_start_decodes_exactly_and_its_neighbours_keep_what_the_encoder_misses():
    encoding = CorrectedEncoding(BoxEncoding(), [PLATE])
    assert isinstance(encoding, InvertibleEncoding) and not isinstance(
        encoding, DescriptiveEncoding
    )
    offsets = np.array([[1e-12, 0], [0.01, 0], [4, 0], [30, 0]])
    start, near, wider, far = encoding.decode(encoding.start_genomes + offsets)
    assert start.digest == PLATE.digest and compute_deviation(near, PLATE) < 0.4
    assert (wider.regions, wider.holes) == (1, 1) and wider.extent == pytest.approx(104, abs=0.5)
    assert far.digest == BoxEncoding().decode([[130, 60]])[0].digest


def test_starts_with_the_same_code_are_told_apart():
    encoding = CorrectedEncoding(BoxEncoding(), [PLATE, PLAIN_PLATE])
    assert [shape.holes for shape in encoding.decode(encoding.start_genomes)] == [1, 0]
    assert encoding.identity != CorrectedEncoding(BoxEncoding(), [PLATE]).identity


def test_misplaced_thin_walls_are_moved_and_a_missing_one_is_added():
    vane = shapely.LineString([(0.2, -0.1), (0.35, -0.2)]).buffer(0.0075)
    original = Shape.of(sandia_rotor(overlap=0.2).rotated(2).polygons | vane)
    residual = fit_residual(sandia_rotor(), original)
    assert compute_deviation(residual.apply_correction(sandia_rotor()), original) < 0.004
    # Walls that have moved by more than their thickness stay whole, and leave nothing behind.
    moved = residual.apply_correction(sandia_rotor().rotated(4))
    assert (moved.regions, moved.holes) == (3, 0) and moved.area == pytest.approx(
        original.area, 0.1
    )


def test_empty_reconstruction_is_corrected_to_the_original():
    empty = Shape.of(shapely.MultiPolygon(), "mm")
    assert compute_deviation(fit_residual(empty, PLATE).apply_correction(empty), PLATE) < 1e-9


def test_baseline_outside_the_frame_or_thinner_than_a_pixel_is_refused():
    frame = Frame(-64, 64, 2, 64, "mm")
    check_resolution(PLATE, frame)
    with pytest.raises(InputError, match="outside the dataset's images"):
        check_resolution(PLATE.translated(30, 0), frame)
    with pytest.raises(InputError, match="thinner than half a pixel"):
        check_resolution(Shape.of(PLATE.polygons.boundary.buffer(0.3), "mm"), frame)
