"""The fabrication files, read back with independent readers and assembled."""

import csv
import math
import re
from pathlib import Path

import ezdxf
import ezdxf.path
import numpy as np
import pytest
import shapely
import trimesh
from pytest import approx

from shapeopt import InputError, read_shape, write_shape
from shapeopt.cad.fabrication import FabricationConfig
from shapeopt.cad.fabrication.export import write_fabrication_files
from shapeopt.cad.tangent_arcs import ArcChain
from shapeopt.geometry.outline import compute_deviation
from shapeopt.geometry.shape import Shape
from shapeopt.outputs import OutputDirectory

THICKNESS, PLATE, HEIGHT, SHAFT, CLEARANCE = 1.5, 3.0, 600.0, 25.0, 0.1


def build_rotor():
    """Two S-curved main blades of three arcs, two vanes of one arc, and a shaft."""
    main = ArcChain(
        start=-20 + 50j,
        distances=np.array([0, 110, 250, 400.0]),
        headings=np.array([0.2, 0.7, -0.3, -2]),
    )
    vane = ArcChain(start=60 + 170j, distances=np.array([0, 140.0]), headings=np.array([0.5, -0.4]))
    lines = [sign * chain.to_polyline(0.005) for chain in (main, vane) for sign in (1, -1)]
    blades = [shapely.LineString(line).buffer(THICKNESS / 2) for line in lines]
    return Shape.of(shapely.union_all([*blades, shapely.Point(0, 0).buffer(SHAFT / 2)]), "mm")


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    path = tmp_path_factory.mktemp("fabrication")
    rotor, config = build_rotor().in_units("m"), FabricationConfig(stages=2)
    result = write_fabrication_files(
        rotor, OutputDirectory(path), config, height=0.6, end_plates="3mm"
    )
    assert result.sheet.deviation < 0.1
    return path


def read_polygons(document):
    polylines = document.modelspace().query("LWPOLYLINE[layer=='CUT']")
    paths = (ezdxf.path.make_path(polyline).flattening(0.002) for polyline in polylines)
    return [shapely.Polygon([(point.x, point.y) for point in path]) for path in paths]


def read_materials(directory):
    with (directory / "bill-of-materials.csv").open(encoding="utf-8") as file:
        return {row["part"]: row for row in csv.DictReader(file)}


def roll_blank(path):
    """Roll a blank as its notes say, and return points along the middle of each lower tab."""
    document = ezdxf.readfile(path)
    (outline,) = read_polygons(document)
    roll_lines = document.modelspace().query("LINE[layer=='ROLL_LINES']")
    ends = sorted([outline.bounds[2], *(line.dxf.start.x for line in roll_lines)])
    notes = sorted(document.modelspace().query("TEXT"), key=lambda text: text.dxf.insert.x)
    matches = (re.match(r"R([\d.]+) inside.*(UP|DOWN)", note.dxf.text) for note in notes)
    curvatures = [
        (1 if m[2] == "DOWN" else -1) / (float(m[1]) + THICKNESS / 2) for m in matches if m
    ]
    assert 1 <= len(curvatures) == len(ends) <= 3
    step = 0.01
    distances = np.arange(step / 2, ends[-1], step)
    headings = step * np.cumsum(np.array(curvatures)[np.searchsorted(ends, distances)])
    points = step * np.cumsum(np.exp(1j * headings))
    tabs = shapely.get_parts(outline & shapely.box(-1, -100, 1e4, -0.5))
    assert shapely.total_bounds(tabs)[1] == approx(-PLATE)
    return [np.interp(np.linspace(*tab.bounds[::2], 9), distances, points) for tab in tabs]


def test_rolled_blanks_fit_every_slot_of_the_plate(directory):
    slots = read_polygons(ezdxf.readfile(directory / "end-plate.dxf"))
    centres = np.array([complex(*slot.centroid.coords[0]) for slot in slots])
    filled = []
    for path in directory.glob("blade-*.dxf"):
        tabs = np.array(sorted(roll_blank(path), key=lambda tab: abs(tab[0])))
        first, last = (np.trapezoid(tab) / 8 for tab in (tabs[0], tabs[-1]))
        for start in centres:  # Try the outer tabs in each pair of slots at their distance.
            for end in centres[np.abs(np.abs(centres - start) - abs(last - first)) < 0.1]:
                rotation = np.exp(1j * np.angle((end - start) / (last - first)))
                positioned = (start + end) / 2 + (tabs - (first + last) / 2) * rotation
                lines = shapely.linestrings(positioned.real, positioned.imag)
                footprints = shapely.buffer(lines, THICKNESS / 2, cap_style="flat")
                tab_indices, slot_indices = shapely.STRtree(slots).query(footprints, "within")
                if len(tab_indices) == len(tabs):
                    filled += slot_indices.tolist()
                    assert shapely.area(footprints).sum() > 0.85 * sum(
                        slots[i].area for i in slot_indices
                    )
    assert set(filled) == set(range(len(slots)))
    assert len(slots) == 2 * (3 + 2)


def test_plate_has_the_shaft_hole_and_bolt_holes_that_align_stages(directory):
    document = ezdxf.readfile(directory / "end-plate.dxf")
    assert document.units == ezdxf.units.MM
    circles = sorted(document.modelspace().query("CIRCLE"), key=lambda circle: circle.dxf.radius)
    *bolts, shaft, rim = circles
    assert 2 * shaft.dxf.radius == approx(SHAFT + 2 * CLEARANCE)
    assert rim.dxf.radius == approx(1.1 * build_rotor().swept_radius, abs=0.1)
    centres = np.array([complex(*bolt.dxf.center.vec2) for bolt in bolts])
    assert len(centres) == 4
    assert np.abs(1j * centres[:, None] - centres).min(axis=1).max() < 1e-6


def test_as_built_section_is_the_drawn_one(directory):
    assert compute_deviation(read_shape(directory / "section.dxf"), build_rotor()) < 0.1


def test_assembly_parts_do_not_intersect_and_weigh_what_the_bill_says(directory):
    pytest.importorskip("OCP")
    from OCP.BRepAlgoAPI import BRepAlgoAPI_Common
    from OCP.BRepExtrema import BRepExtrema_DistShapeShape
    from OCP.BRepGProp import BRepGProp
    from OCP.GProp import GProp_GProps
    from OCP.STEPControl import STEPControl_Reader
    from OCP.TopAbs import TopAbs_SOLID
    from OCP.TopExp import TopExp_Explorer

    def measure_solid(solid):
        properties = GProp_GProps()
        BRepGProp.VolumeProperties_s(solid, properties)
        return properties.Mass(), properties.CentreOfMass().Coord()

    reader = STEPControl_Reader()
    reader.ReadFile(str(directory / "assembly.step"))
    reader.TransferRoots()
    explorer, solids = TopExp_Explorer(reader.OneShape(), TopAbs_SOLID), []
    while explorer.More():
        solids.append(explorer.Current())
        explorer.Next()
    materials = read_materials(directory)
    expected_volumes = [
        float(row["unit_mass_kg"]) / (7850e-9 if name == "shaft" else 2700e-9)
        for name, row in materials.items()
        for _ in range(int(row["quantity"]))
    ]
    assert len(solids) == 4 + 8 + 1
    assert sorted(measure_solid(s)[0] for s in solids) == approx(sorted(expected_volumes), rel=1e-3)
    plates, blades, shaft = solids[:4], solids[4:-1], solids[-1]
    upper_blades = [blade for blade in blades if measure_solid(blade)[1][2] > HEIGHT / 2]
    assert len(upper_blades) == 4
    for part in [*upper_blades, shaft]:
        assert measure_solid(BRepAlgoAPI_Common(plates[2], part).Shape())[0] < 1e-3
    assert BRepExtrema_DistShapeShape(plates[3], upper_blades[0]).Value() < 1e-6
    lower, upper = (complex(*measure_solid(blade)[1][:2]) for blade in (blades[0], upper_blades[0]))
    assert np.angle(upper / lower, deg=True) == approx(90)


def test_printable_solid_is_watertight_twisted_and_bored(directory):
    mesh = trimesh.load(directory / "twisted.stl")
    assert mesh.is_watertight and mesh.extents[2] == approx(HEIGHT + 2 * PLATE)
    radii = np.hypot(*mesh.vertices[:, :2].T)
    assert 2 * radii.min() == approx(SHAFT + 2 * CLEARANCE, abs=0.1)
    is_tip = np.abs(radii - build_rotor().swept_radius) < 0.2
    is_tip &= (mesh.vertices[:, 2] >= 0) & (mesh.vertices[:, 2] <= HEIGHT)
    heights, tips = mesh.vertices[is_tip, 2], mesh.vertices[is_tip, :2] @ np.array([1, 1j])
    untwisted = (tips * np.exp(-1j * math.pi / 2 * heights / HEIGHT)) ** 2
    assert (
        np.ptp(heights) == approx(HEIGHT, rel=0.05)
        and np.ptp(np.angle(untwisted / untwisted[0])) < 0.2
    )


def test_section_that_is_not_sheet_gets_only_the_printable_solid(tmp_path):
    wedge = shapely.Polygon([(20, 0), (100, -15), (100, 15)])
    shape = Shape.of(wedge | shapely.transform(wedge, np.negative), "mm")
    result = write_fabrication_files(shape, OutputDirectory(tmp_path), FabricationConfig())
    assert [path.name for path in result.files] == ["twisted.stl"]
    assert all(
        any(word in note for note in result.notes) for word in ("sheet", "`shaft`", "`height`")
    )


@pytest.mark.parametrize(
    ("config", "options", "message"),
    [
        ({}, {"plate_diameter": "300mm"}, "`plate_diameter` is 300 mm"),
        ({}, {"height": -1}, "`height` must be above zero"),
        ({"shaft": "25 m"}, {}, "`shaft` is 25000 mm"),
    ],
)
def test_invalid_dimension_is_refused_and_nothing_is_written(tmp_path, config, options, message):
    outputs = OutputDirectory(tmp_path / "parts")
    with pytest.raises(InputError, match=message):
        write_fabrication_files(build_rotor(), outputs, FabricationConfig(**config), **options)
    assert not outputs.path.exists()


def test_users_file_is_not_replaced(tmp_path):
    (tmp_path / "end-plate.dxf").write_text("mine")
    with pytest.raises(InputError, match=r"end-plate\.dxf"):
        write_fabrication_files(
            build_rotor(), OutputDirectory(tmp_path), FabricationConfig(), twist=0
        )
    assert (tmp_path / "end-plate.dxf").read_text() == "mine"


def test_convert_writes_the_files_and_replaces_them_only_with_force(cli):
    write_shape(build_rotor().scaled(0.25), "rotor.dxf")
    options = ("--fabrication", "parts", "--height", "200mm", "--twist", 5, "--material", "steel")
    files = cli("convert", "rotor.dxf", "a.dxf", *options, "--json").json["files"]
    assert {"end-plate.dxf", "blade-2.dxf", "twisted.stl"} <= {Path(file).name for file in files}
    blade = read_materials(Path("parts"))["blade-1"]
    assert (blade["material"], float(blade["width_mm"])) == ("steel", approx(200.75, abs=0.05))
    assert cli("convert", "rotor.dxf", "b.dxf", *options).is_input_error("exists", "--force")
