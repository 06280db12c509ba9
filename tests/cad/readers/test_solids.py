"""Sections of STL meshes built by trimesh and manifold3d, and of STEP solids."""

import math

import numpy as np
import pytest
import shapely
import trimesh
from manifold3d import CrossSection, Manifold
from OCP import gp
from OCP.BRepAlgoAPI import BRepAlgoAPI_Cut
from OCP.BRepPrimAPI import BRepPrimAPI_MakeCylinder
from OCP.STEPControl import STEPControl_AsIs, STEPControl_Writer
from OCP.TopoDS import TopoDS_Builder, TopoDS_Compound
from pytest import approx
from trimesh.transformations import rotation_matrix

from shapeopt.cad import read_drawing, read_shape, write_shape
from shapeopt.errors import InputError
from shapeopt.geometry.shape import Shape

ANGLES = np.linspace(0, np.pi, 25)
BLADE = shapely.LineString(np.column_stack([135 + 165 * np.cos(ANGLES), 165 * np.sin(ANGLES)]))
ROTOR = Shape.of(
    BLADE.buffer(3, 3) | shapely.affinity.rotate(BLADE, 180, (0, 0)).buffer(3, 3), "mm"
)
I_BEAM = Shape.of(
    shapely.box(0, 0, 100, 200) - shapely.box(0, 9, 47, 191) - shapely.box(53, 9, 100, 191)
)
UP_AXES = {
    "z": np.eye(4),
    "y": rotation_matrix(-np.pi / 2, (1, 0, 0)),
    "x": rotation_matrix(2 * np.pi / 3, (1, 1, 1)),
    "inclined": rotation_matrix(0.6, (1, 0, 0)),
}


def extrude_section(shape, height, twist=0, top_scale=1):
    section = CrossSection(shape.rings())
    return Manifold.extrude(section, height, 30 * bool(twist), twist, (top_scale, top_scale))


def make_cylinder(radius, z0, z1):
    return Manifold.cylinder(z1 - z0, radius, radius, 48).translate((0, 0, z0))


def convert_bodies(*bodies):
    """Return one mesh that holds the bodies without fusing them."""
    meshes = [body.to_mesh() for body in bodies]
    return trimesh.util.concatenate(
        [trimesh.Trimesh(m.vert_properties, m.tri_verts) for m in meshes]
    )


@pytest.mark.parametrize("up", UP_AXES)
@pytest.mark.parametrize("extras", ["none", "plates", "fused plates", "long shaft"])
def test_rotor_section_keeps_size_and_handedness(tmp_path, up, extras):
    bodies, expected = [extrude_section(ROTOR, 500)], ROTOR.polygons
    if extras != "none":
        bodies += [make_cylinder(330, -4, 0), make_cylinder(330, 500, 504)]
    if extras == "fused plates":
        bodies = [bodies[0] + bodies[1] + bodies[2]]
    if extras == "long shaft":
        bodies.append(make_cylinder(32, -1500, 600))
        expected |= shapely.Point(0, 0).buffer(32, quad_segs=12)
    convert_bodies(*bodies).apply_transform(UP_AXES[up]).export(tmp_path / "a.stl")
    drawing = read_drawing(tmp_path / "a.stl")
    assert (drawing.shape.polygons ^ expected).area < 1e-3 * expected.area
    assert "at 250," in drawing.notes[0] and not drawing.warnings


@pytest.mark.parametrize("up", ["x", "y", "z"])
@pytest.mark.parametrize("height", [5, 150, 3000])
def test_axis_of_rectilinear_prism(tmp_path, up, height):
    mesh = convert_bodies(extrude_section(I_BEAM, height)).apply_transform(UP_AXES[up])
    mesh.export(tmp_path / "a.stl", file_type="stl_ascii")
    shape = read_shape(tmp_path / "a.stl")
    assert (shape.polygons ^ I_BEAM.polygons).area < 1e-3
    assert len(shape.rings()[0]) == 12 and shape.units == "unspecified"


@pytest.mark.parametrize("up", ["y", "z"])
def test_twisted_rotor_is_cut_at_mid_height_or_section_height(tmp_path, up):
    mesh = convert_bodies(extrude_section(ROTOR, 900, twist=90).translate((0, 0, -450)))
    mesh.apply_transform(UP_AXES[up]).export(tmp_path / "a.stl")
    for height, angle in ((None, 45), ("-30cm", 15), (450, 90), (-450, 0)):
        shape = read_shape(tmp_path / "a.stl", units="mm", section_height=height)
        assert shape.polygons.hausdorff_distance(ROTOR.rotated(angle).polygons) < 0.5
    with pytest.raises(InputError, match="only from -450 to 450"):
        read_shape(tmp_path / "a.stl", section_height=500)


def test_two_stage_rotor_is_cut_clear_of_middle_plate(tmp_path):
    upper = extrude_section(ROTOR.rotated(90), 300).translate((0, 0, 302))
    plates = [make_cylinder(330, z, z + 2) for z in (-2, 300, 602)]
    convert_bodies(extrude_section(ROTOR, 300), upper, *plates).export(tmp_path / "a.stl")
    assert (read_shape(tmp_path / "a.stl").polygons ^ ROTOR.polygons).area < 1


def test_tapered_solid_warns_and_sphere_needs_axis(tmp_path):
    convert_bodies(extrude_section(ROTOR, 500, top_scale=0.5)).export(tmp_path / "a.stl")
    drawing = read_drawing(tmp_path / "a.stl")
    assert drawing.shape.area == approx(ROTOR.area * 0.75**2, rel=0.01)
    assert [warning.code for warning in drawing.warnings] == ["varying_section"]
    trimesh.creation.uv_sphere(10, (24, 24)).export(tmp_path / "a.stl")
    with pytest.raises(InputError, match="`section_axis`"):
        read_shape(tmp_path / "a.stl")
    assert read_shape(tmp_path / "a.stl", section_axis="y").area == approx(100 * math.pi, rel=0.01)


def test_flipped_facets_and_open_surfaces_are_read_as_curves(tmp_path):
    mesh = trimesh.creation.annulus(5, 10, 30, sections=64)
    mesh.faces[::3] = mesh.faces[::3, ::-1]
    mesh.export(tmp_path / "a.stl")
    assert read_shape(tmp_path / "a.stl").area == approx(75 * math.pi, rel=2e-3)
    vertices = [(x, y, z) for x, y in BLADE.coords for z in (0, 400)]
    faces = [[k, k + 1, k + 2][:: 1 - 2 * (k % 2)] for k in range(len(vertices) - 2)]
    trimesh.Trimesh(vertices, faces).export(tmp_path / "a.stl")
    assert read_shape(tmp_path / "a.stl", wall=2).area == approx(BLADE.buffer(1).area, rel=1e-3)


def test_binary_file_with_solid_header_and_truncated_files(tmp_path):
    mesh, path = trimesh.creation.box((4, 3, 1)), tmp_path / "a.STL"
    data = b"solid part".ljust(80) + mesh.export(file_type="stl")[80:]
    path.write_bytes(data)
    assert read_shape(path).area == 12
    for truncated in (data[:-60], mesh.export(file_type="stl_ascii").encode()[:900]):
        path.write_bytes(truncated)
        with pytest.raises(InputError, match="truncated"):
            read_shape(path)


@pytest.mark.parametrize("name", ["a.stl", "a.step"])
@pytest.mark.parametrize(("twist", "end_plates"), [(0, None), (0, "2mm"), (60, None), (-60, "2mm")])
def test_exported_solid_reads_back(tmp_path, bracket, name, twist, end_plates):
    write_shape(
        bracket.in_units("in"), tmp_path / name, height="8cm", twist=twist, end_plates=end_plates
    )
    shape = read_shape(tmp_path / name)
    assert (shape.units, shape.regions, shape.holes) == ("mm", 1, 2)
    assert shape.polygons.hausdorff_distance(bracket.rotated(twist / 2).polygons) < 0.05


def test_step_assembly_along_y_is_cut_exactly(tmp_path):
    def make_rod(radius, x, y0, y1):
        axis = gp.gp_Ax2(gp.gp_Pnt(x, y0, 0), gp.gp_Dir(0, 1, 0))
        return BRepPrimAPI_MakeCylinder(axis, radius, y1 - y0).Shape()

    assembly, builder, writer = TopoDS_Compound(), TopoDS_Builder(), STEPControl_Writer()
    builder.MakeCompound(assembly)
    builder.Add(assembly, BRepAlgoAPI_Cut(make_rod(20, 30, 0, 90), make_rod(18, 30, 0, 90)).Shape())
    for arguments in ((60, 0, -3, 0), (60, 0, 90, 93), (4, 0, -20, 120), (3, 0, 0, 90)):
        builder.Add(assembly, make_rod(*arguments))
    writer.Transfer(assembly, STEPControl_AsIs)
    writer.Write(str(tmp_path / "a.stp"))
    shape = read_shape(tmp_path / "a.stp")
    assert (shape.regions, shape.holes, shape.area) == (2, 1, approx(92 * math.pi, rel=2e-4))
    assert read_shape(tmp_path / "a.stp", section_height=-1).area == approx(
        3600 * math.pi, rel=2e-4
    )
    text = (tmp_path / "a.stp").read_text()
    (tmp_path / "a.stp").write_text(text.replace(".MILLI.,.METRE.", "$,.METRE."))
    assert read_shape(tmp_path / "a.stp").bounds[2] == approx(50_000)
    (tmp_path / "a.stp").write_text(text[: len(text) // 2])
    with pytest.raises(InputError, match="not a STEP file"):
        read_shape(tmp_path / "a.stp")
