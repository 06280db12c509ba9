"""Reads the cross-section of the solids in a STEP file, in millimetres."""

from shapeopt.cad.opencascade import Topology, disable_messages, iterate_subshapes  # isort: skip

from pathlib import Path

import numpy as np
import shapely
from OCP import gp
from OCP.Bnd import Bnd_Box
from OCP.BRep import BRep_Tool
from OCP.BRepAdaptor import BRepAdaptor_Curve
from OCP.BRepAlgoAPI import BRepAlgoAPI_Section
from OCP.BRepBndLib import BRepBndLib
from OCP.BRepMesh import BRepMesh_IncrementalMesh
from OCP.GCPnts import GCPnts_TangentialDeflection
from OCP.GeomAbs import GeomAbs_Circle, GeomAbs_Line
from OCP.IFSelect import IFSelect_RetDone
from OCP.STEPControl import STEPControl_Reader
from OCP.TopAbs import TopAbs_EDGE, TopAbs_FACE, TopAbs_REVERSED, TopAbs_SOLID
from OCP.TopLoc import TopLoc_Location
from OCP.TopoDS import TopoDS

from shapeopt.arrays import FloatArray
from shapeopt.cad import limits
from shapeopt.cad.config import ReadConfig
from shapeopt.cad.drawing import Curve, Sketch, format_count
from shapeopt.cad.flattening import FLATNESS, sample_arc_angles
from shapeopt.cad.readers.sections import SectionPlane, choose_section_plane
from shapeopt.cad.topology.assembly import assemble_material
from shapeopt.cad.topology.projection import find_projection
from shapeopt.errors import InputError

MESH_DEFLECTION = 5e-4
"""Of the mesh that locates the section, as a fraction of the diagonal. The section is exact."""
MESH_ANGLE = 0.3  # radians
EDGE_ANGLE = 0.2  # radians


def read_sketch(path: Path, config: ReadConfig) -> Sketch:
    """Cut each solid across the common extrusion axis, and merge the sections."""
    model = _load_model(path)
    box = Bnd_Box()
    BRepBndLib.Add_s(model, box)
    if box.IsVoid() or box.IsOpen():
        raise InputError("no outline was found: the file has no bounded geometry")
    diagonal = float(np.sqrt(box.SquareExtent()))
    limits.check_coordinates(np.array([diagonal]))
    sketch = Sketch(units="mm")
    solids = list(iterate_subshapes(model, TopAbs_SOLID))
    triangles = _triangulate_faces(solids or [model], MESH_DEFLECTION * diagonal)
    if not solids and _is_planar(triangles):
        edges = _flatten_edges(model, FLATNESS * diagonal / 10)
        projection = find_projection(edges, sketch) if edges else np.eye(3, 2)
        sketch.curves = [Curve(points @ projection) for points in edges]
        return sketch
    plane = choose_section_plane(triangles, config, "mm", sketch)
    size = float(np.ptp(triangles.reshape(-1, 3) @ plane.basis, axis=0).max())
    sections = [_cut_shape(shape, plane, FLATNESS * size / 10) for shape in solids or [model]]
    if not any(sections):
        raise InputError(f"there is no material at height {plane.height:.6g}: set `section_height`")
    if not solids:
        sketch.add_note("the file has surfaces and no solid; its section is read as curves")
        sketch.curves = sections[0]
        return sketch
    regions = [
        assemble_material(Sketch(curves=curves), ReadConfig(), FLATNESS * size / 10, None)[0]
        for curves in sections
        if curves
    ]
    if len(regions) > 1:
        sketch.add_note(f"merged the sections of {format_count(len(regions), 'solid')}")
    sketch.material = shapely.disjoint_subset_union_all(regions)
    return sketch


def _load_model(path: Path) -> Topology:
    disable_messages()
    reader = STEPControl_Reader()
    if reader.ReadFile(str(path)) != IFSelect_RetDone or not reader.TransferRoots():
        raise InputError("not a STEP file with geometry that can be read")
    return reader.OneShape()


def _is_planar(triangles: FloatArray) -> bool:
    points = triangles.reshape(-1, 3)
    if not len(points):
        return True
    spreads = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    return bool(spreads[-1] <= 1e-6 * spreads[0])


def _triangulate_faces(shapes: list[Topology], deflection: float) -> FloatArray:
    """Return (n, 3, 3) triangle corners with outward normals."""
    meshes = [np.empty((0, 3, 3))]
    for shape in shapes:
        BRepMesh_IncrementalMesh(shape, deflection, False, MESH_ANGLE, False)
        for face in iterate_subshapes(shape, TopAbs_FACE):
            location = TopLoc_Location()
            mesh = BRep_Tool.Triangulation_s(TopoDS.Face(face), location)
            if mesh is None or not mesh.NbTriangles():
                continue
            transform = location.Transformation()
            nodes = [mesh.Node(k + 1).Transformed(transform).Coord() for k in range(mesh.NbNodes())]
            corners = np.array([mesh.Triangle(k + 1).Get() for k in range(mesh.NbTriangles())]) - 1
            step = -1 if face.Orientation() == TopAbs_REVERSED else 1
            meshes.append(np.array(nodes)[corners[:, ::step]])
    return np.concatenate(meshes)


def _cut_shape(shape: Topology, plane: SectionPlane, deflection: float) -> list[Curve]:
    surface = gp.gp_Pln(gp.gp_Pnt(*plane.height * plane.normal), gp.gp_Dir(*plane.normal))
    section = BRepAlgoAPI_Section(shape, surface)
    if not section.IsDone():
        raise InputError(f"cannot cut the solid at height {plane.height:.6g}: set `section_height`")
    return [Curve(points @ plane.basis) for points in _flatten_edges(section.Shape(), deflection)]


def _flatten_edges(shape: Topology, deflection: float) -> list[FloatArray]:
    """Return the (n, 3) points along each edge."""
    polylines = []
    for edge in map(TopoDS.Edge, iterate_subshapes(shape, TopAbs_EDGE)):
        if BRep_Tool.Degenerated_s(edge):
            continue
        curve = BRepAdaptor_Curve(edge)
        first, last = curve.FirstParameter(), curve.LastParameter()
        if curve.GetType() == GeomAbs_Line:
            parameters = [first, last]
        elif curve.GetType() == GeomAbs_Circle:
            parameters = sample_arc_angles(first, last - first).tolist()
        else:
            sampler = GCPnts_TangentialDeflection(curve, EDGE_ANGLE, deflection)
            parameters = [sampler.Parameter(k + 1) for k in range(sampler.NbPoints())]
        polylines.append(np.array([curve.Value(parameter).Coord() for parameter in parameters]))
    return polylines
