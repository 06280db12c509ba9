import math

import numpy as np
import pytest
import shapely
from ezdxf.math import UCS
from ezdxf.xclip import XClip
from pytest import approx
from scipy.interpolate import BSpline

from shapeopt.cad import read_drawing, read_shape
from shapeopt.errors import InputError

ELL = [(0, 0), (4, 0), (4, 1), (1, 1), (1, 3), (0, 3)]  # Area 6, centroid (1.5, 1).
SQUARE = [(0, 0), (10, 0), (10, 10), (0, 10)]


def add_lines(space, points, close=True, **attributes):
    for a, b in zip(points, points[1:] + points[:close], strict=False):
        space.add_line(a, b, dxfattribs=attributes)


def draw_ell(space):
    space.add_lwpolyline(ELL, close=True)


@pytest.mark.parametrize(("code", "units"), [(0, "unspecified"), (1, "in"), (4, "mm"), (6, "m")])
def test_units_come_from_the_header(write_dxf, code, units):
    shape = read_shape(write_dxf(draw_ell, units=code))
    assert (shape.units, shape.area) == (units, 6)


def test_a_file_without_a_header_is_not_in_metres(write_text):
    circle = "0\nSECTION\n2\nENTITIES\n0\nCIRCLE\n10\n0\n20\n0\n40\n1\n0\nENDSEC\n0\nEOF\n"
    drawing = read_drawing(write_text("bare.dxf", circle))
    assert drawing.shape.units == "unspecified"
    assert "no units" in drawing.notes[0]


def test_decimetres_are_converted_to_millimetres(write_dxf):
    shape = read_shape(write_dxf(draw_ell, units=14))
    assert (shape.units, shape.bounds) == ("mm", (0, 0, 400, 300))


def test_units_override_header_and_default_units_do_not(write_dxf):
    drawing = read_drawing(write_dxf(draw_ell, units=6), units="mm")
    assert (drawing.shape.units, drawing.shape.area) == ("mm", 6)
    assert "declares m" in drawing.warnings[0]
    assert read_shape(write_dxf(draw_ell, units=6), default_units="mm").units == "m"


@pytest.mark.parametrize("save_options", [{"fmt": "bin"}, {"version": "R12", "units": 0}])
def test_binary_and_r12_files_keep_bulges(write_dxf, save_options):
    slot = [(0, 0, 0), (4, 0, 1), (4, 2, 0), (0, 2, 1)]
    path = write_dxf(lambda space: space.add_polyline2d(slot, "xyb", close=True), **save_options)
    assert read_shape(path).area == approx(8 + math.pi, rel=1e-4)


def test_negative_extrusion_mirrors_entities(write_dxf):
    def draw_entities(space):
        down = {"extrusion": (0, 0, -1)}
        space.add_arc((5, 0), 2, -90, 90, dxfattribs=down)
        space.add_line((-5, -2), (-5, 2))
        space.add_lwpolyline([(x, y + 10) for x, y in ELL], close=True, dxfattribs=down)

    half_disc, letter = sorted(
        read_shape(write_dxf(draw_entities)).polygons.geoms, key=lambda p: p.bounds[1]
    )
    assert half_disc.bounds == approx((-7, -2, -5, 2), abs=1e-3)
    assert letter.centroid.coords[0] == approx((-1.5, 11))


@pytest.mark.parametrize("seed", range(6))
def test_insert_transform_matches_ezdxf(write_dxf, seed):
    rng = np.random.default_rng(seed)
    expected = []

    def draw_entities(space):
        draw_ell(space.doc.blocks.new("ELL", base_point=(1, 2)))
        x, y = rng.choice([-1, 1], 2) * rng.uniform(0.5, 2, 2)
        transform = {"xscale": x, "yscale": y, "rotation": rng.uniform(0, 360)}
        insert = space.add_blockref("ELL", (7, 3), {**transform, "extrusion": (0, 0, (-1) ** seed)})
        for copy in insert.grid((2, 3), (20, -30)).multi_insert():
            points = next(copy.virtual_entities()).vertices_in_wcs()
            expected.append(shapely.Polygon([(p.x, p.y) for p in points]))

    shape = read_shape(write_dxf(draw_entities))
    assert shape.regions == 6
    assert (shape.polygons ^ shapely.union_all(expected)).area < 1e-9


def test_nested_array_with_zero_z_scale(write_dxf):
    def draw_entities(space):
        space.doc.blocks.new("HOLE").add_circle((0, 0), 0.5)
        plate = space.doc.blocks.new("PLATE")
        plate.add_lwpolyline(SQUARE, close=True)
        plate.add_blockref("HOLE", (2, 2)).grid((4, 1), (2, 0)).dxf.unprotected_set("zscale", 0.0)
        space.add_blockref("PLATE", (0, 0)).dxf.unprotected_set("zscale", 0.0)

    shape = read_shape(write_dxf(draw_entities))
    assert (shape.holes, shape.area) == (4, approx(100 - math.pi, rel=1e-5))


def test_weighted_splines_and_ellipses(write_dxf):
    def draw_entities(space):
        box = [(5, 0), (5, 5), (0, 5), (-5, 5), (-5, 0), (-5, -5), (0, -5), (5, -5), (5, 0)]
        knots = [0, 0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 4]
        space.add_rational_spline(box, [1, 0.5**0.5] * 4 + [1], 2, knots)
        space.add_ellipse((0, 0), (2, 2), 0.5)

    assert read_shape(write_dxf(draw_entities)).area == approx(25 * math.pi - 4 * math.pi, rel=1e-4)


def test_closed_splines_by_fit_points_and_by_periodic_knots(write_dxf):
    ring = [(math.cos(k * math.pi / 8), math.sin(k * math.pi / 8)) for k in range(16)]

    def draw_fit_spline(space):
        space.add_spline(ring).closed = True

    assert read_shape(write_dxf(draw_fit_spline)).area == approx(math.pi, rel=1e-3)
    periodic = write_dxf(lambda space: space.add_spline().set_closed([(*p, 0) for p in ring]))
    radius = (2 + math.cos(math.pi / 8)) / 3
    assert read_shape(periodic).area == approx(math.pi * radius**2, rel=1e-3)


def test_every_body_and_island_is_kept(write_dxf):
    def draw_entities(space):
        for radius in (4, 3, 2, 1):
            space.add_circle((0, 0), radius)
        space.add_circle((10, 0), 1)
        space.add_circle((10, 0), 1)

    shape = read_shape(write_dxf(draw_entities))
    assert (shape.regions, shape.holes, shape.area) == (3, 2, approx(11 * math.pi, rel=2e-4))


def test_endpoints_join_by_distance_not_by_rounding(write_dxf):
    def draw_entities(space):
        add_lines(space, SQUARE)
        add_lines(space, [(2.00049, 2), (8, 2), (8, 8), (2, 8), (1.99951, 2)], close=False)

    assert read_shape(write_dxf(draw_entities)).holes == 1


def test_hole_with_gap_is_refused(write_dxf):
    def draw_entities(space):
        add_lines(space, SQUARE)
        add_lines(space, [(2.05, 2), (8, 2), (8, 8), (2, 8), (2, 2)], close=False)

    with pytest.raises(InputError, match=r"gap of 0.05 between .*\(2.05, 2\)"):
        read_shape(write_dxf(draw_entities))
    assert read_shape(write_dxf(draw_entities), gap="0.1mm").holes == 1


@pytest.mark.parametrize("defect", ["two gaps", "no side", "forks"])
def test_hole_in_open_outline_is_not_read_as_part(write_dxf, defect):
    def draw_entities(space):
        space.add_circle((5, 5), 2)
        if defect == "two gaps":
            add_lines(space, [(0.2, 0), (10, 0), (10, 9.9)], close=False)
            add_lines(space, [(10, 10), (0, 10), (0, 0)], close=False)
            return
        add_lines(space, SQUARE, close=False)
        if defect == "forks":
            space.add_line((0, 10), (0, 0.3))
            for x, y in SQUARE[1:]:
                space.add_line((x, y), (x + 3, y + 4))

    with pytest.raises(InputError, match="outline is open"):
        read_shape(write_dxf(draw_entities))


def test_wall_thickens_open_curve(write_dxf):
    path = write_dxf(lambda space: space.add_arc((0, 0), 100, 0, 180))
    with pytest.raises(InputError, match=r"\(100, 0\).*`wall`"):
        read_shape(path)
    assert read_shape(path, wall="0.2cm").area == approx(200 * math.pi + math.pi, rel=1e-4)


def test_overlaps_and_stray_lines_do_not_break_an_outline(write_dxf):
    def draw_entities(space):
        add_lines(space, [(4, 0), *SQUARE[1:], (0, 0), (6, 0)], close=False)
        space.add_line((10, 10), (13, 10))
        space.add_line((-2, 5), (12, 5))
        space.add_circle((5, 5), 1)

    drawing = read_drawing(write_dxf(draw_entities))
    assert drawing.shape.area == approx(100 - math.pi, rel=1e-5)
    assert "2 open curves" in drawing.warnings[0]


def test_hole_connected_to_outline_is_refused(write_dxf):
    def draw_entities(space):
        add_lines(space, SQUARE)
        add_lines(space, [(3, 3), (7, 3), (7, 7), (3, 7)])
        space.add_line((0, 0), (3, 3))
        space.add_line((10, 10), (7, 7))

    with pytest.raises(InputError, match="hole or material"):
        read_shape(write_dxf(draw_entities))


def test_annotation_and_hidden_layers_are_reported_and_ignored(write_dxf):
    def draw_entities(space):
        add_lines(space, SQUARE)
        space.add_text("A")
        space.add_circle((5, 5), 3, dxfattribs={"linetype": "CENTER"})
        space.add_hatch().paths.add_polyline_path([(1, 1), (2, 1), (2, 2)])
        space.doc.layers.add("OLD").off()
        space.add_circle((5, 5), 1, dxfattribs={"layer": "OLD"})

    drawing = read_drawing(write_dxf(draw_entities))
    assert drawing.shape.area == 100
    assert all(word in str(drawing.warnings) for word in ("TEXT", "CENTER", "hatch", "OLD"))
    assert read_shape(write_dxf(draw_entities), layers=["old"]).area == approx(math.pi, rel=2e-4)
    with pytest.raises(InputError, match="layers are 0, OLD"):
        read_shape(write_dxf(draw_entities), layers=["part"])


def test_a_mark_must_lie_on_the_outline(write_dxf):
    def draw_entities(space):
        add_lines(space, SQUARE)
        space.add_line((2, 0), (7, 0), dxfattribs={"layer": "Mount"})
        space.add_line((2, 5), (7, 5), dxfattribs={"layer": "Interior"})

    (mark,) = read_shape(write_dxf(draw_entities), marks=["MOUNT"]).marks
    assert (mark.layer, mark.line.length) == ("Mount", 5)
    with pytest.raises(InputError, match="not on the outline"):
        read_shape(write_dxf(draw_entities), marks=["Interior"])


def test_damaged_files_are_refused(write_dxf, write_text):
    content = write_dxf(draw_ell).read_text()
    for text in ("", "plain text\n", content[: content.index("LWPOLYLINE") + 60]):
        with pytest.raises(InputError, match=r"empty|not a DXF|truncated"):
            read_shape(write_text("bad.dxf", text))
    with pytest.raises(InputError, match=r"no outline was found.*TEXT"):
        read_shape(write_dxf(lambda space: space.add_text("A")))


CONTROL_POINTS = np.array([(0, 0), (50, -8), (110, 5), (120, 30), (60, 42), (5, 28)], float)


def add_raw_spline(space, control_points, knots, degree, flags):
    spline = space.add_spline(degree=degree, dxfattribs={"flags": flags})
    spline.control_points, spline.knots = [(*point, 0) for point in control_points], knots


@pytest.mark.parametrize("degree", [2, 3, 5])
@pytest.mark.parametrize("form", ["wrapped", "unflagged", "unwrapped", "one period"])
def test_periodic_spline_forms_give_same_curve(write_dxf, degree, form):
    spans = np.array([1, 2, 1, 1.5, 3, 1])
    knots = np.append(0, spans[np.arange(-degree, 6 + degree) % 6].cumsum()) + 7
    wrapped = CONTROL_POINTS[np.arange(6 + degree) % 6]
    parameters = np.linspace(knots[degree], knots[-degree - 1], 4000)
    expected = shapely.Polygon(BSpline(knots, wrapped, degree)(parameters)[:-1])
    arguments = {
        "wrapped": (wrapped, knots, degree, 11),
        "unflagged": (wrapped, knots, degree, 8),
        "unwrapped": (CONTROL_POINTS, knots, degree, 3),
        "one period": (CONTROL_POINTS, knots[degree:-degree], degree, 3),
    }[form]
    shape = read_shape(write_dxf(lambda space: add_raw_spline(space, *arguments)))
    assert (shape.polygons ^ expected).area < 2e-4 * expected.area


@pytest.mark.parametrize(
    "knots", [range(10), [0, 0, 0, 0, 1, 2, 3, 4, 5, 6], [0, 1, 2, 3, 4, 5, 6, 6, 6, 6]]
)
def test_open_spline_spans_its_true_knot_range(write_dxf, knots):
    knots = np.array(knots, float)
    line = shapely.LineString(
        BSpline(knots, CONTROL_POINTS, 3)(np.linspace(knots[3], knots[-4], 999))
    )
    path = write_dxf(lambda space: add_raw_spline(space, CONTROL_POINTS, knots, 3, 8))
    assert (read_shape(path, wall=2).polygons ^ line.buffer(1)).area < 2e-3 * line.length


@pytest.mark.parametrize("assignment", ["entity", "layer", "block", "block layer"])
@pytest.mark.parametrize(
    ("name", "pattern", "hole_count"),
    [
        ("Strichpunkt", [2, 1, -0.5, 0, -0.5], 0),
        ("AM_ISO08W050", [2, 1.5, -0.5], 0),
        ("DOTTY_CENTER", [0], 1),
    ],
)
def test_linetype_is_classified_by_pattern(write_dxf, assignment, name, pattern, hole_count):
    def draw_entities(space):
        space.doc.linetypes.add(name, pattern)
        space.doc.layers.add("AXES", linetype=name)
        add_lines(space, SQUARE)
        attributes = {"layer": "AXES"} if "layer" in assignment else {"linetype": name.lower()}
        if "block" in assignment:
            space.doc.blocks.new("B").add_circle((5, 5), 3, {"linetype": "ByBlock"})
            space.add_blockref("B", (0, 0), attributes)
        else:
            space.add_circle((5, 5), 3, attributes)

    assert read_shape(write_dxf(draw_entities)).holes == hole_count


@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize(("state", "hole_count"), [("freeze", 0), ("off", 1), ("on", 2)])
def test_frozen_insertion_layer_hides_whole_block(write_dxf, state, hole_count, is_nested):
    def draw_entities(space):
        add_lines(space, SQUARE)
        getattr(space.doc.layers.add("OLD"), state)()
        block = space.doc.blocks.new("B")
        block.add_circle((3, 5), 1, {"layer": "HOLES"})
        block.add_circle((7, 5), 1)
        space.doc.blocks.new("OUTER").add_blockref("B", (0, 0))
        space.add_blockref("OUTER" if is_nested else "B", (0, 0), {"layer": "OLD"})

    assert read_shape(write_dxf(draw_entities)).holes == hole_count


@pytest.mark.parametrize(
    ("boundary", "state", "area"),
    [
        ([(-1, -1), (11, 11)], "enabled", 96),
        ([(-1, -1), (11, 11)], "disabled", 196),
        ([(-1, -1), (11, 11)], "inverted", 100),
        ([(-1, -1), (5, 11)], "enabled", 48),
        ([(-1, -1), (12, -1), (12, 12), (5, 15), (-1, 12)], "enabled", 96),
    ],
)
def test_xclip_applies_in_block_coordinates(write_dxf, boundary, state, area):
    def draw_entities(space):
        block = space.doc.blocks.new("B", base_point=(1, 2))
        add_lines(block, SQUARE)
        block.add_lwpolyline([(4, 4), (6, 4), (6, 6), (4, 6)], close=True)
        add_lines(block, [(x + 20, y) for x, y in SQUARE])
        clip = XClip(space.add_blockref("B", (50, 9), {"rotation": 30, "xscale": 2, "yscale": -2}))
        clip.set_block_clipping_path(boundary)
        if state == "disabled":
            clip.disable_clipping()
        elif state == "inverted":
            clip.invert_clipping_path([(-5, -5), (40, 20)], ignore_acad_compatibility=True)

    assert read_shape(write_dxf(draw_entities)).area == approx(4 * area)


@pytest.mark.parametrize("kind", ["lightweight", "heavy", "scaled block"])
@pytest.mark.parametrize(
    ("rows", "is_closed", "width", "area", "hole_count"),
    [
        ([(-30, 0, 1), (30, 0, 1)], True, 0.3, 18 * math.pi, 1),
        ([(-5, 0, 1), (5, 0, 1)], True, 10, 100 * math.pi, 0),
        ([(0, 0, 0), (100, 0, 0), (100, 60, 0), (0, 60, 0)], True, 4, 1280, 1),
        ([(0, 0, 0), (100, 0, 0), (100, 60, 0), (0, 60, 0)], True, 0.35, 6000, 0),
        ([(0, 0, 1), (300, 0, 0)], False, 1, 150 * math.pi, 0),
        ([(0, 0, 0), (50, 0, 0), (50, 30, 0)], False, 5, 400, 0),
    ],
)
def test_polyline_width_is_material_unless_pen_sized(
    write_dxf, kind, rows, is_closed, width, area, hole_count
):
    def draw_entities(space):
        if kind == "heavy":
            widths = {"default_start_width": width, "default_end_width": width}
            space.add_polyline2d(rows, "xyb", close=is_closed, dxfattribs=widths)
            return
        layout = space if kind == "lightweight" else space.doc.blocks.new("B")
        layout.add_lwpolyline(rows, "xyb", close=is_closed, dxfattribs={"const_width": width})
        if layout is not space:
            space.add_blockref("B", (0, 0), {"xscale": 3, "yscale": 3})

    shape = read_shape(write_dxf(draw_entities))
    scale = 9 if kind == "scaled block" else 1
    assert (shape.area, shape.holes) == (approx(scale * area, rel=1e-3), hole_count)


def test_tapered_polyline_and_ambiguous_width(write_dxf):
    rows = [(0, 0, 2, 6, 0), (40, 0, 6, 6, 1), (40, 40, 0, 0, 0)]
    shape = read_shape(write_dxf(lambda space: space.add_lwpolyline(rows, "xyseb")))
    assert (shape.regions, shape.area) == (1, approx(160 + 120 * math.pi, rel=2e-3))
    path = write_dxf(
        lambda space: space.add_lwpolyline(SQUARE, close=True, dxfattribs={"const_width": 0.1})
    )
    with pytest.raises(InputError, match="`strokes='material'`"):
        read_shape(path)
    assert [read_shape(path, strokes=mode).area for mode in ("outline", "material")] == approx(
        [100, 4]
    )


@pytest.mark.parametrize(
    ("x_axis", "y_axis"),
    [((1, 0, 0), (0, 0, 1)), ((0, 1, 0), (0, 0, 1)), ((1, 0, 0), (0, 0.6, 0.8))],
)
def test_sketch_plane_is_seen_face_on(write_dxf, x_axis, y_axis):
    def draw_entities(space):
        ucs = UCS(origin=(0, 0, 0), ux=x_axis, uy=y_axis)
        space.add_lwpolyline(ELL, close=True).transform(ucs.matrix).translate(*(7 * ucs.uz))
        space.add_circle((0.5, 0.5), 0.25).transform(ucs.matrix).translate(*(7 * ucs.uz))
        space.add_text("label")

    shape = read_shape(write_dxf(draw_entities))
    expected = shapely.Polygon(ELL) - shapely.Point(0.5, 0.5).buffer(0.25)
    assert (shape.polygons ^ expected).area < 1e-3


@pytest.mark.parametrize("version", ["R12", "R2000", "R2018"])
def test_escaped_layer_names_are_decoded(write_dxf, version):
    def draw_entities(space):
        space.doc.layers.add("Старый").freeze()
        add_lines(space, SQUARE, layer="轮廓 ä")
        space.add_circle((5, 5), 1, {"layer": "Старый"})

    path = write_dxf(draw_entities, units=0, version=version)
    assert read_drawing(path).layers == ("Старый", "轮廓 ä")
    assert read_shape(path).area == read_shape(path, layers="轮廓 Ä").area == 100


METRES_PER_CODE = [
    0.0254,
    0.3048,
    1609.344,
    1e-3,
    1e-2,
    1,
    1e3,
    2.54e-8,
    2.54e-5,
    0.9144,
    1e-10,
    1e-9,
    1e-6,
    0.1,
    10,
    100,
    1e9,
    1.495978707e11,
]


@pytest.mark.parametrize(
    ("code", "metres"),
    [
        *enumerate(METRES_PER_CODE, 1),
        (19, 9.46073e15),
        (20, 3.08568e16),
        (21, 0.30480061),
        (22, 0.025400051),
        (23, 0.91440183),
        (24, 1609.34722),
    ],
)
def test_every_units_code(write_dxf, code, metres):
    def draw_entities(space):
        space.doc.header["$INSUNITS"] = code
        space.add_lwpolyline(np.multiply(SQUARE, 1e-3).tolist(), close=True)

    assert read_shape(write_dxf(draw_entities)).in_units("m").bounds[2] == approx(
        metres / 100, rel=1e-6, abs=0
    )
