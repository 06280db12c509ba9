"""Makes a tangent chain simpler by trial, as far as its tolerance allows."""

from copy import deepcopy

import numpy as np

from shapeopt.arrays import FloatArray, IntArray
from shapeopt.cad.fitting.optimisation import optimise_chain
from shapeopt.cad.fitting.tangent_chain import MAX_ERROR, MIN_CHORD, Chain

MAX_SIMPLIFICATION_TRIALS, MAX_REJECTED_TRIALS = 40, 8
MAX_MERGING_COST = 80


def simplify_chain(chain: Chain) -> Chain:
    """Merge pieces, straighten arcs and remove kinks, as long as the chain stays in tolerance."""
    for get_costs, apply_change in (
        (_compute_merging_costs, _merge_pieces),
        (_compute_straightening_costs, _straighten_piece),
        (_compute_smoothing_costs, _smooth_joint),
    ):
        rejected: list[complex] = []
        for _ in range(MAX_SIMPLIFICATION_TRIALS):
            costs = get_costs(chain)
            for joint in rejected:
                costs[np.abs(chain.joints[:-1] - joint).argmin()] = np.inf
            if len(rejected) >= MAX_REJECTED_TRIALS or not np.isfinite(costs).any():
                break
            index, trial = int(costs.argmin()), deepcopy(chain)
            apply_change(trial, index)
            optimise_chain(trial, 7)
            if remove_collapsed_pieces(trial):
                optimise_chain(trial, 5)
            if trial.measure_pieces()[0].max() <= MAX_ERROR:
                chain = trial
            else:
                rejected.append(complex(chain.joints[index]))
    return chain


def remove_collapsed_pieces(chain: Chain) -> bool:
    """Merge each piece that has shrunk to a point into a neighbour; return whether any has."""
    is_changed = False
    while len(chain.half_angles) > 2:
        chords = np.abs(np.diff(chain.joints))
        index = int(chords.argmin())
        if chords[index] >= MIN_CHORD:
            break
        is_changed = True
        if index == len(chords) - 1:
            neighbour, removed, kept = index - 1, index, index + 1
        else:
            neighbour, removed, kept = index + 1, index + 1, index
        is_corner = (
            not chain.is_smooth[[removed, kept]].all() or abs(chain.half_angles[index]) > 0.1
        )
        is_line, half_angle = chain.is_line[neighbour], chain.half_angles[neighbour]
        chain.remove_joint(removed)
        chain.is_line[removed - 1], chain.half_angles[removed - 1] = is_line, half_angle
        joint = kept - (kept > removed)
        if chain.is_closed or 0 < joint < len(chain.half_angles):
            chain.is_smooth[joint] = not is_corner
            chain.is_smooth[[0, -1]] &= chain.is_smooth[[0, -1]].all() or not chain.is_closed
    chain.is_smooth[find_smooth_line_pairs(chain)] = False
    chain.is_smooth[-1] = chain.is_smooth[0] if chain.is_closed else chain.is_smooth[-1]
    return is_changed


def find_smooth_line_pairs(chain: Chain) -> IntArray:
    """Return the smooth joints between two lines, which cannot be tangent without an arc."""
    is_pair = chain.is_smooth[:-1] & chain.is_line & np.roll(chain.is_line, 1)
    is_pair[0] &= chain.is_closed and len(is_pair) > 1
    return np.flatnonzero(is_pair)


def _compute_merging_costs(chain: Chain) -> FloatArray:
    """Return for each joint a multiple of the deviation that its removal would cause."""
    chords, count = np.abs(np.diff(chain.joints)), len(chain.half_angles)
    curvatures = 2 * np.sin(chain.half_angles) / chords
    costs = (
        np.abs(curvatures - np.roll(curvatures, 1)) * np.minimum(chords, np.roll(chords, 1)) ** 2
    )
    is_kept = chain.find_pinned_lines() | (chain.is_line & (chords > 0.1 * chords.sum()))
    is_eligible = (
        chain.is_smooth[:-1] & ~is_kept & ~np.roll(is_kept, 1) & (costs < MAX_MERGING_COST)
    )
    is_eligible &= np.abs(chain.half_angles + np.roll(chain.half_angles, 1)) < 2
    is_eligible[0] &= chain.is_closed
    return np.where(is_eligible & (count > 1 + chain.is_closed), costs, np.inf)


def _merge_pieces(chain: Chain, index: int) -> None:
    chain.remove_joint(chain.make_inner_joint(index))


def _compute_straightening_costs(chain: Chain) -> FloatArray:
    """Return the sagitta of each long, flat arc that no tangent line adjoins."""
    chords = np.abs(np.diff(chain.joints))
    sagittas = chords * np.abs(np.tan(chain.half_angles / 2)) / 2
    has_line_before = chain.is_smooth[:-1] & np.roll(chain.is_line, 1)
    has_line_after = chain.is_smooth[1:] & np.roll(chain.is_line, -1)
    is_eligible = ~(chain.is_line | has_line_before | has_line_after) & (sagittas < 2 * MAX_ERROR)
    return np.where(is_eligible & (np.abs(chain.half_angles) < 0.15), sagittas, np.inf)


def _compute_smoothing_costs(chain: Chain) -> FloatArray:
    """Return the kink at each corner that adjoins an arc and is not sharp in the original."""
    kinks = np.abs(chain.compute_kinks())[:-1]
    turns = chain.measure_turns(0.3)[:-1]
    is_eligible = ~chain.is_smooth[:-1] & ~(chain.is_line & np.roll(chain.is_line, 1))
    is_eligible[0] &= chain.is_closed
    return np.where(is_eligible & (turns < 0.5 * kinks) & (kinks < 1), kinks, np.inf)


def _smooth_joint(chain: Chain, index: int) -> None:
    inner_index = chain.make_inner_joint(index)
    chain.is_smooth[inner_index] = True


def _straighten_piece(chain: Chain, index: int) -> None:
    chain.is_line[index], chain.half_angles[index] = True, 0.0
