"""The STEP assembly of a sheet-metal rotor. Importing this module needs Open CASCADE."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from OCP import gp
from OCP.BRepAlgoAPI import BRepAlgoAPI_Fuse
from OCP.BRepBuilderAPI import (
    BRepBuilderAPI_MakeEdge,
    BRepBuilderAPI_MakeFace,
    BRepBuilderAPI_MakeWire,
)
from OCP.BRepCheck import BRepCheck_Analyzer
from OCP.BRepPrimAPI import BRepPrimAPI_MakeCylinder, BRepPrimAPI_MakePrism
from OCP.GC import GC_MakeArcOfCircle, GC_MakeSegment
from OCP.IFSelect import IFSelect_RetDone
from OCP.Message import Message
from OCP.ShapeUpgrade import ShapeUpgrade_UnifySameDomain
from OCP.STEPCAFControl import STEPCAFControl_Writer
from OCP.TCollection import TCollection_ExtendedString
from OCP.TDataStd import TDataStd_Name
from OCP.TDocStd import TDocStd_Document
from OCP.TopAbs import TopAbs_SOLID
from OCP.TopExp import TopExp_Explorer
from OCP.TopLoc import TopLoc_Location
from OCP.TopoDS import TopoDS
from OCP.XCAFDoc import XCAFDoc_DocumentTool

from shapeopt.cad.curves import Arc
from shapeopt.cad.fabrication.parts import Blank, RotorParts
from shapeopt.errors import RunError


def write_assembly(parts: RotorParts, path: Path) -> None:
    """Write each part once, by name, with one positioned instance per piece.

    The axis is z, and the lowest plate's underside is at z = 0.

    Raises:
        RunError: If Open CASCADE rejects a part or cannot write the file.
    """
    document = TDocStd_Document(TCollection_ExtendedString("XmlOcaf"))
    shape_tool = XCAFDoc_DocumentTool.ShapeTool_s(document.Main())
    assembly = shape_tool.NewShape()
    TDataStd_Name.Set_s(assembly, TCollection_ExtendedString("rotor"))

    def add_part(name: str, solid: Any, positions: Sequence[tuple[float, float]]) -> None:
        """Add instances at (angle about z in radians, z) positions."""
        if not BRepCheck_Analyzer(solid).IsValid():
            raise RunError(f"Open CASCADE built an invalid solid for the part {name}")
        label = shape_tool.AddShape(solid, False)
        TDataStd_Name.Set_s(label, TCollection_ExtendedString(name))
        for number, (angle, z) in enumerate(positions, 1):
            transform = gp.gp_Trsf()
            transform.SetRotation(gp.gp.OZ_s(), angle)
            transform.SetTranslationPart(gp.gp_Vec(0, 0, z))
            instance = shape_tool.AddComponent(assembly, label, TopLoc_Location(transform))
            TDataStd_Name.Set_s(instance, TCollection_ExtendedString(f"{name}:{number}"))

    stages = [
        (math.radians(index * parts.stage_angle), index * parts.stage_pitch)
        for index in range(parts.stage_count)
    ]
    plate_offsets = (0.0, parts.stage_pitch - parts.plate_thickness)
    add_part(
        "end-plate", _build_plate(parts), [(a, z + dz) for a, z in stages for dz in plate_offsets]
    )
    for number, blank in enumerate(parts.blanks, 1):
        angles = [float(blade.headings[0] - blank.blades[0].headings[0]) for blade in blank.blades]
        positions = [(stage_angle + angle, z) for stage_angle, z in stages for angle in angles]
        add_part(f"blade-{number}", _build_blade(parts, blank), positions)
    shaft = BRepPrimAPI_MakeCylinder(parts.shaft_diameter / 2, parts.shaft_length).Solid()
    add_part("shaft", shaft, [(0.0, -parts.shaft_overhang)])
    shape_tool.UpdateAssemblies()
    Message.DefaultMessenger_s().ChangePrinters().Clear()  # They print statistics to stdout.
    writer = STEPCAFControl_Writer()
    if not writer.Transfer(document) or writer.Write(str(path)) != IFSelect_RetDone:
        raise RunError(f"could not write the STEP file {path.name}")


def _build_plate(parts: RotorParts) -> Any:
    face = BRepBuilderAPI_MakeFace(gp.gp_Pln(), _build_circle(0j, parts.plate_diameter))
    for wire in [*(_build_circle(*hole) for hole in parts.holes), *map(_build_wire, parts.slots)]:
        face.Add(TopoDS.Wire(wire.Reversed()))
    return BRepPrimAPI_MakePrism(face.Face(), gp.gp_Vec(0, 0, parts.plate_thickness)).Shape()


def _build_blade(parts: RotorParts, blank: Blank) -> Any:
    def extrude_strip(outline: list[Arc], z: float, height: float) -> Any:
        face = BRepBuilderAPI_MakeFace(_build_wire(outline, z), True).Face()
        return BRepPrimAPI_MakePrism(face, gp.gp_Vec(0, 0, height)).Shape()

    blade, thickness = blank.blades[0], parts.thickness
    solid = extrude_strip(blade.build_strip(thickness), parts.plate_thickness, parts.stage_height)
    for start, end in blank.tabs:
        tab_outline = blade.extract_range(start, end).build_strip(thickness)
        for z in (0.0, parts.stage_pitch - parts.plate_thickness):
            tab = extrude_strip(tab_outline, z, parts.plate_thickness)
            solid = BRepAlgoAPI_Fuse(solid, tab).Shape()
    unifier = ShapeUpgrade_UnifySameDomain(solid)
    unifier.Build()
    return TopExp_Explorer(unifier.Shape(), TopAbs_SOLID).Current()


def _build_circle(centre: complex, diameter: float) -> Any:
    axes = gp.gp_Ax2(gp.gp_Pnt(centre.real, centre.imag, 0), gp.gp_Dir(0, 0, 1))
    edge = BRepBuilderAPI_MakeEdge(gp.gp_Circ(axes, diameter / 2)).Edge()
    return BRepBuilderAPI_MakeWire(edge).Wire()


def _build_wire(outline: list[Arc], z: float = 0.0) -> Any:
    wire = BRepBuilderAPI_MakeWire()
    for arc in outline:
        start, middle, end = (
            gp.gp_Pnt(*map(float, p), z) for p in (arc.start, arc.middle, arc.end)
        )
        curve = GC_MakeArcOfCircle(start, middle, end) if arc.bulge else GC_MakeSegment(start, end)
        wire.Add(BRepBuilderAPI_MakeEdge(curve.Value()).Edge())
    return wire.Wire()
