"""Reuses a fit for rotated, translated and mirrored copies of an outline, as rotor blades are."""

import math
from collections.abc import Sequence

import numpy as np
import shapely

from shapeopt.arrays import ComplexArray
from shapeopt.geometry.shape import Mark

MAX_MISMATCH = 0.02
"""Largest distance between congruent outlines, as a fraction of the tolerance."""
SAMPLE_COUNT = 64
MAX_COMPARISONS = 4


class CongruentFits:
    """The fits made so far, by the length of their original outline.

    Args:
        tolerance: The tolerance of the fits.
        marks: Outlines with a mark neither give nor take a fit.
    """

    def __init__(self, tolerance: float, marks: Sequence[Mark]) -> None:
        self._max_distance = MAX_MISMATCH * tolerance
        self._marks = shapely.STRtree([mark.line for mark in marks])
        self._fits: dict[int, list[tuple[ComplexArray, ComplexArray]]] = {}

    def add_fit(self, original: shapely.LinearRing, fitted: shapely.LinearRing) -> None:
        """Remember the fit of an outline."""
        fits = self._fits.setdefault(self._get_key(original), [])
        if fitted is not original and len(fits) < MAX_COMPARISONS and not self._is_marked(original):
            fits.append((_get_points(original), _get_points(fitted)))

    def find_fit(self, ring: shapely.LinearRing) -> shapely.LinearRing | None:
        """Return the fit of a congruent outline, moved onto `ring`, or None if there is none."""
        key, target = self._get_key(ring), _get_points(ring)
        fits = [fit for k in (key - 1, key, key + 1) for fit in self._fits.get(k, [])]
        for original, fitted in [] if self._is_marked(ring) else fits:
            for source, result in (
                (original, fitted),
                (original[::-1].conj(), fitted[::-1].conj()),
            ):
                if (motion := self._find_motion(source, target, ring)) is not None:
                    points = motion[0] * result[:-1] + motion[1]
                    return shapely.LinearRing(np.column_stack([points.real, points.imag]))
        return None

    def _get_key(self, ring: shapely.LinearRing) -> int:
        return round(1000 * math.log(ring.length))

    def _is_marked(self, ring: shapely.LinearRing) -> bool:
        return bool(len(self._marks.query(ring, "dwithin", 1e-4 * ring.length)))

    def _find_motion(
        self, source: ComplexArray, target: ComplexArray, ring: shapely.LinearRing
    ) -> tuple[complex, complex] | None:
        """Return the rotation and offset that map `source` onto `target`, whose ring is given."""
        centres = [_compute_centroid(points) for points in (source, target)]
        source, target = source - centres[0], target - centres[1]
        tip = source[np.abs(source).argmax()]
        mismatches = np.abs(np.abs(target) - abs(tip))
        samples = source[:: len(source) // SAMPLE_COUNT + 1]
        for index in np.argsort(mismatches)[:MAX_COMPARISONS]:
            rotation = complex(np.exp(1j * np.angle(target[index] * tip.conjugate())))
            moved = rotation * samples + centres[1]
            if shapely.dwithin(
                ring, shapely.points(moved.real, moved.imag), self._max_distance
            ).all():
                return rotation, centres[1] - rotation * centres[0]
        return None


def _get_points(ring: shapely.LinearRing) -> ComplexArray:
    return np.asarray(shapely.get_coordinates(ring) @ np.array([1, 1j]))


def _compute_centroid(points: ComplexArray) -> complex:
    return complex(np.average((points[:-1] + points[1:]) / 2, weights=np.abs(np.diff(points))))
