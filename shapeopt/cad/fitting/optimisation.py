"""Fits a chain to its samples by least squares, with tangency at its joints as constraints."""

from contextlib import suppress

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from shapeopt.arrays import ComplexArray, FloatArray
from shapeopt.cad.fitting.tangent_chain import MAX_KINK, MIN_CHORD, Chain, compute_arc_distances

STRAIGHT_EDGE_WEIGHT = 1e6
MAX_JOINT_STEP = 0.3
"""Largest move of a joint in one iteration, as a fraction of its shorter chord."""
MAX_ANGLE_STEP = 0.4  # radians
JOINT_DAMPING, ANGLE_DAMPING = 0.1, 0.02
MAX_DAMPING_INCREASES = 4
MAX_PROJECTIONS = 6
MAX_HALF_ANGLE = 2.3
DIFFERENCE_STEP = 1e-7


def optimise_chain(chain: Chain, iteration_count: int) -> None:
    """Improve the joints and angles in place, by constrained Gauss-Newton steps."""
    emphasis = np.ones(len(chain.points))
    for iteration in range(iteration_count):
        if chain.is_closed and len(chain.half_angles) > 1:
            # The first joint has a fixed sample, so every joint takes that role in turn.
            emphasis = emphasis[(np.arange(len(emphasis)) + chain.breaks[1]) % (len(emphasis) - 1)]
            chain.rotate_start(1)
        blocks, gradients, residuals = _linearise_distances(chain, emphasis)
        _apply_step(chain, blocks, gradients)
        _reassign_samples(chain)
        if iteration >= 2:  # Weighting large residuals approaches the minimax fit.
            emphasis = (emphasis + 1 + (np.abs(residuals).clip(0, 1.5) / 0.5) ** 4) / 2
    for _ in range(MAX_PROJECTIONS):
        if np.abs(chain.compute_kinks()[chain.is_smooth]).max(initial=0) < MAX_KINK / 10:
            break
        _apply_step(chain, blocks, 0 * gradients)
    _reassign_samples(chain)
    if chain.is_closed and len(chain.half_angles) > 1:
        chain.rotate_start(1)
        _reassign_samples(chain)


def _reassign_samples(chain: Chain) -> None:
    for index in range(1, len(chain.breaks) - 1):
        before, current, after = chain.breaks[index - 1 : index + 2]
        first, last = (before + current + 1) // 2, (current + after) // 2
        distances = np.abs(chain.points[first : last + 1] - chain.joints[index])
        chain.breaks[index] = first + distances.argmin()


def _linearise_distances(
    chain: Chain, emphasis: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return each piece's (5, 5) normal matrix and (5,) gradient, and each sample's residual.

    A piece's five unknowns are x and y of its start, x and y of its end, and its half angle.
    """
    pieces, points = chain.piece_indices, chain.points
    start, end, angle = chain.joints[pieces], chain.joints[pieces + 1], chain.half_angles[pieces]
    residuals, step = compute_arc_distances(points, start, end, angle), DIFFERENCE_STEP
    perturbed = [
        *(compute_arc_distances(points, start + move, end, angle) for move in (step, 1j * step)),
        *(compute_arc_distances(points, start, end + move, angle) for move in (step, 1j * step)),
        compute_arc_distances(points, start, end, angle + step),
    ]
    jacobian = (np.column_stack(perturbed) - residuals[:, None]) / step
    lengths = np.abs(np.diff(points))
    weights = (np.append(lengths, 0) + np.append(0, lengths)) / 2 * emphasis
    is_pinned = np.append(chain.is_straight, False) & np.append(False, chain.is_straight)
    # A line follows the straight edge at its middle, and no other that it may overlap.
    directions = np.angle(np.diff(points))
    middles = ((chain.breaks[:-1] + chain.breaks[1:]) // 2).clip(0, len(directions) - 1)
    is_pinned[:-1] &= np.abs(np.sin(directions - directions[middles[pieces[:-1]]])) < 1e-6
    weights *= np.where(is_pinned & chain.is_line[pieces], STRAIGHT_EDGE_WEIGHT, 1)
    augmented = np.column_stack([jacobian, residuals])
    products = (jacobian * weights[:, None])[:, :, None] * augmented[:, None]
    sums = np.add.reduceat(products, chain.breaks[:-1].clip(0, len(points) - 1))
    return sums[..., :5], sums[..., 5], residuals


def _apply_step(chain: Chain, blocks: FloatArray, gradients: FloatArray) -> None:
    """Take a step that removes the kinks, damping each joint until it stays in its trust region."""
    chords = np.abs(np.diff(chain.joints))
    radii = chords / (2 * np.abs(np.sin(chain.half_angles))).clip(1e-12)
    # A joint that slides along its tangent leaves an arc by the square of the distance.
    reaches = np.minimum(MAX_JOINT_STEP * chords, np.sqrt(radii)).clip(0.3 * MIN_CHORD)
    outer = reaches[[-1, 0]] if chain.is_closed else reaches[[0, -1]]
    reaches = np.minimum(np.append(outer[0], reaches), np.append(reaches, outer[1]))
    damping = JOINT_DAMPING / reaches.clip(0.1)
    for _ in range(MAX_DAMPING_INCREASES):
        moves, turns = _solve_constrained_system(chain, blocks, gradients, damping)
        excess = np.abs(moves) / reaches
        if excess.max() <= 1.3:
            break
        damping *= np.where(excess > 1, 4 * excess**2, 1).clip(1, 1e4)
    fraction = 1 / max(1, excess.max() / 1.3, np.abs(turns).max() / MAX_ANGLE_STEP)
    chain.joints = chain.joints + fraction * moves
    chain.half_angles = (chain.half_angles + fraction * turns).clip(-MAX_HALF_ANGLE, MAX_HALF_ANGLE)


def _solve_constrained_system(
    chain: Chain, blocks: FloatArray, gradients: FloatArray, joint_damping: FloatArray
) -> tuple[ComplexArray, FloatArray]:
    """Solve the KKT system for the joints' moves and the changes of the half angles."""
    count = len(chain.half_angles)
    joints = np.arange(count + 1) % (count if chain.is_closed else count + 1)
    x, y, multiplier = joints, joints + count + 1, joints + 2 * (count + 1)
    angle = np.arange(count) + 3 * (count + 1)
    size, unknowns = angle[-1] + 1, np.column_stack([x[:-1], y[:-1], x[1:], y[1:], angle])
    is_active = np.zeros(size, bool)
    movable = slice(None) if chain.is_closed else slice(1, -1)
    is_active[x[movable]] = is_active[y[movable]] = True
    is_active[multiplier[chain.is_smooth]] = is_active[angle[~chain.is_line]] = True
    solution = np.zeros(size)

    chords = np.diff(chain.joints)
    angle_damping = ANGLE_DAMPING * np.abs(chords).clip(1) ** 2
    diagonal = np.concatenate(
        [joint_damping, joint_damping, np.full(count + 1, -1e-14), angle_damping]
    )
    rows = [np.repeat(unknowns, 5, axis=1).ravel(), np.arange(size)]
    columns = [np.tile(unknowns, 5).ravel(), np.arange(size)]
    values = [blocks.ravel(), diagonal]
    turning = 1j / chords.conj()  # The gradient of a chord's direction at its end.
    for sign, ends in ((1, multiplier[:-1]), (-1, multiplier[1:])):
        slopes = sign * np.column_stack([-turning.real, -turning.imag, turning.real, turning.imag])
        rows += [np.repeat(ends, 5), unknowns.ravel()]
        columns += [unknowns.ravel(), np.repeat(ends, 5)]
        values += [np.column_stack([slopes, -np.ones(count)]).ravel()] * 2
    right_side = -np.bincount(unknowns.ravel(), gradients.ravel(), size)
    right_side[multiplier] = -chain.compute_kinks()
    if is_active.any():
        indices = np.array([np.concatenate(rows), np.concatenate(columns)])
        is_kept, positions = is_active[indices].all(axis=0), is_active.cumsum() - 1
        entries = np.nan_to_num(np.concatenate(values)[is_kept])
        system = sparse.csc_array((entries, tuple(positions[indices[:, is_kept]])))
        with suppress(RuntimeError):  # A singular system leaves the chain unchanged.
            solution[is_active] = np.nan_to_num(splu(system).solve(right_side[is_active]))
    return solution[x] + 1j * solution[y], solution[angle]
