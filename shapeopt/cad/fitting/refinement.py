"""Builds a tangent chain from a segmentation, and refines it until it is within tolerance.

Points are complex numbers, and lengths are in multiples of the tolerance.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import shapely

from shapeopt.arrays import BoolArray, ComplexArray, FloatArray, IntArray
from shapeopt.cad.fitting.optimisation import optimise_chain
from shapeopt.cad.fitting.segmentation import Segmentation, segment_samples
from shapeopt.cad.fitting.simplification import (
    find_smooth_line_pairs,
    remove_collapsed_pieces,
    simplify_chain,
)
from shapeopt.cad.fitting.tangent_chain import MAX_ERROR, MIN_CHORD, Chain

type Segmenter = Callable[[ComplexArray, BoolArray], Segmentation]

FILLET_ERROR = 0.35
MAX_ROUNDS = 9
CANDIDATE_TOLERANCE = 0.03
SEGMENTATION_STRICTNESS = (1.0, 1.4, 2.0, 3.0)
"""A chain that does not converge is started again from more, shorter pieces."""
CORNER_KINK, CORNER_TURN = np.radians([20, 25])
CORNER_WINDOW = 3.0


def fit_chain(
    points: ComplexArray,
    is_straight: BoolArray,
    end_headings: tuple[float | None, float | None] | None,
) -> Chain:
    """Approximate samples by few lines and arcs, which are tangent except at corners.

    Args:
        points: (n,) samples; a closed curve repeats its first.
        is_straight: (n - 1,) flags of the edges that must stay exactly straight.
        end_headings: None for a closed curve. Otherwise the ends are fixed, and each has a
            tangent angle or None.

    Returns:
        A chain within `MAX_ERROR` of the samples.
    """
    for strictness in SEGMENTATION_STRICTNESS:
        chain = _create_chain(
            points, is_straight, end_headings, partial(_segment_by_cost, strictness)
        )
        _round_smooth_joints(chain, converts_lines=True)
        if _refine_chain(chain):
            return simplify_chain(chain)
    # A polygon with filleted vertices is within tolerance by construction, but has more pieces.
    headings = None if end_headings is None else (None, None)
    chain = _create_chain(points, is_straight, headings, _segment_into_lines)
    _round_smooth_joints(chain, converts_lines=False)
    return simplify_chain(chain)


def _refine_chain(chain: Chain) -> bool:
    """Optimise and subdivide a chain, and return whether it has come within `MAX_ERROR`."""
    for round_index in range(MAX_ROUNDS):
        optimise_chain(chain, 6 if round_index else 10)
        errors, locations = chain.measure_pieces()
        if not np.isfinite(errors).all():
            break
        if remove_collapsed_pieces(chain):
            continue
        if errors.max() <= MAX_ERROR:
            return True
        _subdivide_pieces(chain, errors, locations)
    return False


def _segment_by_cost(
    strictness: float, points: ComplexArray, is_straight: BoolArray
) -> Segmentation:
    candidates = _list_candidates(points, is_straight, CANDIDATE_TOLERANCE)
    return segment_samples(strictness * points, candidates, is_straight)


def _segment_into_lines(points: ComplexArray, is_straight: BoolArray) -> Segmentation:
    breaks = _list_candidates(points, is_straight, MAX_ERROR - FILLET_ERROR)
    return Segmentation(breaks, np.ones(len(breaks) - 1, bool))


def _list_candidates(points: ComplexArray, is_straight: BoolArray, tolerance: float) -> IntArray:
    """Return the samples that matter to the curve's shape, by Douglas-Peucker simplification."""
    line = shapely.LineString(np.column_stack([points.real, points.imag, np.arange(len(points))]))
    simplified = shapely.simplify(line, tolerance, preserve_topology=False)
    indices = shapely.get_coordinates(simplified, include_z=True)[:, 2].astype(int)
    edge_ends = np.flatnonzero(np.diff(is_straight)) + 1
    return np.unique([0, *indices, *edge_ends, len(points) - 1])


def _segment_closed_curve(
    points: ComplexArray, is_straight: BoolArray, segment: Segmenter
) -> tuple[int, Segmentation]:
    """Return the sample to start from, and the segmentation from there."""

    def segment_from(start: int) -> Segmentation:
        rolled = points[(np.arange(len(points)) + start) % (len(points) - 1)]
        return segment(rolled, np.roll(is_straight, -start))

    # An arbitrary start cuts a piece in two, but the joints far from it are well chosen.
    start = int(np.abs(points - points[:-1].mean()).argmax())
    breaks = segment_from(start).breaks
    start = (start + int(breaks[len(breaks) // 2])) % (len(points) - 1)
    return start, segment_from(start)


def _create_chain(
    points: ComplexArray,
    is_straight: BoolArray,
    end_headings: tuple[float | None, float | None] | None,
    segment: Segmenter,
) -> Chain:
    is_closed = end_headings is None
    if is_closed:
        start, (breaks, is_line) = _segment_closed_curve(points, is_straight, segment)
        points = points[(np.arange(len(points)) + start) % (len(points) - 1)]
        is_straight = np.roll(is_straight, -start)
    else:
        breaks, is_line = segment(points, is_straight)
    joints = points[breaks]
    stations = np.append(0, np.abs(np.diff(points)).cumsum())
    middles = np.interp((stations[breaks[:-1]] + stations[breaks[1:]]) / 2, stations, points)
    half_angles = np.angle((joints[1:] - middles) * (middles - joints[:-1]).conj()) * ~is_line
    first, last = end_headings or (None, None)
    chain = Chain(
        points=points,
        is_straight=is_straight,
        breaks=breaks,
        joints=joints,
        is_smooth=np.zeros(len(breaks), bool),
        half_angles=half_angles,
        is_line=is_line,
        is_closed=is_closed,
        end_headings=(first or 0.0, last or 0.0),
    )
    turns, near_turns = (chain.measure_turns(w) for w in (CORNER_WINDOW, 1.0))
    # On an arc the turn is proportional to the window, whereas at a corner it is not.
    is_corner = (turns > CORNER_TURN) & (near_turns > 0.5 * turns)
    is_corner &= np.abs(chain.compute_kinks()) > CORNER_KINK
    chain.is_smooth = ~is_corner
    if not is_closed:
        chain.is_smooth[[0, -1]] = first is not None, last is not None
    return chain


def _round_smooth_joints(chain: Chain, converts_lines: bool) -> None:
    """Provide an arc at each smooth joint whose pieces could not become tangent otherwise."""
    kinks = chain.compute_kinks() * chain.is_smooth
    # A short line across a rounded tip or a fillet turns by half of it at each end.
    is_chord = (kinks[:-1] * kinks[1:] > 0) & (np.abs(kinks[:-1] + kinks[1:]) > 2 * CORNER_KINK)
    is_chord &= chain.is_line & ~chain.find_pinned_lines() & (np.abs(np.diff(chain.joints)) < 10)
    is_chord &= converts_lines
    chain.is_line[is_chord] = False
    chain.half_angles[is_chord] = (kinks[:-1] + kinks[1:])[is_chord] / 2
    while len(indices := find_smooth_line_pairs(chain)):
        index = chain.make_inner_joint(int(indices[0]))
        lengths = np.abs(np.diff(chain.joints[index - 1 : index + 2]))
        shorter = index - 1 + int(lengths.argmin())
        is_short = converts_lines and lengths.min() < 0.25 * lengths.max()
        if is_short and not chain.find_pinned_lines()[shorter]:
            chain.is_line[shorter] = False
        else:
            kink = max(abs(chain.compute_kinks()[index]), 1e-3)
            chain.insert_fillet(index, FILLET_ERROR / np.tan(kink / 4))


def _subdivide_pieces(chain: Chain, errors: FloatArray, locations: IntArray) -> None:
    """Add freedom at each piece whose error is too large and exceeds its neighbours'."""
    count, is_pinned = len(errors), chain.find_pinned_lines()
    scores = np.where(is_pinned & (~is_pinned & (errors > MAX_ERROR)).any(), 0, errors)
    is_selected = (scores > MAX_ERROR) & (scores >= np.roll(scores, 1))
    is_selected &= (scores > np.roll(scores, -1)) | (np.arange(count) == scores.argmax())
    corners, chords = [], np.abs(np.diff(chain.joints))
    for index in np.flatnonzero(is_selected)[::-1]:
        first, last = chain.breaks[index : index + 2]
        fraction = (locations[index] - first) / max(last - first, 1)
        joint = index + (fraction > 0.5)
        is_movable = chain.is_closed or 0 < joint < len(chain.half_angles)
        is_near = abs(chain.points[locations[index]] - chain.joints[joint]) < CORNER_WINDOW
        if is_near and is_movable and not chain.is_smooth[joint] and count > 1:
            corners.append(chain.joints[joint])
        elif is_pinned[index]:
            chain.split_piece(index, 0.85 if fraction > 0.5 else 0.15)
            chain.is_line[index + (fraction > 0.5)] = False
        elif chain.is_line[index]:
            chain.is_line[index] = False
        elif chords[index] < 4 * MIN_CHORD:
            # The piece is too short to divide, so its longer neighbour takes up the turn.
            if index + 1 < count and (not index or chords[index + 1] > chords[index - 1]):
                chain.split_piece(index + 1, 0.15)
                chain.is_line[index + 1] = False
            elif index:
                chain.split_piece(index - 1, 0.85)
                chain.is_line[index] = False
        else:
            chain.split_piece(index, float(np.clip(fraction, 0.3, 0.7)))
    for corner in corners:
        for index in np.flatnonzero(chain.joints == corner)[:1]:
            chain.insert_fillet(chain.make_inner_joint(int(index)), CORNER_WINDOW)
