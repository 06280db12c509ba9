import numpy as np
import pytest
import shapely

from shapeopt.dataset.variations import Variations
from shapeopt.geometry import Mark, Shape
from shapeopt.geometry.outline import compute_outline_distances
from shapeopt_generators.classic import sandia_rotor

LIMIT = shapely.box(-500, -500, 500, 500)


def draw_plate_holes(count):
    box = shapely.box(-100, -100, 100, 100)
    marks = (Mark("EDGE", shapely.LineString(box.exterior.coords)),)
    variations = Variations.of(Shape.of(box - shapely.box(-18, -18, 18, 18), "mm", marks))
    random = np.random.default_rng(0)
    return [box - variations.draw(0.1, random, LIMIT).polygons for _ in range(count)]


@pytest.mark.parametrize("seed", range(5))
def test_variations_preserve_marked_edges(seed):
    face = shapely.LineString([(10.3, 0), (47, 0)])
    tube = shapely.box(0, 0, 60, 40) - shapely.box(4, 4, 56, 36)
    shape = Shape.of(tube, "mm", (Mark("mount", face),))
    varied = Variations.of(shape).draw(0.1, np.random.default_rng(seed), LIMIT)
    assert (varied.regions, varied.holes, varied.polygons.is_valid) == (1, 1, True)
    vertices = shapely.get_coordinates(face.segmentize(0.1))
    assert compute_outline_distances(vertices, varied).max() < 1e-9
    assert (varied.polygons ^ shape.polygons).area > 0.1 * shape.area


@pytest.mark.parametrize(
    "shape",
    [sandia_rotor(), Shape.of(shapely.box(-3, -2, 3, 2) - shapely.box(-2, -1, 2, 1))],
    ids=["rotor", "tube"],
)
def test_variations_keep_rotational_symmetry(shape):
    varied = Variations.of(shape, 2).draw(0.1, np.random.default_rng(0), LIMIT)
    assert (varied.polygons ^ varied.rotated(180).polygons).area < 1e-6 * varied.area
    assert (varied.polygons ^ shape.polygons).area > 0.05 * varied.area


def test_variations_range_from_square_to_round_holes():
    roundness = [4 * np.pi * hole.area / hole.length**2 for hole in draw_plate_holes(40)]
    assert min(roundness) < np.pi / 4 < 0.96 < max(roundness)


def test_variations_bend_single_edges():
    fractions = [hole.area / hole.convex_hull.area for hole in draw_plate_holes(40)]
    assert min(fractions) < 0.95
