import numpy as np
import pytest
import shapely

from shapeopt.geometry.frame import Frame
from shapeopt.geometry.raster import rasterise
from shapeopt.geometry.shape import Shape
from shapeopt.networks.features.distances import (
    GRID_SIDE,
    compute_grid_distances,
    find_edgels,
    get_cell_centres,
    sample_distances,
)


@pytest.mark.parametrize(("size", "thickness"), [(512, 0.014), (200, 0.2)])
def test_distances_to_a_ring_are_within_a_fifteenth_of_a_pixel(size, thickness):
    centre, radius = np.array([0.47, 0.52]), 0.3
    ring = shapely.Point(centre[0], -centre[1]).buffer(radius, 512).exterior.buffer(thickness / 2)
    image = rasterise(Shape.of(ring), Frame(0, 0, 1 / size, size))
    edgels = find_edgels(image)
    samples = sample_distances(image, edgels)

    def measure_pixel_errors(points, actual):
        expected = np.abs(np.hypot(*(points - centre).T) - radius) - thickness / 2
        return np.abs(actual - expected) * size

    grid_distances = compute_grid_distances(image, edgels)
    grid_errors = measure_pixel_errors(get_cell_centres(GRID_SIDE), grid_distances)
    assert np.percentile(grid_errors, 99.5) < 1 / 15
    assert np.percentile(measure_pixel_errors(samples[:, :2], samples[:, 2]), 99) < 1 / 15


def test_blank_and_full_images_have_distances_of_one_sign():
    blank, full = np.zeros((32, 32), np.uint8), np.full((64, 64), 255, np.uint8)
    assert (compute_grid_distances(blank, find_edgels(blank)) == 1).all()
    distances = compute_grid_distances(full, find_edgels(full)).reshape(GRID_SIDE, GRID_SIDE)
    assert distances[0, 16] == pytest.approx(-1 / 64) and distances.max() < 0
