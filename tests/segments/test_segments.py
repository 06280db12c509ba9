"""Segments from each source, and Algorithm 1."""

import numpy as np
import pytest
import shapely

from shapeopt.geometry.outline import compute_deviation, compute_outline_distances
from shapeopt.geometry.raster import rasterise
from shapeopt.geometry.shape import Shape
from shapeopt.segments.normalising import normalise_segments
from shapeopt.segments.rings import extract_edges, sample_segments, to_shape
from shapeopt.segments.sources import (
    build_segment_record,
    detect_segments,
    from_strokes,
    make_unit_frame,
)
from shapeopt_generators.classic import sandia_rotor

TUBE = Shape.of(shapely.box(-0.4, -0.2, 0.3, 0.35) - shapely.box(-0.2, -0.1, 0.1, 0.2))


def compute_lengths(segments):
    return np.hypot(*(segments[:, 2:4] - segments[:, :2]).T)


def test_line_detector_locates_edges_within_subpixel_tolerance():
    segments = detect_segments(rasterise(TUBE, make_unit_frame(200)))
    assert len(segments) == 8 and (segments[:, 4] > 0).all()
    midpoints = (segments[:, :2] + segments[:, 2:4]) / 2
    assert compute_outline_distances(midpoints, TUBE).max() < 0.3 / 200
    assert compute_lengths(segments).sum() == pytest.approx(TUBE.polygons.length, rel=0.05)


def test_from_strokes_skips_pen_up_moves():
    strokes = np.array([[1, 1, 0], [2, 0, 1], [0, 3, 0], [-1, 0, 1]])
    assert from_strokes(strokes).tolist() == [[1, -1, 3, -1], [3, -4, 2, -4]]


@pytest.mark.parametrize("shape", [TUBE, sandia_rotor(wall=0.004)])
def test_edges_round_trip_to_identical_shape(shape):
    assert to_shape(extract_edges(shape), "m").digest == shape.digest


def test_merging_keeps_corners_and_ring_order():
    dense = TUBE.replace_polygons(TUBE.polygons.segmentize(0.013))
    merged = normalise_segments(extract_edges(dense), 10, keep_order=True)
    assert compute_deviation(to_shape(merged, "m"), TUBE) < 1e-12


def test_sampled_segments_preserve_thin_walls():
    rotor = sandia_rotor()
    reconstructed = to_shape(sample_segments(rotor, 128), "m")
    assert reconstructed.regions == 2 and compute_deviation(reconstructed, rotor) < 0.0015


def test_low_salience_segments_are_dropped_before_merging():
    along = np.arange(13.0)
    line = np.column_stack([along, 0 * along, along + 1, 0 * along, 1 + 0 * along])
    clutter = np.column_stack([np.random.default_rng(0).uniform(1, 9, (20, 4)), np.full(20, 0.5)])
    kept = normalise_segments(np.vstack([clutter, line]), 10)
    assert not kept[:, 1::2].any() and compute_lengths(kept).sum() == pytest.approx(13)


def test_longest_segments_are_split_and_chained():
    segments = normalise_segments(np.array([[9.0, 0, 1, 0], [0, 0, 1, 0], [9, 0, 9, 1]]), 6)
    assert sorted(compute_lengths(segments)) == [1, 1, 2, 2, 2, 2]
    assert segments[:3].tolist() == [[5, 0, 7, 0], [7, 0, 9, 0], [9, 0, 9, 1]]


def test_normalisation_is_permutation_invariant():
    rng = np.random.default_rng(1)
    segments = rng.random((50, 5))
    assert (
        normalise_segments(segments, 30) == normalise_segments(rng.permutation(segments), 30)
    ).all()


@pytest.mark.parametrize("source", ["even", "outline", "lsd"])
def test_blank_image_gives_zero_record_and_empty_shape(source):
    record = build_segment_record(np.zeros((28, 28), np.uint8), 0, count=30, source=source)
    assert record.tolist() == [0] * 120
    assert to_shape(record.reshape(30, 4), "m").is_empty


def test_single_segment_is_split_uniformly():
    assert compute_lengths(normalise_segments(np.array([[0.0, 0, 8, 0, 1]]), 4)).tolist() == [2] * 4
