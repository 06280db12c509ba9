"""Recognises the point orders and scales of airfoil coordinates.

Selig order runs once around the section. Lednicer order lists two surfaces from the same edge.
"""

import numpy as np

from shapeopt.arrays import FloatArray
from shapeopt.cad.drawing import DrawingError, Sketch, format_point

MIN_AIRFOIL_POINTS = 8
MAX_EDGE_OFFSET = 0.15
"""Largest chordwise distance between the ends of two surfaces, as a fraction of the chord."""
MAX_TRAILING_EDGE_GAP = 0.3
"""As a fraction of the chord."""


def is_monotonic(values: FloatArray) -> bool:
    """Return whether `values` rise or fall throughout, except for a nose that curls back."""
    span = abs(values[-1] - values[0])
    return bool(span and np.abs(np.diff(values)).sum() <= 1.1 * span)


def is_selig_order(points: FloatArray) -> bool:
    """Return whether (n, 2) points run along x to the far edge and back to near their start."""
    if len(points) < 4:
        return False
    x = points[:, 0]
    turn = int(np.abs(x - x[0]).argmax())
    gap = np.hypot(*(points[0] - points[-1]))
    is_there_and_back = is_monotonic(x[: turn + 1]) and is_monotonic(x[turn:])
    return bool(is_there_and_back and gap < MAX_TRAILING_EDGE_GAP * np.ptp(x))


def has_chord(points: FloatArray, chord: float) -> bool:
    """Return whether x runs from 0 to `chord`, within 1%, and y stays within half of it."""
    x, y = points.T / chord
    is_slender = np.abs(y).max() < 0.5 and len(points) >= MIN_AIRFOIL_POINTS
    return bool(is_slender and abs(x.min()) < 0.01 and abs(x.max() - 1) < 0.01)


def starts_with_counts(points: FloatArray) -> bool:
    """Return whether the first row is Lednicer's point counts, or a numeric title."""
    first, rest = points[0], points[1:]
    if len(rest) < 4 or (first != np.round(first)).any() or first[0] < 2 or first[1] < 0:
        return False
    if first.sum() == len(rest) and len(split_surfaces(rest)) == 2:
        return True
    has_fractions = (rest != np.round(rest)).mean() > 0.5
    is_normalised = np.abs(rest).max() < 1.5 or has_chord(rest, 100)
    return bool(has_fractions and is_normalised and first.max() > 1.9 * np.abs(rest).max())


def rescale_stray_point(points: FloatArray, sketch: Sketch) -> FloatArray:
    """Correct the one point of a unit-chord airfoil that was left in per cent of the chord."""
    index = int(np.abs(points).max(axis=1).argmax())
    others = np.delete(points, index, axis=0)
    if len(points) < 10 or np.abs(points[index]).max() < 5 or not has_chord(others, 1):
        return points
    location = format_point(points[index])
    if not np.isclose(points[index, 0], 100 * others[:, 0].max(), rtol=0.01):
        raise DrawingError(f"the point {location} lies far from all the others")
    sketch.add_warning("percent_chord", f"the point {location} is in per cent: divided by 100")
    return np.insert(others, index, points[index] / 100, axis=0)


def split_surfaces(points: FloatArray) -> list[FloatArray]:
    """Split points that run several times from one edge to the other; else return no surfaces."""
    for values in points.T:
        steps, chord = np.diff(values), np.ptp(values)
        for direction in (1, -1):
            restarts = np.flatnonzero(direction * steps < -0.5 * chord) + 1
            runs = np.split(values, restarts)
            if len(runs) < 2 or len(points) < 5 or not is_monotonic(runs[0]):
                continue
            ends = np.array([run[[0, -1]] for run in runs])
            are_aligned = np.ptp(ends, axis=0).max() <= MAX_EDGE_OFFSET * chord
            # The lower surface of a main element may end early, or turn into the flap's cove.
            has_common_nose = (
                len(runs) == 2
                and min(map(len, runs)) >= MIN_AIRFOIL_POINTS
                and (points[restarts[0]] == points[0]).all()
                and abs(runs[1][1] - runs[1][0]) < 0.1 * chord < np.ptp(runs[1]) / 5
                and abs(runs[1][-1] - runs[1][1]) > 0.4 * chord
            )
            if has_common_nose or (are_aligned and all(map(is_monotonic, runs))):
                return list(np.split(points, restarts))
    return []


def join_surfaces(surfaces: list[FloatArray], sketch: Sketch) -> list[FloatArray]:
    """Return closed outlines from upper and lower surfaces, without chord and camber lines."""
    if len(surfaces) > 2:
        curved = [surface for surface in surfaces if len(surface) > 2 and _is_curved(surface)]
        surfaces = curved if len(curved) > 1 else surfaces
    if len(surfaces) == 3:
        sketch.add_note("ignored the middle one of three surfaces, as a camber or chord line")
        origin, chord = surfaces[0][0], surfaces[0][-1] - surfaces[0][0]
        surfaces = sorted(surfaces, key=lambda s: _measure_offset(s - origin, chord))[::2]
    if len(surfaces) % 2:
        raise DrawingError(f"the {len(surfaces)} surfaces do not form upper and lower pairs")
    sketch.add_note("Lednicer order: two surfaces, each from the same edge")
    pairs = zip(surfaces[::2], surfaces[1::2], strict=True)
    return [np.vstack([upper[::-1], lower, upper[-1:]]) for upper, lower in pairs]


def _is_curved(surface: FloatArray) -> bool:
    chord = surface[-1] - surface[0]
    offsets = (surface - surface[0]) @ np.array([-chord[1], chord[0]])
    return bool(np.abs(offsets).max() > 1e-5 * (chord @ chord))


def _measure_offset(surface: FloatArray, chord: FloatArray) -> float:
    """Return a multiple of the signed area between a surface and the `chord` from the origin."""
    return float(np.trapezoid(surface @ np.array([-chord[1], chord[0]]), surface @ chord))
