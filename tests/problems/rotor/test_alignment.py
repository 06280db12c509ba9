import math
from pathlib import Path

import pytest
import shapely

from shapeopt import InputError, Shape, read_shape
from shapeopt.problems.rotor.alignment import align_rotor
from shapeopt_generators.classic import sandia_rotor
from shapeopt_surrogates.flow import FlowEvaluator
from shapeopt_surrogates.flow.canonical import build_naca_section

DATA = Path(__file__).parents[1] / "data"
CHAMPION = Path(__file__).parents[3] / "examples" / "champion.wkt"


def add_pieces(shape, *pieces):
    return shape.replace_polygons(shapely.union_all([shape.polygons, *pieces]))


def test_single_blade_rotates_about_origin_if_it_is_near():
    blade = Shape.of(shapely.get_parts(sandia_rotor().polygons)[0])
    assert align_rotor(blade, sense="ccw").axis == (0, 0)
    assert math.dist(align_rotor(blade.translated(7, 7), sense="ccw").axis, (7, 7)) < 0.5


def test_darrieus_rotor_is_refused_unless_evaluator_allows_it():
    rotor = read_shape(DATA / "darrieus.dxf")
    shaft = shapely.Point(rotor.centroid).buffer(0.02 * rotor.extent)
    for drawing in (rotor, add_pieces(rotor, shaft).translated(5, 9)):
        with pytest.raises(InputError, match="Darrieus"):
            align_rotor(drawing)
    assert align_rotor(rotor, sense="cw", allows_darrieus=True).sense == "clockwise"


def test_darrieus_rotor_rotates_with_thick_edges_leading():
    blade = build_naca_section(0.21).scaled(0.1).translated(0, 0.5)  # The nose faces -x.
    rotor = Shape.of(shapely.union_all([blade.rotated(120 * i).polygons for i in range(3)]))
    assert align_rotor(rotor, allows_darrieus=True).sense == "counter-clockwise"
    assert align_rotor(rotor.mirrored(), allows_darrieus=True).sense == "clockwise"
    result = FlowEvaluator(tsr=2.6).evaluate(rotor, "draft")
    assert result.status == "invalid"
    assert "Darrieus" in result.message


@pytest.mark.parametrize("axis", [None, (0, 0)])
def test_deflector_is_refused(axis):
    plate = shapely.box(-0.9, -0.8, -0.88, -0.1)
    drawings = [
        read_shape(DATA / "rotor_with_deflector.dxf", wall="3mm"),
        add_pieces(sandia_rotor(buckets=3, arc=150), plate),
        add_pieces(sandia_rotor(), plate, shapely.box(-0.9, 0.3, -0.88, 1.0)),
        add_pieces(sandia_rotor(), plate, shapely.Point(0, 0).buffer(0.15)),
    ]
    for drawing in drawings:
        with pytest.raises(InputError, match="deflector"):
            align_rotor(drawing, axis)


@pytest.mark.parametrize("vane_count", [4, 5, 8])
def test_ring_of_guide_vanes_is_refused(vane_count):
    vane = Shape.of(shapely.LineString([(0.6, 0), (0.9, 0.2)]).buffer(0.005))
    vanes = [vane.rotated(360 * index / vane_count).polygons for index in range(vane_count)]
    with pytest.raises(InputError, match="guide vane"):
        align_rotor(add_pieces(sandia_rotor(), *vanes))


def test_rotors_with_separate_outer_blades_are_accepted():
    cups = [shapely.Point(x, 0).buffer(0.1) - shapely.Point(x, x / 20).buffer(0.1) for x in (-1, 1)]
    for drawing in (read_shape(CHAMPION), add_pieces(sandia_rotor(), *cups)):
        assert align_rotor(drawing, sense="ccw").axis == (0, 0)
