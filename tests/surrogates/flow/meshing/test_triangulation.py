"""Properties of the constrained Delaunay triangulation, on random star-shaped polygons."""

import hypothesis
import numpy as np
import pytest
import shapely
from hypothesis import strategies as st

from shapeopt_surrogates.flow.meshing.triangulation import Grading, triangulate_fluid

GRADING = Grading(0.3, 0.1, 0.6)


@st.composite
def build_polygon(draw):
    """Return the counter-clockwise vertices of a star-shaped polygon, possibly very thin."""
    radii = np.array(draw(st.lists(st.integers(5, 50), min_size=4, max_size=40))) / 100
    points = radii * np.exp(2j * np.pi * np.arange(len(radii)) / len(radii))
    aspect_ratio = draw(st.sampled_from([1.0, 0.3, 0.01]))
    points = (points.real + 1j * aspect_ratio * points.imag) * np.exp(1j * draw(st.integers(0, 6)))
    return np.column_stack([points.real, points.imag])


def triangulate_polygon(vertices):
    angles = 2 * np.pi * np.arange(40) / 40
    ring = np.column_stack([0.65 * np.cos(angles), 0.65 * np.sin(angles), np.full(40, 0.1)])
    wall = np.column_stack([vertices, np.full(len(vertices), 0.04)])
    return triangulate_fluid(wall, np.roll(np.arange(len(wall)), -1), ring, GRADING, 2000)


def compute_areas(mesh):
    a, b, c = (mesh.points @ [1, 1j])[mesh.origin.reshape(-1, 3)].T
    return ((b - a).conj() * (c - a)).imag / 2


@hypothesis.settings(max_examples=60)
@hypothesis.given(build_polygon())
def test_triangles_tile_the_plane_and_solid_matches_the_polygon(vertices):
    mesh = triangulate_polygon(vertices)
    areas = compute_areas(mesh)
    assert areas.min() > -1e-15
    assert areas.sum() == pytest.approx(shapely.Polygon(mesh.points[:3]).area)
    assert areas[mesh.is_solid].sum() == pytest.approx(shapely.Polygon(vertices).area)
    assert len(areas) == 2 * len(mesh.points) - 5  # Euler's formula for a triangular hull.
    np.testing.assert_array_equal(mesh.points[3 : 3 + len(vertices)], vertices)


@hypothesis.settings(max_examples=60)
@hypothesis.given(build_polygon())
def test_walls_are_edges_and_other_edges_are_locally_delaunay(vertices):
    mesh = triangulate_polygon(vertices)
    triangles = mesh.origin.reshape(-1, 3)
    start, end, apex = (np.roll(triangles, -shift, axis=1).ravel() for shift in range(3))
    assert np.count_nonzero(mesh.successor[start] == end) == len(vertices)
    edges = np.flatnonzero(mesh.twin >= 0)
    np.testing.assert_array_equal(mesh.twin[mesh.twin[edges]], edges)
    np.testing.assert_array_equal(start[mesh.twin[edges]], end[edges])
    points = mesh.points @ [1, 1j]
    apex_angle = np.abs(np.angle((points[end] - points[apex]) / (points[start] - points[apex])))
    is_wall = (mesh.successor[start] == end) | (mesh.successor[end] == start)
    edges = edges[~is_wall[edges]]
    assert (apex_angle[edges] + apex_angle[mesh.twin[edges]]).max() < np.pi + 1e-6
