"""Property tests of joining and nesting, with Boolean operations as the oracle."""

from functools import reduce

import numpy as np
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from shapeopt.cad import ReadConfig
from shapeopt.cad.drawing import Curve, Sketch
from shapeopt.cad.topology.assembly import assemble_material
from shapeopt.cad.topology.joining import get_segments
from shapeopt.cad.topology.nesting import fill_loops

COORDINATES = st.integers(0, 12)
RINGS = st.lists(st.tuples(COORDINATES, COORDINATES), min_size=3, max_size=7, unique=True)


def iterate_nested_boxes(tree, x0, y0, x1, y1):
    yield shapely.box(x0, y0, x1, y1)
    width = (x1 - x0) / max(len(tree), 1)
    for index, child in enumerate(tree):
        left, margin = x0 + index * width, (y1 - y0) / 8
        yield from iterate_nested_boxes(
            child, left + width / 8, y0 + margin, left + 0.9 * width, y1 - margin
        )


@settings(max_examples=40)
@given(
    st.recursive(st.just([]), lambda trees: st.lists(trees, max_size=3), max_leaves=6),
    st.integers(0, 99),
)
def test_shuffled_edges_nest_by_depth(tree, seed):
    rng = np.random.default_rng(seed)
    boxes = list(iterate_nested_boxes(tree, 0, 0, 100, 60))
    segments = rng.permutation(get_segments(shapely.boundary(boxes)))
    segments += rng.normal(0, 1e-7, segments.shape)
    sketch = Sketch(curves=[Curve(segment[:: rng.choice([1, -1])]) for segment in segments])
    material, ignored = assemble_material(sketch, ReadConfig(), 1e-4, None)
    assert material.is_valid and not ignored
    assert (material ^ reduce(shapely.symmetric_difference, boxes)).area < 1e-3


@settings(max_examples=60)
@given(st.lists(RINGS, min_size=1, max_size=3), st.booleans())
def test_fill_rule_matches_winding_numbers(rings, is_even_odd):
    loops = np.array([shapely.LineString([*ring, ring[0]]) for ring in rings], object)
    probes = np.random.default_rng(0).uniform(0, 12, (300, 2))
    start, end = (get_segments(loops) @ [1, 1j]).T[:, None] - (probes @ [1, 1j])[:, None]
    windings = np.rint(np.angle(end / start).sum(axis=1) / (2 * np.pi))
    material = fill_loops(loops, is_even_odd)
    assert material.is_valid
    assert (
        shapely.contains_xy(material, probes) == ((windings % 2 if is_even_odd else windings) != 0)
    ).all()
