import pytest
import shapely

from shapeopt.geometry import Mark, Shape
from shapeopt.geometry.repair import Repair, measure_repair_change
from shapeopt.geometry.symmetry import detect_symmetry, find_symmetry_centre
from shapeopt_generators.classic import sandia_rotor

HOLES = [shapely.Point(x, 0).buffer(8, quad_segs=60) for x in (0, 100)]
LINK = shapely.LineString([(0, 0), (100, 0)]).buffer(18) - shapely.union_all(HOLES)


def build_link(*layers):
    lines = [shapely.LineString(hole.exterior.coords) for hole in HOLES[: len(layers)]]
    return Shape.of(LINK, "mm", tuple(map(Mark, layers, lines, strict=True)))


@pytest.mark.parametrize("order", [2, 3, 6])
def test_detect_symmetry_finds_highest_order_and_centre(order):
    symmetry = detect_symmetry(sandia_rotor(0.3, buckets=order, arc=150).translated(3, -2))
    assert symmetry.order == order
    assert symmetry.centre == pytest.approx((3, -2))


def test_detect_symmetry_requires_symmetric_layers():
    assert detect_symmetry(build_link("BOLT", "BOLT")) == (2, pytest.approx((50, 0)))
    assert detect_symmetry(build_link("BOLT", "LOAD")) == (1, (0, 0))


def test_find_symmetry_centre_rejects_absent_order():
    assert find_symmetry_centre(build_link(), 2) == pytest.approx((50, 0))
    assert find_symmetry_centre(build_link(), 3) is None


def test_repair_about_symmetry_centre_preserves_off_centre_link():
    link = build_link("BOLT", "BOLT")
    assert measure_repair_change(Repair(symmetry=2), link) > 0.5
    assert measure_repair_change(Repair(symmetry=2, symmetry_centre=(50, 0)), link) < 1e-9
    shifted = Repair(symmetry=2, symmetry_centre=(30, -5), origin_offset=(20, 5), template=link)
    assert measure_repair_change(shifted, link) < 1e-9
