"""A chain of lines and arcs that approximates a sampled curve.

Points are complex numbers, and lengths are in multiples of the tolerance. A piece is given by its
two joints and its half angle, which is the angle from its start tangent to its chord.
"""

from dataclasses import dataclass

import numpy as np

from shapeopt.arrays import BoolArray, ComplexArray, FloatArray, IntArray

MAX_ERROR = 0.9
"""The rest of the tolerance covers the sampling of the outline and the flattening of the arcs."""
MIN_CHORD = 1.0
"""A shorter piece makes the optimisation ill-conditioned, and is below the tolerance anyway."""
MAX_KINK = 1e-8  # radians


@dataclass(kw_only=True)
class Chain:
    """Samples, and the m pieces that approximate them.

    Attributes:
        points: (n,) samples. A closed chain repeats its first.
        is_straight: (n - 1,) flags of the edges that are exactly straight in the original.
        breaks: (m + 1,) index of the sample nearest to each joint.
        joints: (m + 1,) positions. The ends of an open chain are fixed.
        is_smooth: (m + 1,) flags of the joints that must be tangent.
        half_angles: (m,) half of each piece's sweep.
        is_line: (m,) flags of the pieces that must stay straight.
        is_closed: Whether the last joint is the first.
        end_headings: Tangent angles at the smooth ends of an open chain.
    """

    points: ComplexArray
    is_straight: BoolArray
    breaks: IntArray
    joints: ComplexArray
    is_smooth: BoolArray
    half_angles: FloatArray
    is_line: BoolArray
    is_closed: bool
    end_headings: tuple[float, float] = (0.0, 0.0)

    @property
    def piece_indices(self) -> IntArray:
        """The piece to which each sample belongs."""
        return np.searchsorted(self.breaks[1:-1], np.arange(len(self.points)), side="right")

    def compute_kinks(self) -> FloatArray:
        """Return the change of heading at each joint, in radians."""
        headings = np.angle(np.diff(self.joints))
        leaving, arriving = headings - self.half_angles, headings + self.half_angles
        before, after = (arriving[-1], leaving[0]) if self.is_closed else self.end_headings
        turns = np.append(leaving, after) - np.append(before, arriving)
        return np.asarray((turns + np.pi) % (2 * np.pi) - np.pi)

    def compute_errors(self) -> FloatArray:
        """Return each sample's distance from its piece, or from an adjacent one if nearer."""
        count, errors = len(self.half_angles), np.full(len(self.points), np.inf)
        for shift in (-1, 0, 1):
            pieces = self.piece_indices + shift
            pieces = pieces % count if self.is_closed else pieces.clip(0, count - 1)
            start, end, angle = (
                self.joints[pieces],
                self.joints[pieces + 1],
                self.half_angles[pieces],
            )
            rotation = np.exp(1j * angle) * np.abs(end - start) / (end - start)
            is_after_start = ((self.points - start) * rotation).real >= 0
            is_before_end = ((self.points - end) * rotation * np.exp(-2j * angle)).real <= 0
            is_within = np.where(
                np.abs(angle) < np.pi / 2,
                is_after_start & is_before_end,
                is_after_start | is_before_end,
            )
            end_distances = np.minimum(np.abs(self.points - start), np.abs(self.points - end))
            distances = np.abs(compute_arc_distances(self.points, start, end, angle))
            errors = np.minimum(errors, np.where(is_within, distances, end_distances))
        return errors

    def measure_pieces(self) -> tuple[FloatArray, IntArray]:
        """Return each piece's largest error, and the sample at which it occurs."""
        sample_errors = self.compute_errors()
        ranges = zip(self.breaks[:-1], self.breaks[1:] + 1, strict=True)
        locations = np.array([start + sample_errors[start:stop].argmax() for start, stop in ranges])
        errors = sample_errors[locations]
        # A corner can protrude although every sample is near the chain.
        edge_indices, edge_count = self.breaks[:, None] + np.arange(-1, 1), len(self.points) - 1
        edge_indices = (
            edge_indices % edge_count if self.is_closed else edge_indices.clip(0, edge_count - 1)
        )
        starts, steps = self.points[edge_indices], np.diff(self.points)[edge_indices]
        offsets = (self.joints[:, None] - starts) / steps
        joint_errors = np.abs((offsets - offsets.real.clip(0, 1)) * steps).min(axis=1)
        joint_errors += self.is_smooth * (np.abs(self.compute_kinks()) > MAX_KINK)
        for side in (slice(None, -1), slice(1, None)):
            locations = np.where(joint_errors[side] > errors, self.breaks[side], locations)
            errors = np.maximum(errors, joint_errors[side])
        return errors, locations

    def find_pinned_lines(self) -> BoolArray:
        """Return which pieces are lines that mostly cover edges that must stay straight."""
        lengths = np.append(0, (np.abs(np.diff(self.points)) * self.is_straight).cumsum())
        is_covering = np.diff(lengths[self.breaks]) > 0.5 * np.abs(np.diff(self.joints))
        return np.asarray(self.is_line & is_covering)

    def make_inner_joint(self, index: int) -> int:
        """Rotate a closed chain if `index` is its first or last joint, and return the new index."""
        count = len(self.half_angles)
        if index % count:
            return index
        self.rotate_start(count - 1)
        return 1

    def measure_turns(self, window: float) -> FloatArray:
        """Return the samples' turn at each joint, between chords of length `window`."""
        stations = np.append(0, np.abs(np.diff(self.points)).cumsum())
        before, after = (
            np.interp(targets % stations[-1] if self.is_closed else targets, stations, self.points)
            for targets in (stations[self.breaks] - window, stations[self.breaks] + window)
        )
        vertices = self.points[self.breaks]
        return np.asarray(np.abs(np.angle((after - vertices) * (vertices - before).conj())))

    def split_piece(self, index: int, fraction: float) -> None:
        """Insert a smooth joint at a `fraction` of a piece, without changing the curve."""
        start, end = self.joints[index : index + 2]
        angle = self.half_angles[index]
        ratio = np.expm1(2j * angle * fraction) / np.expm1(2j * angle) if angle else fraction
        joint = start + (end - start) * ratio
        first, last = self.breaks[index : index + 2]
        nearest = first + np.abs(self.points[first : last + 1] - joint).argmin()
        self.half_angles[index] = angle * (1 - fraction)
        self.half_angles = np.insert(self.half_angles, index, angle * fraction)
        self.is_line = np.insert(self.is_line, index, self.is_line[index])
        self.joints = np.insert(self.joints, index + 1, joint)
        self.breaks = np.insert(self.breaks, index + 1, nearest)
        self.is_smooth = np.insert(self.is_smooth, index + 1, True)

    def remove_joint(self, index: int) -> None:
        """Merge the two pieces at an inner joint into one arc, or one line if both are lines."""
        kink = self.compute_kinks()[index]
        self.is_line[index - 1] &= self.is_line[index]
        angle = self.half_angles[index - 1] + self.half_angles[index] + kink / 2
        self.half_angles[index - 1] = 0 if self.is_line[index - 1] else angle
        self.half_angles, self.is_line = (
            np.delete(self.half_angles, index),
            np.delete(self.is_line, index),
        )
        self.joints, self.breaks = np.delete(self.joints, index), np.delete(self.breaks, index)
        self.is_smooth = np.delete(self.is_smooth, index)

    def insert_fillet(self, index: int, setback: float) -> None:
        """Replace an inner joint by an arc that starts about `setback` before it."""
        lengths = np.abs(np.diff(self.joints[index - 1 : index + 2]))
        fractions = min(setback, 0.4 * lengths.min()) / lengths
        self.split_piece(index, fractions[1])
        self.split_piece(index - 1, 1 - fractions[0])
        self.is_line[index] = False
        self.remove_joint(index + 1)

    def rotate_start(self, index: int) -> None:
        """Make the joint at `index` the first of a closed chain."""

        def roll_closed[ArrayT: np.ndarray](values: ArrayT, shift: int) -> ArrayT:
            return values[(np.arange(len(values)) + shift) % (len(values) - 1)]  # type: ignore[return-value]

        offset, edge_count = int(self.breaks[index]), len(self.points) - 1
        self.breaks = (
            np.append(self.breaks[index:-1], self.breaks[: index + 1] + edge_count) - offset
        )
        self.points, self.is_straight = (
            roll_closed(self.points, offset),
            np.roll(self.is_straight, -offset),
        )
        self.joints, self.is_smooth = (
            roll_closed(self.joints, index),
            roll_closed(self.is_smooth, index),
        )
        self.half_angles, self.is_line = (
            np.roll(self.half_angles, -index),
            np.roll(self.is_line, -index),
        )


def compute_arc_distances(
    points: ComplexArray, start: ComplexArray, end: ComplexArray, half_angle: FloatArray
) -> FloatArray:
    """Return signed distances to the circles of arcs, in a form that also holds for lines."""
    half_chord = np.abs(end - start) / 2
    local = (points - (start + end) / 2) * 2 * half_chord / (end - start)
    curvature = np.sin(half_angle) / half_chord
    power = curvature * (np.abs(local) ** 2 - half_chord**2) / 2 - local.imag * np.cos(half_angle)
    return np.asarray(2 * power / (1 + np.sqrt(np.abs(1 + 2 * curvature * power))))
