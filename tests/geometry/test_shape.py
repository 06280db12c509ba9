from xml.etree import ElementTree

import shapely

from shapeopt.geometry import Mark, Shape

HOLE = shapely.Point(20, 10).buffer(4, quad_segs=64)
MARK = Mark("<BOLT>", shapely.LineString(HOLE.exterior.coords))
PLATE = Shape.of(shapely.box(0, 0, 100, 50) - HOLE, "mm", (MARK,))


def test_repr_summarises_geometry():
    assert repr(PLATE) == "<Shape: 100 x 50 mm, area=4949.7, regions=1, holes=1, marks: <BOLT>>"
    assert repr(MARK) == "<Mark '<BOLT>': closed, length 25.13>"
    assert repr(Shape.of(shapely.Polygon())) == "<Shape: empty>"


def test_notebook_svg_draws_rings_and_marks_with_y_up():
    svg = ElementTree.fromstring(PLATE._repr_svg_())
    assert svg.find("{*}path").get("d").count("M") == 2
    mark = svg.find("{*}polyline")
    assert mark.find("{*}title").text == "<BOLT>"
    rows = [float(point.split(",")[1]) for point in mark.get("points").split()]
    assert min(rows) > float(svg.get("height")) / 2
    assert Shape.of(shapely.Polygon())._repr_svg_() is None
