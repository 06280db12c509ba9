"""The family contract, and properties of individual families."""

import numpy as np
import pytest
import shapely

from shapeopt.dataset.families import build_member, build_parameter_grid, sample_parameters
from shapeopt.errors import InputError
from shapeopt.geometry.thickness import measure_walls
from shapeopt.planning.families import list_families, make_family
from shapeopt.problems.rotor.definition import RotorProblem
from shapeopt_generators.classic import sandia_rotor


@pytest.mark.parametrize("name", [*list_families(), "bach+elliptical"])
def test_members_are_valid_distinct_and_within_the_bounds(name):
    family = make_family(name)
    shapes = [build_member(family, row) for row in sample_parameters(family, 24, seed=1)]
    box = shapely.box(*family.bounds).buffer(1e-3)
    assert all(s.polygons.is_valid and s.units == family.units for s in shapes)
    assert all(box.contains(shape.polygons) for shape in shapes)
    assert len({shape.digest for shape in shapes}) == 24


@pytest.mark.parametrize("name", RotorProblem.families)
def test_rotors_sweep_one_metre(name):
    family = make_family(name)
    for row in sample_parameters(family, 8, seed=2):
        assert build_member(family, row).swept_radius == pytest.approx(0.5, abs=5e-4)


def test_parabolic_grid_matches_paper():
    rows = build_parameter_grid(make_family("parabolic"))
    assert len(rows) == 26_973
    assert (rows[0].tolist(), rows[-1].tolist()) == ([100, 400, -100, -100], [1000, 600, 100, 100])


def test_parabolic_blade_apex_and_thickness():
    rotor = make_family("parabolic").build({"h1": 200, "l": 500, "x1": -100, "y1": 0})
    scale = (0.5 - 0.0075) / 400
    assert rotor.bounds[3] == pytest.approx(200 * scale + 0.0075, abs=1e-5)
    assert measure_walls(rotor, 0.02).narrowest == pytest.approx(0.015, rel=0.01)


def test_sandia_overlap_is_fraction_of_bucket_diameter():
    upper = max(shapely.get_parts(sandia_rotor().polygons), key=lambda blade: blade.centroid.y)
    root, tip = upper.bounds[0] + 0.0075, upper.bounds[2] - 0.0075
    assert -2 * root / (tip - root) == pytest.approx(0.15, abs=1e-3)


def test_mixed_family_spans_topologies():
    family = make_family("mixed")
    region_counts = np.bincount(
        [build_member(family, row).regions for row in sample_parameters(family, 100, 0)]
    )
    assert region_counts[[2, 4, 6]].min() >= 8


def test_unknown_family_error_suggests_closest_name():
    with pytest.raises(InputError, match="did you mean 'parabolic'"):
        make_family("parabola")
