from dataclasses import replace

import numpy as np
import pytest
import shapely

from shapeopt_generators.classic import sandia_rotor
from shapeopt_surrogates.flow import LEVELS
from shapeopt_surrogates.flow.meshing import MeshError, mesh_body
from shapeopt_surrogates.flow.meshing.wall import check_wall, offset_outline

BODIES = {
    "sandia": sandia_rotor().polygons,
    "sheet": sandia_rotor(wall=0.001).polygons,
    "knife edge": shapely.Polygon([(-0.5, 0), (0, -0.02), (0.5, 0), (0, 0.02)]),
    "cross": shapely.box(-0.45, -0.01, 0.45, 0.01) | shapely.box(-0.01, -0.45, 0.01, 0.45),
    "small island": sandia_rotor().polygons | shapely.Point(0.1, 0.4).buffer(0.0005),
}


@pytest.mark.parametrize("name", BODIES)
def test_cells_tile_the_fluid_and_wall_follows_the_outline(name):
    body, mesh = BODIES[name], mesh_body(BODIES[name], LEVELS["standard"])
    assert mesh.wall.length == pytest.approx(body.length, rel=0.02)
    assert mesh.wall.outline_count == shapely.get_num_geometries(body)
    assert shapely.distance(body.boundary, shapely.points(mesh.wall.vertices)).max() < 0.0012
    is_outer = np.isin(mesh.neighbour, mesh.boundary_cells)
    (x0, y0), (x1, y1) = mesh.starts[is_outer].T, mesh.ends[is_outer].T
    fluid_area = np.delete(mesh.volumes, mesh.boundary_cells).sum()
    solid_area = (x0 * y1 - x1 * y0).sum() / 2 - fluid_area
    assert solid_area == pytest.approx(body.area, abs=1e-4 * body.length)


def test_check_wall_rejects_wrong_area_and_length():
    body, resolution = BODIES["sandia"], LEVELS["draft"]
    wall = mesh_body(body, resolution).wall
    offset = offset_outline(body, wall.distance)
    with pytest.raises(MeshError, match="encloses"):
        check_wall(replace(wall, vertices=wall.centres), body, offset)
    zigzag = 0.01 * wall.normals * (-1) ** np.arange(len(wall.normals))[:, None]
    with pytest.raises(MeshError):
        check_wall(replace(wall, vertices=wall.vertices + zigzag), body, offset)
