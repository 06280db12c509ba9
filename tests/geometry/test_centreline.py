import numpy as np
import pytest
import shapely
from pytest import approx

from shapeopt.geometry.centreline import convert_to_sheet, extract_centre_lines
from shapeopt.geometry.shape import Shape
from shapeopt_generators.classic import sandia_rotor


def measure_min_bend_radius(line, span):
    """Return the minimum radius of a circle through three points `span` apart on the line."""
    stations = np.arange(0, shapely.LineString(line).length, span)
    points = shapely.get_coordinates(shapely.LineString(line).interpolate(stations)) @ [1, 1j]
    steps = np.diff(points)
    return span / np.abs(np.angle(steps[1:] / steps[:-1])).max()


@pytest.mark.parametrize("ends", ["round", "square"])
def test_extract_centre_lines_recovers_arc(ends):
    angle = np.linspace(0, 4, 200)
    arc = shapely.LineString(np.column_stack([np.cos(angle), np.sin(angle)]))
    (line,) = extract_centre_lines(Shape.of(arc.buffer(0.02, cap_style=ends)))
    assert np.hypot(*line.T) == approx(1, abs=0.003)
    assert shapely.LineString(line).length == approx(4, abs=0.015)


def test_convert_to_sheet_keeps_sheet_and_drops_disc():
    rotor = sandia_rotor()
    assert convert_to_sheet(rotor, 0.015, 0.1) is rotor
    assert extract_centre_lines(Shape.of(shapely.Point(0, 0).buffer(1))) == []
    assert convert_to_sheet(Shape.of(shapely.Point(0, 0).buffer(1)), 0.1).is_empty


@pytest.mark.parametrize("seed", range(10))
def test_convert_to_sheet_removes_kinks_and_branches(seed):
    random = np.random.default_rng(seed)
    corners = np.column_stack([np.linspace(0, 1, 5), random.uniform(-0.15, 0.15, 5)])
    stub = shapely.LineString([corners[2], corners[2] + (0, 0.1)])
    wall = shapely.LineString(corners).buffer(random.uniform(0.005, 0.02)) | stub.buffer(0.01)
    sheet = convert_to_sheet(Shape.of(wall), 0.015, 0.1)
    (line,) = extract_centre_lines(sheet)
    assert sheet.area == approx(0.015 * shapely.LineString(line).length, rel=0.02)
    assert measure_min_bend_radius(line, 0.03) > 0.095
    assert shapely.LineString(line).hausdorff_distance(shapely.LineString(corners)) < 0.1
    assert convert_to_sheet(sheet, 0.015, 0.1) is sheet
