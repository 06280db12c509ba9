"""Properties of repair that hold for any wall layout."""

import tracemalloc

import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from shapeopt.geometry import Shape
from shapeopt.geometry.constraints import GeometricConstraints
from shapeopt.geometry.outline import compute_deviation
from shapeopt.geometry.repair import Repair
from shapeopt_generators.classic import sandia_rotor

coordinates = st.integers(-50, 50).map(lambda value: value / 100)
polylines = st.lists(st.tuples(coordinates, coordinates), min_size=2, max_size=4, unique=True)
walls = st.builds(
    lambda points, width: shapely.LineString(points).buffer(width / 2000),
    polylines,
    st.integers(2, 60),
)
shapes = st.lists(walls, min_size=1, max_size=3).map(shapely.union_all).map(Shape.of)


@settings(max_examples=30)
@given(shapes, st.integers(1, 4), st.tuples(coordinates, coordinates))
def test_repair_gives_valid_polygons_with_exact_symmetry(shape, order, centre):
    repaired = Repair(symmetry=order, symmetry_centre=centre, min_wall=0.015)(shape)
    assert repaired.polygons.is_valid
    centred = repaired.translated(-centre[0], -centre[1])
    assert (centred.polygons ^ centred.rotated(360 / order).polygons).area < 1e-6 * centred.area


@settings(max_examples=30)
@given(shapes)
def test_thickening_keeps_material_and_is_idempotent(shape):
    repair = Repair(min_wall=0.015)
    repaired = repair(shape)
    assert (shape.polygons - repaired.polygons).area < 1e-9
    assert not GeometricConstraints(min_wall=0.015).compute_violations(repaired)
    assert compute_deviation(repair(repaired), repaired) < 1e-9


@settings(max_examples=30)
@given(shapes, st.floats(0.1, 100))
def test_repair_scales_to_swept_diameter(shape, diameter):
    repair = Repair(diameter=diameter, min_gap=0.015 * diameter, fairing=0.06 * diameter)
    assert repair(shape).swept_radius == pytest.approx(diameter / 2)


@pytest.mark.parametrize("setting", ["fairing", "min_wall", "min_gap"])
@pytest.mark.parametrize("length", [1e-5, 1e-12])
def test_tiny_length_changes_nothing_and_needs_little_memory(setting, length):
    rotor = sandia_rotor()
    Repair(**{setting: 0.015})(rotor)  # Compiles the kernels outside the measurement.
    tracemalloc.start()
    repaired = Repair(**{setting: length})(rotor)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert repaired is rotor
    assert peak_bytes < 20e6


@pytest.mark.parametrize(("piece_count", "expected"), [(1, 0.5), (2, None), (8, 0.75)])
def test_piece_count_is_exact(piece_count, expected):
    violations = GeometricConstraints(piece_count=piece_count).compute_violations(sandia_rotor())
    assert violations.get("piece_count") == expected
