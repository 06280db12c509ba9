"""The fit of blades with tangent arcs, and the files of `convert --sheet`."""

import csv
import math
from pathlib import Path

import ezdxf
import numpy as np
import pytest
import shapely
from pytest import approx

from shapeopt.cad import read_shape, write_shape
from shapeopt.cad.sheet_metal import detect_shaft_diameter, fit_sheet
from shapeopt.cad.tangent_arcs import ArcChain, fit_tangent_arcs
from shapeopt.geometry.outline import compute_deviation
from shapeopt.geometry.shape import Shape
from shapeopt_generators.classic import sandia_rotor

X = np.linspace(0, 400, 300)
WAVE = shapely.LineString(np.column_stack([X + 30, 60 * np.sin(X / 50) * X / 400]))
SHAFT = shapely.Point(0, 0).buffer(12.5)


def test_semicircular_blade_is_one_arc_in_all_three_files(cli):
    write_shape(sandia_rotor(), "rotor.wkt")
    output = cli("convert", "rotor.wkt", "a.dxf", "--units", "m", "--sheet", "--json").json
    radius = (1000 - 15) / (4 - 2 * 0.15)
    assert output["sheet"]["thickness_mm"] == approx(15, rel=0.005)
    rows = list(csv.DictReader(Path("a-bends.csv").read_text().splitlines()))
    assert [float(row["radius_mm"]) for row in rows] == approx([radius] * 2, rel=1e-3)
    assert float(rows[0]["developed_length_mm"]) == approx(math.pi * radius, rel=1e-3)
    polylines = ezdxf.readfile("a-centre-lines.dxf").modelspace()
    radii = [arc.dxf.radius for polyline in polylines for arc in polyline.virtual_entities()]
    assert radii == approx([radius] * 2, rel=1e-3)
    outline = read_shape("a-template.svg", layers=["outline"])
    assert (outline.units, outline.swept_radius) == ("mm", approx(500, abs=0.2))


def test_many_arcs_are_tangent_and_on_the_centre_line():
    shape = Shape.of(WAVE.buffer(3) | shapely.Point(0, 50).buffer(9), "mm")
    (blade,) = fit_sheet(shape, max_radii=40).blades
    arcs = blade.to_arcs()
    chord_headings = np.unwrap([np.angle(complex(*(arc.end - arc.start))) for arc in arcs])
    half_sweeps = np.array([arc.sweep / 2 for arc in arcs])
    assert 3 < len(arcs) < 15
    assert (chord_headings + half_sweeps)[:-1] == approx((chord_headings - half_sweeps)[1:])
    assert shapely.distance(WAVE, shapely.points(blade.to_polyline(0.01))).max() < 0.3
    assert sum(arc.length for arc in arcs) == approx(WAVE.length, rel=2e-3)


def test_default_fit_has_three_radii_and_reports_its_deviation():
    shape = Shape.of(WAVE.buffer(3), "mm")
    sheet = fit_sheet(shape)
    assert len(sheet.blades[0].radii) == 3
    assert sheet.deviation == approx(compute_deviation(sheet.shape, shape))
    assert sheet.deviation > 1


@pytest.mark.parametrize("seed", range(8))
def test_fit_recovers_a_chain_of_three_arcs(seed):
    rng = np.random.default_rng(seed)
    distances = np.append(0, rng.uniform(60, 300, 3).cumsum())
    chain = ArcChain(start=50j, distances=distances, headings=rng.uniform(-1.8, 1.8, 4).cumsum())
    line = chain.to_polyline(0.002)
    fitted = fit_tangent_arcs(line, 0.03, max_arc_count=3).to_polyline(0.002)
    assert shapely.hausdorff_distance(*map(shapely.LineString, (line, fitted))) < 0.05


def test_no_radius_is_below_the_minimum():
    corner = np.array([(0, 200), (0, 0), (200, 0)], float)
    assert fit_tangent_arcs(corner, 0.1, min_radius=40, max_arc_count=3).radii.min() >= 40 - 1e-6


def test_s_shaped_blade_stays_point_symmetric():
    half = ArcChain(start=0j, distances=np.array([0, 150, 400.0]), headings=np.array([0, 0.3, 2.6]))
    points = half.to_polyline(0.005)
    sheet = fit_sheet(Shape.of(shapely.LineString([*-points[:0:-1], *points]).buffer(1), "mm"))
    assert sheet.deviation < 0.15
    assert compute_deviation(sheet.shape, sheet.shape.rotated(180)) < 0.02


@pytest.mark.parametrize(
    ("geometry", "expected"),
    [
        (WAVE.buffer(1) | SHAFT, 25),
        (shapely.box(-200, -1, 200, 1) | SHAFT, 25),
        (shapely.box(-200, -1, 200, 1), 0),
        (shapely.LineString([(0, 0), (200, 0)]).buffer(3), 0),
        (WAVE.buffer(1), 0),
    ],
)
def test_shaft_is_detected_whether_separate_or_merged(geometry, expected):
    assert detect_shaft_diameter(Shape.of(geometry, "mm")) == approx(expected, abs=0.05)
