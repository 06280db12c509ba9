import numpy as np
import pytest
import shapely

from shapeopt.geometry import Mark, Shape


@pytest.fixture
def build_plate():
    """A square plate of side 400, marked EDGE, around an elliptical hole marked HOLE."""

    def build(a, b, vertex_count=720):
        angles = np.linspace(0, 2 * np.pi, vertex_count, endpoint=False)
        hole = shapely.Polygon(np.column_stack([a * np.cos(angles), b * np.sin(angles)]))
        box = shapely.box(-200, -200, 200, 200)
        rings = {"EDGE": box.exterior, "HOLE": hole.exterior}
        marks = tuple(Mark(name, shapely.LineString(ring.coords)) for name, ring in rings.items())
        return Shape.of(box - hole, "mm", marks)

    return build


@pytest.fixture
def beam():
    """A 200 x 10 mm beam with its four sides marked."""
    corners = [(0, 5), (0, -5), (200, -5), (200, 5), (0, 5)]
    names = ("ROOT", "BOTTOM", "TIP", "TOP")
    marks = tuple(Mark(n, shapely.LineString(corners[i : i + 2])) for i, n in enumerate(names))
    return Shape.of(shapely.Polygon(corners), "mm", marks)


@pytest.fixture
def lug():
    """A plate with a bolt hole and a loaded hole, and a sharp inside corner at (20, 20)."""
    holes = {"BOLT": shapely.Point(10, 45).buffer(4), "LOAD": shapely.Point(45, 10).buffer(4)}
    outline = shapely.box(0, 0, 55, 55) - shapely.box(20, 20, 60, 60)
    marks = tuple(Mark(n, shapely.LineString(hole.exterior.coords)) for n, hole in holes.items())
    return Shape.of(outline - shapely.union_all(list(holes.values())), "mm", marks)
