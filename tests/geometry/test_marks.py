import numpy as np
import pytest
import shapely

from shapeopt.geometry.contour import trace_image
from shapeopt.geometry.frame import Frame
from shapeopt.geometry.marks import restore_marks
from shapeopt.geometry.outline import compute_outline_distances
from shapeopt.geometry.raster import rasterise
from shapeopt.geometry.shape import Mark, Shape

BOLT = shapely.Point(70, 25).buffer(5)
PLATE = shapely.box(0, 0, 100, 50) - shapely.box(10, 6, 50, 44) - BOLT
MARKS = (
    Mark("base", shapely.LineString([(100, 0), (0, 0)])),
    Mark("pad", shapely.LineString([(80, 50), (100, 50), (100, 35)])),
    Mark("bolt", shapely.LineString(BOLT.exterior.coords)),
)
TEMPLATE = Shape.of(PLATE, "mm", MARKS)


def assert_contains_marks(shape, template):
    assert shape.marks == template.marks and shape.polygons.is_valid
    for mark in template.marks:
        points = shapely.get_coordinates(mark.line.segmentize(0.1))
        assert compute_outline_distances(points, shape).max() < 1e-9


@pytest.mark.parametrize("seed", range(12))
def test_restore_marks_is_exact_and_idempotent(seed):
    random = np.random.default_rng(seed)
    template = TEMPLATE.rotated(random.uniform(0, 360))
    frame = Frame.around(template.bounds, 128, "mm", 0.8)
    moved = template.rotated(random.normal(0, 0.5)).translated(*random.normal(0, 0.7, 2))
    decoded = trace_image(rasterise(moved, frame), frame)
    restored = restore_marks(decoded, template)
    assert_contains_marks(restored, template)
    assert (restored.regions, restored.holes) == (1, 2)
    assert (restored.polygons ^ decoded.polygons).area < 0.15 * decoded.area
    assert restore_marks(restored, template).digest == restored.digest


@pytest.mark.parametrize(
    "decoded",
    [PLATE | BOLT, PLATE | shapely.box(-5, -7, 105, 1), PLATE - shapely.box(55, -1, 90, 12)],
    ids=["hole lost", "face covered", "face notched"],
)
def test_restore_marks_reinserts_missing_mark(decoded):
    restored = restore_marks(Shape.of(decoded, "mm"), TEMPLATE)
    assert_contains_marks(restored, TEMPLATE)
    assert restored.regions == 1 and not restored.polygons.intersects(BOLT.buffer(-0.01))


def test_restore_marks_keeps_marked_exterior_and_free_holes():
    template = Shape.of(PLATE, "mm", (Mark("skin", shapely.LineString(PLATE.exterior.coords)),))
    cell = shapely.box(20, 10, 80, 40)
    decoded = Shape.of(shapely.box(0.5, -1, 101, 49.5) - cell, "mm")
    restored = restore_marks(decoded, template)
    assert_contains_marks(restored, template)
    assert restored.area == pytest.approx(5000 - cell.area, rel=0.02)
