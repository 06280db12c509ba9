"""Drawing sheets: the part is found, or the refusal lists a candidate that is the part."""

import math
from itertools import pairwise

import numpy as np
import pytest
import shapely
from pytest import approx

from shapeopt.cad import DrawingError, read_shape, write_shape
from shapeopt.geometry.shape import Shape

PART_AREA = 4000 - 100 * math.pi
BLADE_AREA = 2 * (2 * 165 * math.pi + math.pi)


def add_path(space, points, is_exploded, layer="0"):
    if is_exploded:
        for start, end in pairwise(points):
            space.add_line(start, end, {"layer": layer})
    else:
        space.add_lwpolyline(points, dxfattribs={"layer": layer})


def add_rectangle(space, x0, y0, x1, y1, is_exploded=False, layer="0"):
    add_path(space, [(x0, y0), (x1, y0), (x1, y1), (x0, y1), (x0, y0)], is_exploded, layer)


def add_part(space, is_exploded=False, layer="0"):
    add_rectangle(space, 60, 90, 140, 140, is_exploded, layer)
    space.add_circle((100, 115), 10, {"layer": layer})


def add_dimensions(space, offset, overshoot, count, has_arrowheads=False, layer="0"):
    """Exploded horizontal dimensions below the part."""
    attributes = {"layer": layer}
    for x in (60, 140):
        space.add_line((x, 90 - offset), (x, 90 - 10 * count - overshoot), attributes)
    for y in range(80, 80 - 10 * count, -10):
        space.add_line((60, y), (140, y), attributes)
        for tip, base in ((60, 63), (140, 137)) if has_arrowheads else ():
            space.add_lwpolyline(
                [(tip, y), (base, y + 0.5), (base, y - 0.5)], close=True, dxfattribs=attributes
            )


def add_title_block(space, style, is_exploded, layer):
    if style == "open":
        add_path(space, [(187, 10), (187, 40), (287, 40)], is_exploded, layer)
    elif style in ("closed", "floating"):
        margin = 3 * (style == "floating")
        add_rectangle(space, 187, 10 + margin, 287 - margin, 40, is_exploded, layer)
        space.add_line((187, 25), (287 - margin, 25), {"layer": layer})
        space.add_line((230, 25), (230, 40), {"layer": layer})
        for position in ((190, 30), (240, 30), (190, 15)):
            space.add_text("title", dxfattribs={"insert": position, "layer": layer})


def add_blades(space):
    space.add_arc((135, 0), 165, 0, 180)
    space.add_arc((-135, 0), 165, 180, 360)


def read_first_candidate(path, **options):
    """Return the shape, and whether the file had to be disambiguated."""
    try:
        return read_shape(path, **options), False
    except DrawingError as error:
        assert "`part=1`" in str(error) and len(error.candidates) > 1
        return read_shape(path, part=1, **options), True


@pytest.mark.parametrize("is_exploded", [False, True])
@pytest.mark.parametrize("layer", ["0", "Blatt"])
@pytest.mark.parametrize("has_outer_border", [False, True])
@pytest.mark.parametrize("title_block", ["none", "open", "closed", "floating"])
def test_part_is_found_on_sheet(write_dxf, is_exploded, layer, has_outer_border, title_block):
    def draw_sheet(space):
        add_part(space, is_exploded)
        add_dimensions(space, offset=0, overshoot=2, count=1)
        add_rectangle(space, 10, 10, 287, 200, is_exploded, layer)
        add_title_block(space, title_block, is_exploded, layer)
        if has_outer_border:
            add_rectangle(space, 0, 0, 297, 210, is_exploded, layer)
            for x in (100, 200):
                space.add_line((x, 200), (x, 210), {"layer": layer})

    shape, was_refused = read_first_candidate(write_dxf(draw_sheet))
    assert (shape.regions, shape.holes, shape.area) == (1, 1, approx(PART_AREA, rel=1e-4))
    assert not (was_refused and title_block in ("open", "closed"))


@pytest.mark.parametrize("frame", [(0, 0, 300, 200), (0, 0, 1485, 1050), (20, 10, 200, 287)])
def test_bare_frame_is_never_read_as_part(write_dxf, frame):
    def draw_sheet(space):
        add_part(space)
        add_rectangle(space, *frame)

    assert read_first_candidate(write_dxf(draw_sheet))[0].area == approx(PART_AREA, rel=1e-4)


@pytest.mark.parametrize("is_exploded", [False, True])
@pytest.mark.parametrize("offset", [0, 1])
@pytest.mark.parametrize("overshoot", [0, 2])
@pytest.mark.parametrize(("count", "has_arrowheads"), [(1, False), (2, False), (2, True)])
def test_exploded_dimensions_are_not_material(
    write_dxf, is_exploded, offset, overshoot, count, has_arrowheads
):
    def draw_part(space):
        add_part(space, is_exploded)
        add_dimensions(space, offset, overshoot, count, has_arrowheads)

    shape, was_refused = read_first_candidate(write_dxf(draw_part))
    assert (shape.regions, shape.holes, shape.area) == (1, 1, approx(PART_AREA, rel=1e-4))
    assert not was_refused or (is_exploded and not offset and not overshoot)


@pytest.mark.parametrize("layer", ["DIMENSIONS", "Masse"])
def test_layers_separate_dimensions_that_touch_the_part(write_dxf, layer):
    def draw_part(space):
        add_part(space, is_exploded=True)
        add_dimensions(space, offset=0, overshoot=0, count=1, layer=layer)

    assert read_shape(write_dxf(draw_part)).area == approx(PART_AREA, rel=1e-4)


def test_several_views_are_listed_with_layers(write_dxf):
    def draw_sheet(space):
        add_part(space, layer="Visible")
        add_rectangle(space, 180, 90, 185, 140, layer="Visible")
        add_rectangle(space, 10, 10, 287, 200, layer="Border")
        add_title_block(space, "open", False, "Border")

    path = write_dxf(draw_sheet)
    with pytest.raises(
        DrawingError, match=r"2 separate views.*`part=3` for one outline \(80 x 50.*Border, Visible"
    ):
        read_shape(path)
    assert [read_shape(path, part=k).area for k in (3, 4)] == approx([PART_AREA, 250], rel=1e-4)
    with pytest.raises(DrawingError, match="there is no part 5"):
        read_shape(path, part=5)


def test_free_standing_title_block_is_not_merged_with_part(write_dxf):
    def draw_sheet(space):
        add_part(space)
        add_title_block(space, "closed", False, "0")

    shape, was_refused = read_first_candidate(write_dxf(draw_sheet))
    assert was_refused and shape.area == approx(PART_AREA, rel=1e-4)


@pytest.mark.parametrize("size", [(300, 200), (297, 210), (100, 100)])
@pytest.mark.parametrize("layers", [("0", "0"), ("Border", "Holes")])
def test_plate_with_holes_and_bend_line_is_not_a_sheet(write_dxf, size, layers):
    def draw_plate(space):
        add_rectangle(space, 0, 0, *size, layer=layers[0])
        space.add_line((0, 15), (size[0], 15))
        space.add_text("part 7", dxfattribs={"insert": (70, 70)})
        for x in (20, 50):
            space.add_circle((x, 50), 5, {"layer": layers[1]})

    if size == (297, 210) and layers[0] == "Border":
        assert read_first_candidate(write_dxf(draw_plate))[1]
    else:
        assert read_shape(write_dxf(draw_plate)).holes == 2


@pytest.mark.parametrize("radius", [300, 330])
@pytest.mark.parametrize("has_frame", [False, True])
def test_end_plate_around_centre_lines_is_ignored(write_dxf, radius, has_frame):
    def draw_rotor(space):
        add_blades(space)
        space.add_circle((0, 0), radius)
        space.add_circle((0, 0), 10)
        if has_frame:
            add_rectangle(space, -594.5, -420.5, 594.5, 420.5)
            add_path(space, [(400, -420.5), (400, -360), (594.5, -360)], False)

    shape = read_shape(write_dxf(draw_rotor), wall=2)
    assert (shape.regions, shape.area) == (3, approx(BLADE_AREA + 100 * math.pi, rel=1e-3))


def test_end_plate_with_bolt_holes_or_outlined_blades_is_ambiguous(write_dxf):
    def draw_bolted_rotor(space):
        add_blades(space)
        space.add_circle((0, 0), 330)
        space.add_circle((0, 300), 5)

    def draw_outlined_rotor(space):
        space.add_circle((0, 0), 330)
        for sign in (1, -1):
            rows = [(301, 0, 1), (-31, 0, 0), (-29, 0, -1), (299, 0, 0)]
            space.add_lwpolyline([(sign * x, y, bulge) for x, y, bulge in rows], "xyb", close=True)

    for draw, options in ((draw_bolted_rotor, {"wall": 2}), (draw_outlined_rotor, {})):
        shape, was_refused = read_first_candidate(write_dxf(draw), **options)
        assert was_refused and (shape.regions, shape.area) == (2, approx(BLADE_AREA, rel=5e-3))


def test_centre_lines_within_closed_outline_are_not_silently_absorbed(write_dxf):
    def draw_rotor(space):
        add_blades(space)
        add_rectangle(space, -400, -400, 400, 400)

    shape, was_refused = read_first_candidate(write_dxf(draw_rotor), wall=2)
    assert was_refused and shape.area == approx(BLADE_AREA, rel=1e-3)


@pytest.mark.parametrize("name", ["a.dxf", "a.svg", "a.csv"])
def test_exported_shapes_that_resemble_annotation_read_back(tmp_path, name):
    angles = np.linspace(0, np.pi, 90)
    slot = shapely.LineString(np.column_stack([135 + 165 * np.cos(angles), 165 * np.sin(angles)]))
    window = shapely.box(60, 60, 140, 140) - shapely.Point(100, 100).buffer(10)
    for geometry in (
        shapely.Point(0, 0).buffer(330, 60) - slot.buffer(2),
        shapely.box(0, 0, 297, 210) - window,
    ):
        write_shape(Shape.of(geometry, "mm"), tmp_path / name)
        assert read_shape(tmp_path / name).area == approx(geometry.area, rel=1e-3)
