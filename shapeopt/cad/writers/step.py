"""Writes the extruded section as STEP solids, with Open CASCADE."""

from shapeopt.cad.opencascade import Topology, disable_messages  # isort: skip

import math
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from OCP import BRepBuilderAPI as build
from OCP import collections as arrays
from OCP import gp
from OCP.BRepAlgoAPI import BRepAlgoAPI_Cut, BRepAlgoAPI_Fuse
from OCP.BRepCheck import BRepCheck_Analyzer
from OCP.BRepPrimAPI import BRepPrimAPI_MakeCylinder, BRepPrimAPI_MakePrism
from OCP.GC import GC_MakeArcOfCircle, GC_MakeSegment
from OCP.Geom import Geom_BSplineCurve, Geom_BSplineSurface
from OCP.GeomConvert import GeomConvert
from OCP.IFSelect import IFSelect_RetDone
from OCP.ShapeFix import ShapeFix_Solid
from OCP.STEPControl import STEPControl_AsIs, STEPControl_Writer
from OCP.TopoDS import TopoDS, TopoDS_Builder, TopoDS_Compound

from shapeopt.arrays import FloatArray
from shapeopt.cad.curves import Arc, Loop, Spline
from shapeopt.cad.fitting.recognition import fit_regions
from shapeopt.cad.writing import WriterSettings
from shapeopt.errors import InputError, RunError
from shapeopt.geometry.shape import Shape

MAX_FACES = 20_000
MAX_SPANS_PER_FACE = 8
"""Open CASCADE, and so FreeCAD, miscalculates the volume behind a face of many spans."""
TWIST_STEP = math.radians(10)
"""A cubic through steps of this angle deviates from a helix by 2e-5 of its radius."""


def write_file(shape: Shape, path: Path, settings: WriterSettings) -> None:
    """Write one solid for each region, or one fused solid if there are end plates."""
    if not shape.polygons.boundary.is_simple:  # A solid cannot have outlines that touch.
        shape = shape.replace_polygons(
            shape.polygons.buffer(settings.tolerance / 4, join_style="bevel")
        )
    regions = fit_regions(shape, settings.tolerance, settings.uses_splines)
    if sum(len(loop) for region in regions for loop in region) > MAX_FACES:
        raise InputError(f"the solid needs over {MAX_FACES:,} faces: set `arc_tolerance`")
    part, builder = TopoDS_Compound(), TopoDS_Builder()
    builder.MakeCompound(part)
    for region in regions:
        builder.Add(part, _make_solid(region, settings))
    thickness = settings.plate_thickness
    for z in (-thickness, settings.height) if thickness else ():
        part = BRepAlgoAPI_Fuse(part, _make_cylinder(settings.plate_radius, z, thickness)).Shape()
    if settings.bore_radius:
        bore = _make_cylinder(
            settings.bore_radius, -thickness - 1, settings.height + 2 * thickness + 2
        )
        part = BRepAlgoAPI_Cut(part, bore).Shape()
    if not BRepCheck_Analyzer(part).IsValid():
        raise RunError("the section makes no valid solid: reduce `tolerance`, or write STL")
    disable_messages()
    writer = STEPControl_Writer()
    writer.Transfer(part, STEPControl_AsIs)
    if writer.Write(str(path)) != IFSelect_RetDone:
        raise RunError(f"could not write a STEP file in {path.parent}")


def _make_cylinder(radius: float, z: float, height: float) -> Topology:
    axis = gp.gp_Ax2(gp.gp_Pnt(0, 0, z), gp.gp_Dir(0, 0, 1))
    return BRepPrimAPI_MakeCylinder(axis, radius, height).Shape()


def _make_solid(region: list[Loop], settings: WriterSettings) -> Topology:
    loops = [[part for curve in loop for part in _convert_curve(curve)] for loop in region]
    wires = []
    for loop in loops:
        wire = build.BRepBuilderAPI_MakeWire()
        for curve in loop:
            wire.Add(build.BRepBuilderAPI_MakeEdge(curve).Edge())
        wires.append(wire.Wire())
    face = build.BRepBuilderAPI_MakeFace(gp.gp_Pln(), wires[0])
    for hole in wires[1:]:
        face.Add(hole)
    extrusion = gp.gp_Vec(0, 0, settings.height)
    if not settings.twist:
        return BRepPrimAPI_MakePrism(face.Face(), extrusion).Shape()
    transform = gp.gp_Trsf()
    transform.SetRotation(gp.gp.OZ_s(), math.radians(settings.twist))
    transform.SetTranslationPart(extrusion)
    sewing = build.BRepBuilderAPI_Sewing(settings.tolerance / 1000)
    sewing.Add(face.Face())
    sewing.Add(build.BRepBuilderAPI_Transform(face.Face(), transform, True).Shape())
    for curve in (curve for loop in loops for curve in loop):
        sewing.Add(build.BRepBuilderAPI_MakeFace(_sweep_helically(curve, settings), 1e-7).Face())
    sewing.Perform()
    return ShapeFix_Solid().SolidFromShell(TopoDS.Shell(sewing.SewedShape()))


def _convert_curve(curve: Arc | Spline) -> list[Any]:
    if isinstance(curve, Spline):
        poles = _make_array(arrays.Array1_gp_Pnt, list(map(_make_point, curve.control_points)))
        cuts = np.unique([*curve.knots[3::MAX_SPANS_PER_FACE], 1.0])
        parts = [Geom_BSplineCurve(poles, *_convert_knots(curve.knots), 3) for _ in cuts[1:]]
        for part, (start, stop) in zip(parts, pairwise(cuts), strict=True):
            part.Segment(start, stop)
        return parts
    if curve.bulge:
        return [
            GC_MakeArcOfCircle(*map(_make_point, (curve.start, curve.middle, curve.end))).Value()
        ]
    return [GC_MakeSegment(_make_point(curve.start), _make_point(curve.end)).Value()]


def _sweep_helically(curve: Any, settings: WriterSettings) -> Any:
    """Return the surface in which each pole of `curve` follows a helix."""
    from scipy.interpolate import make_interp_spline

    twist = math.radians(settings.twist)
    t = np.linspace(0, 1, math.ceil(abs(twist) / TWIST_STEP) + 4)
    helix = make_interp_spline(t, np.column_stack([np.cos(twist * t), np.sin(twist * t), t]))
    base = GeomConvert.CurveToBSplineCurve_s(curve)
    poles = arrays.Array2_gp_Pnt(1, base.NbPoles(), 1, len(helix.c))
    weights = arrays.Array2_double(1, base.NbPoles(), 1, len(helix.c))
    for i in range(1, base.NbPoles() + 1):
        x, y, _ = base.Pole(i).Coord()
        for j, (cos, sin, z) in enumerate(helix.c, 1):
            poles.SetValue(
                i, j, gp.gp_Pnt(x * cos - y * sin, x * sin + y * cos, z * settings.height)
            )
            weights.SetValue(i, j, base.Weight(i))
    knots, multiplicities = _convert_knots(helix.t)
    return Geom_BSplineSurface(
        poles, weights, base.Knots(), knots, base.Multiplicities(), multiplicities, base.Degree(), 3
    )


def _make_point(point: FloatArray) -> Any:
    return gp.gp_Pnt(float(point[0]), float(point[1]), 0.0)


def _convert_knots(knots: FloatArray) -> tuple[Any, Any]:
    values, multiplicities = np.unique(knots, return_counts=True)
    return (
        _make_array(arrays.Array1_double, values.tolist()),
        _make_array(arrays.Array1_int, multiplicities.tolist()),
    )


def _make_array(array_type: Any, values: list[Any]) -> Any:
    array = array_type(1, len(values))
    for index, value in enumerate(values, 1):
        array.SetValue(index, value)
    return array
