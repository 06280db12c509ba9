import numpy as np
import pytest
import shapely

from shapeopt.geometry.shape import Shape
from shapeopt_generators.classic import sandia_rotor
from shapeopt_surrogates.openfoam.wall_mesh import build_wall_meshes

BAR = shapely.box(-0.49, -0.01, 0.49, 0.01)
DIFFICULT_SHAPES = {
    "sheet": sandia_rotor(wall=0.002),
    "wedges": Shape.of(BAR | shapely.affinity.rotate(BAR, 8)),
    "sharp-edges": Shape.of(shapely.Polygon([(-0.5, 0), (0, -0.02), (0.5, 0), (0, 0.02)])),
    "slot": Shape.of(BAR | shapely.affinity.translate(BAR, 0, 0.022)),
    "touching": Shape.of(shapely.box(0, 0, 0.3, 0.3) | shapely.box(-0.3, -0.3, 0, 0)),
}


@pytest.mark.parametrize("name", DIFFICULT_SHAPES)
def test_wall_follows_the_shape_and_layers_lie_in_the_fluid(name):
    solid = DIFFICULT_SHAPES[name].polygons
    walls = build_wall_meshes(DIFFICULT_SHAPES[name], 1.0)
    meshed = shapely.MultiPolygon([shapely.Polygon(wall.nodes) for wall in walls])
    with_layers = shapely.MultiPolygon([shapely.Polygon(wall.outer_nodes) for wall in walls])
    assert meshed.area == pytest.approx(solid.area, rel=0.01)
    assert meshed.length == pytest.approx(solid.length, rel=0.01)
    assert with_layers.is_valid and with_layers.contains_properly(meshed)


@pytest.mark.parametrize("refinement", [0.5, 1, 3])
def test_blade_with_cusps_keeps_its_tips(refinement):
    x = np.linspace(-0.5, 0.5, 401)
    camber, half_thickness = 0.25 - x**2, 0.01 * np.cos(np.pi * x) ** 2
    lower, upper = np.c_[x, camber - half_thickness], np.c_[x, camber + half_thickness]
    blade = shapely.Polygon([*lower, *upper[-2:0:-1]])
    (wall,) = build_wall_meshes(Shape.of(blade), refinement)
    meshed = shapely.Polygon(wall.nodes)
    assert shapely.hausdorff_distance(meshed, blade) < 0.0005
    assert shapely.Polygon(wall.outer_nodes).contains_properly(meshed)


def test_enclosed_hole_is_filled():
    make_disc = shapely.Point(0, 0).buffer
    shape = Shape.of(make_disc(0.5) - make_disc(0.4) | make_disc(0.1))
    assert len(build_wall_meshes(shape, 1.0)) == 1
