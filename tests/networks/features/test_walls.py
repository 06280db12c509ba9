import numpy as np
import pytest
import shapely

from shapeopt.geometry.frame import Frame
from shapeopt.geometry.raster import rasterise
from shapeopt.geometry.shape import Shape
from shapeopt.networks.features.distances import find_edgels
from shapeopt.networks.features.walls import find_walls


def trace_lines(lines, orders):
    """Return the walls, with y up, and the order found in an image of `lines`."""
    shape = Shape.of(shapely.MultiLineString(lines).buffer(4))
    image = rasterise(shape, Frame(-256, 256, 1, 512))
    walls, order = find_walls(image, find_edgels(image), 4, orders)
    return walls[walls[:, 0, 2] > 0] * [1, -1, 1], order


def test_crossing_walls_are_traced_from_end_to_end():
    lines = [[(-200, -20), (150, 60)], [(-30, -150), (10, 120)]]
    for wall, line in zip(trace_lines(lines, (1,))[0], lines, strict=True):
        assert np.array(sorted(wall[[0, -1], :2].tolist())) == pytest.approx(np.array(line), abs=1)
        assert np.median(wall[:, 2]) == pytest.approx(4, abs=0.1)


def test_copies_count_once_and_a_wall_through_the_centre_is_halved():
    [wall], order = trace_lines([[(-200, -50), (200, 50)]], (2, 3))
    assert order == 2
    assert sorted(np.hypot(*wall[[0, -1], :2].T)) == pytest.approx([0, np.hypot(200, 50)], abs=1.5)
    assert not len(trace_lines([[(20, -50), (200, 50)]], (2, 3))[0])


def test_highest_matching_order_is_selected():
    spokes = np.outer(np.exp(2j * np.pi * np.arange(3) / 3), [40, 200 + 30j])
    walls, order = trace_lines(np.stack([spokes.real, spokes.imag], 2).tolist(), (1, 2, 3))
    assert (len(walls), order) == (1, 3)
