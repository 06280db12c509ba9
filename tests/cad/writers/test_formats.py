"""Each format is read back by shapeopt, and by a reader that shares no code with it."""

import csv
import math
from dataclasses import replace

import ezdxf
import numpy as np
import pytest
import shapely
import svgpathtools
import trimesh
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from OCP.BRepCheck import BRepCheck_Analyzer
from OCP.BRepGProp import BRepGProp
from OCP.GProp import GProp_GProps
from OCP.STEPControl import STEPControl_Reader
from OCP.TopAbs import TopAbs_SOLID
from OCP.TopExp import TopExp_Explorer
from pytest import approx

from shapeopt.cad import read_drawing, write_shape
from shapeopt.cad.fitting.recognition import compute_default_tolerance
from shapeopt.errors import InputError
from shapeopt.geometry.outline import compute_deviation
from shapeopt.geometry.shape import Mark, Shape


def measure_stl(path):
    mesh = trimesh.load(path)
    assert mesh.is_watertight and mesh.is_winding_consistent
    return mesh.volume, mesh.center_mass


def measure_step(path):
    reader, properties = STEPControl_Reader(), GProp_GProps()
    reader.ReadFile(str(path))
    reader.TransferRoots()
    assert TopExp_Explorer(reader.OneShape(), TopAbs_SOLID).More()
    assert BRepCheck_Analyzer(reader.OneShape()).IsValid()
    BRepGProp.VolumeProperties_s(reader.OneShape(), properties)
    return properties.Mass(), np.array(properties.CentreOfMass().Coord())


for_each_solid_format = pytest.mark.parametrize(
    ("name", "measure"), [("a.stl", measure_stl), ("a.step", measure_step)]
)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("name", ["a.dxf", "a.svg", "a.csv", "a.wkt"])
def test_round_trip_stays_within_tolerance(tmp_path, make_random_shape, name, seed):
    shape = make_random_shape(seed)
    write_shape(shape, tmp_path / name)
    drawing = read_drawing(tmp_path / name, default_units=shape.units if "wkt" in name else None)
    restored = drawing.shape.in_units(shape.units)
    assert (restored.regions, restored.holes, drawing.warnings) == (shape.regions, shape.holes, ())
    assert compute_deviation(restored, shape) <= 1.05 * compute_default_tolerance(shape)
    assert restored.area == approx(shape.area, rel=1e-3)
    if name in ("a.csv", "a.wkt"):
        assert restored.digest == shape.digest


@for_each_solid_format
@pytest.mark.parametrize("seed", range(4))
def test_solid_has_section_in_millimetres(tmp_path, make_random_shape, name, measure, seed):
    write_shape(make_random_shape(seed), tmp_path / name, height="4cm")
    volume, centre = measure(tmp_path / name)
    shape = make_random_shape(seed).in_units("mm")
    assert volume == approx(40 * shape.area, rel=1e-3)
    assert centre == approx((*shape.centroid, 20), abs=1e-3 * shape.swept_radius)


@for_each_solid_format
@pytest.mark.parametrize("twist", [90, -200])
def test_twist_rotates_top_counter_clockwise(tmp_path, bracket, name, measure, twist):
    write_shape(bracket, tmp_path / name, height=150, twist=twist)
    volume, centre = measure(tmp_path / name)
    mean_turn = np.expm1(1j * math.radians(twist)) / (1j * math.radians(twist))
    assert volume == approx(150 * bracket.area, rel=1e-3)
    assert complex(*centre[:2]) == approx(complex(*bracket.centroid) * mean_turn, abs=0.05)


@for_each_solid_format
@pytest.mark.parametrize("twist", [0, 45])
def test_end_plates_join_the_section(tmp_path, bracket, name, measure, twist):
    write_shape(bracket, tmp_path / name, height=50, twist=twist, end_plates=2, plate_diameter=220)
    expected = 50 * bracket.area + 4 * math.pi * 110**2
    assert measure(tmp_path / name)[0] == approx(expected, rel=1e-3)


@for_each_solid_format
def test_regions_touching_at_corner_make_valid_solid(tmp_path, name, measure):
    chequer = shapely.MultiPolygon([shapely.box(0, 0, 9, 9), shapely.box(9, 9, 18, 18)])
    write_shape(Shape.of(chequer, "mm"), tmp_path / name, height=1)
    assert measure(tmp_path / name)[0] == approx(162, rel=1e-3)


def test_dxf_has_units_layers_splines_and_sharp_corners(tmp_path, bracket):
    write_shape(bracket, tmp_path / "a.dxf")
    document = ezdxf.readfile(tmp_path / "a.dxf")
    assert (document.header["$INSUNITS"], document.header["$MEASUREMENT"]) == (4, 1)
    assert not document.audit().has_errors
    space = document.modelspace()
    assert all(entity.dxf.extrusion == (0, 0, 1) for entity in space)
    (bolt,), (mount,) = (space.query(f'*[layer=="{name}"]') for name in ("BOLT", "MOUNT"))
    assert (*bolt.dxf.center, bolt.dxf.radius) == approx((80, 10, 0, 4), abs=1e-12)
    assert list(mount.vertices()) == [(10, 0), (60, 0)]
    (window,) = space.query("SPLINE")
    assert len(window.control_points) < 40 and not len(window.fit_points)
    assert (30, 20) in [p for line in space.query("LWPOLYLINE") for p in line.vertices()]
    trimesh_path = trimesh.load_path(tmp_path / "a.dxf")
    areas = sorted(polygon.area for polygon in trimesh_path.polygons_closed)
    assert (trimesh_path.units, areas[2] - areas[1] - areas[0]) == (
        "millimeters",
        approx(bracket.area, 1e-3),
    )


def test_svg_is_in_millimetres_with_y_down(tmp_path, bracket):
    write_shape(bracket.in_units("in"), tmp_path / "a.svg")
    paths, _, page = svgpathtools.svg2paths2(str(tmp_path / "a.svg"))
    assert page["width"] == page["viewBox"].split()[2] + "mm"
    assert paths[0].bbox() == approx((0, 100, -60, 0), abs=1e-9)
    areas = [loop.area(chord_length=0.1) for loop in paths[0].continuous_subpaths()]
    assert abs(sum(areas)) == approx(bracket.area, rel=1e-4)


def test_csv_and_wkt_hold_every_digit(tmp_path, make_random_shape):
    shape = make_random_shape(0)
    write_shape(shape, tmp_path / "a.csv")
    write_shape(shape, tmp_path / "a.wkt")
    table = np.loadtxt(tmp_path / "a.csv", delimiter=",", skiprows=1)
    assert (table[:, :2] == shapely.get_coordinates(shape.polygons)).all()
    assert shapely.from_wkt((tmp_path / "a.wkt").read_text()).equals_exact(shape.polygons, 0)


@pytest.mark.parametrize("name", ["a.dxf", "a.svg", "a.csv"])
def test_marks_round_trip_on_their_layers(tmp_path, bracket, name):
    write_shape(bracket, tmp_path / name)
    drawing = read_drawing(tmp_path / name, marks=["bolt", "mount"])
    bolt, mount = drawing.shape.marks
    assert (drawing.shape.area, drawing.warnings) == (approx(bracket.area, rel=1e-4), ())
    assert mount.layer == "MOUNT" and mount.line.equals(bracket.marks[1].line)
    assert np.hypot(*(np.array(bolt.line.coords) - (80, 10)).T) == approx(4, abs=1e-9)


def test_a_layer_name_stays_text(tmp_path, bracket):
    name = '=1+1"><b>'
    named = replace(bracket, marks=(Mark(name, bracket.marks[1].line),))
    for file in ("a.csv", "a.svg"):
        write_shape(named, tmp_path / file)
        assert read_drawing(tmp_path / file).layers == (name,)
    cells = {row[3] for row in csv.reader((tmp_path / "a.csv").read_text().splitlines())}
    assert not any(cell.startswith("=") for cell in cells)


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.dwg", {}), ("a.dxf", {"twist": 9}), ("a.stl", {"height": 0}), ("a.stl", {"twist": 1e9})],
)
def test_refused_export_leaves_no_file(tmp_path, bracket, name, options):
    with pytest.raises(InputError):
        write_shape(bracket, tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["a.stl", "a.step"])
def test_solid_requires_units(tmp_path, bracket, name):
    with pytest.raises(InputError, match="`units`"):
        write_shape(replace(bracket, units="unspecified"), tmp_path / name)


@for_each_solid_format
@pytest.mark.parametrize("twist", [0, 30])
def test_shaft_bore_passes_through_section_and_narrow_plates(tmp_path, name, measure, twist):
    bar = Shape.of(shapely.box(-50, -10, 50, 10), "mm")
    write_shape(
        bar,
        tmp_path / name,
        height=40,
        twist=twist,
        end_plates=2,
        plate_diameter=60,
        shaft_bore="1cm",
    )
    expected = 40 * (2000 - 25 * math.pi) + 4 * math.pi * (900 - 25)
    assert measure(tmp_path / name)[0] == approx(expected, rel=1e-3)


@pytest.mark.parametrize("end_plates", [None, 1])
def test_tiled_caps_are_watertight(tmp_path, end_plates):
    holes = [shapely.Point(3 * i, 3 * j + i % 2).buffer(1, 4) for i in range(9) for j in range(9)]
    plate = Shape.of(shapely.box(-2, -2, 27, 28) - shapely.union_all(holes), "mm")
    options = {"end_plates": end_plates, "plate_diameter": end_plates and 100}
    write_shape(plate, tmp_path / "a.stl", height=5, **options)
    expected = 5 * plate.area + 2 * (end_plates or 0) * math.pi * 50**2
    assert measure_stl(tmp_path / "a.stl")[0] == approx(expected, rel=1e-3 if end_plates else 1e-6)


def make_naca_0012(point_count, is_blunt):
    x = (1 - np.cos(np.linspace(0, np.pi, point_count))) / 2
    y = 0.6 * (
        0.2969 * np.sqrt(x)
        + np.polyval([-0.1015 if is_blunt else -0.1036, 0.2843, -0.3516, -0.126, 0], x)
    )
    upper = np.column_stack([x, y.round(12)])
    return np.vstack([upper[::-1], upper[1:] * (1, -1)])


@pytest.mark.parametrize("is_blunt", [False, True])
def test_airfoil_file_is_in_selig_order(tmp_path, is_blunt):
    points = make_naca_0012(40, is_blunt) * 100
    write_shape(
        Shape.of(shapely.Polygon(np.roll(points, 9, axis=0)[::-1]), "mm"), tmp_path / "a.dat"
    )
    assert np.loadtxt(tmp_path / "a.dat", skiprows=1) == approx(points, abs=1e-9)
    shape = read_drawing(tmp_path / "a.dat").shape
    assert (shape.units, shape.area) == ("mm", approx(shapely.Polygon(points).area))


def test_airfoil_file_is_thinned_and_holds_several_elements(tmp_path, bracket):
    main = shapely.Polygon(make_naca_0012(900, is_blunt=True) * 100)
    flap = shapely.Polygon(make_naca_0012(30, is_blunt=False) * 30 + (101, -5))
    write_shape(Shape.of(main, "unspecified"), tmp_path / "a.dat")
    assert 50 < len(np.loadtxt(tmp_path / "a.dat", skiprows=1)) <= 300
    assert read_drawing(tmp_path / "a.dat").shape.polygons.hausdorff_distance(main) < 0.02
    write_shape(Shape.of(main | flap, "m"), tmp_path / "a.dat")
    assert read_drawing(tmp_path / "a.dat").shape.area == approx(main.area + flap.area, rel=1e-3)
    with pytest.raises(InputError, match="2 holes"):
        write_shape(bracket, tmp_path / "a.dat")


@settings(max_examples=30)
@given(
    st.sets(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1),
    st.sampled_from([".dxf", ".svg", ".csv", ".wkt", ".stl", ".dat"]),
)
def test_cell_patterns_read_back_from_every_format(tmp_path_factory, cells, suffix):
    """Random cells give holes, islands, collinear vertices and outlines that touch at corners."""
    shape = Shape.of(shapely.union_all([shapely.box(x, y, x + 1, y + 1) for x, y in cells]), "mm")
    assume(suffix != ".dat" or not shape.holes)
    path = tmp_path_factory.mktemp("cells") / f"a{suffix}"
    write_shape(shape, path)
    assert (read_drawing(path).shape.polygons ^ shape.polygons).area < 2e-3 * shape.area
