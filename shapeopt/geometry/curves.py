"""Closed smooth curves as (n,) complex samples, with material on the left."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d

from shapeopt.arrays import ComplexArray, FloatArray
from shapeopt.geometry.outline import build_from_rings
from shapeopt.geometry.shape import Shape

SAMPLES_PER_DEVIATION = 2
MIN_SAMPLE_COUNT = 16
MAX_SAMPLE_COUNT = 20_000


def to_complex(points: FloatArray) -> ComplexArray:
    """Convert (n, 2) coordinates to (n,) complex numbers."""
    return np.asarray(points[:, 0] + 1j * points[:, 1])


def to_coordinates(points: ComplexArray) -> FloatArray:
    """Convert (n,) complex numbers to (n, 2) coordinates."""
    return np.column_stack([points.real, points.imag])


def build_from_curves(curves: Sequence[ComplexArray], template: Shape) -> Shape:
    """Build the Shape that `curves` bound, with the units and marks of `template`."""
    return build_from_rings([to_coordinates(curve) for curve in curves], template)


def compute_stations(curve: ComplexArray) -> FloatArray:
    """Return the (n + 1,) arc length at each sample, ending with the perimeter."""
    return np.append(0, np.abs(np.roll(curve, -1) - curve).cumsum())


def compute_normals(curve: ComplexArray) -> ComplexArray:
    """Return the (n,) unit normals, which point out of the material."""
    return np.asarray(-1j * np.exp(1j * np.angle(np.roll(curve, -1) - np.roll(curve, 1))))


def compute_turning_angles(curve: ComplexArray) -> FloatArray:
    """Return the (n,) turning angles in radians, negative where the material is concave."""
    chords = np.roll(curve, -1) - curve
    return np.asarray(np.angle(chords * np.roll(chords, 1).conj()))


def smooth_rings(shape: Shape, deviation: float) -> list[ComplexArray]:
    """Convolve each ring of a shape with a Gaussian along its length.

    Unlike fairing, this rounds corners and never overshoots.

    Args:
        shape: The shape.
        deviation: The Gaussian's standard deviation, in the shape's units.

    Returns:
        One densely sampled curve for each ring.
    """
    curves = []
    for ring in map(to_complex, shape.rings()):
        stations = compute_stations(ring)
        count = SAMPLES_PER_DEVIATION * stations[-1] / deviation
        count = int(np.clip(count, MIN_SAMPLE_COUNT, MAX_SAMPLE_COUNT))
        targets = np.linspace(0, stations[-1], 4 * count, endpoint=False)
        dense = np.interp(targets, stations, np.append(ring, ring[0]))
        width = min(deviation / targets[1], 4 * SAMPLES_PER_DEVIATION)
        curves.append(gaussian_filter1d(dense, width, mode="wrap")[::4])
    return curves


def resample_curve(
    curve: ComplexArray, max_angle: float, max_length: float, growth: float, multiple: int = 1
) -> ComplexArray:
    """Resample a curve on its interpolating cubic spline, more densely where it bends.

    Args:
        curve: (n,) distinct samples.
        max_angle: The largest turning angle between samples, in radians.
        max_length: The largest distance between samples.
        growth: The largest change of that distance per unit arc length.
        multiple: The sample count is a multiple of this.

    Returns:
        The new samples, starting at the same point.
    """
    stations = compute_stations(curve)
    lengths = np.diff(stations)
    radii = (lengths + np.roll(lengths, 1)) / 2 / (np.abs(compute_turning_angles(curve)) + 1e-12)
    spacing = np.tile(np.minimum(max_angle * radii, max_length), 3)
    ramp = growth * np.append(0, np.tile(lengths, 3).cumsum()[:-1])
    spacing = np.minimum(
        np.minimum.accumulate(spacing - ramp) + ramp,
        np.minimum.accumulate((spacing + ramp)[::-1])[::-1] - ramp,
    )[len(curve) : 2 * len(curve) + 1]
    counts = np.append(0, (2 * lengths / (spacing[:-1] + spacing[1:])).cumsum())
    count = multiple * math.ceil(min(counts[-1], MAX_SAMPLE_COUNT) / multiple)
    targets = np.interp(np.linspace(0, counts[-1], count, endpoint=False), counts, stations)
    return np.asarray(
        CubicSpline(stations, np.append(curve, curve[0]), bc_type="periodic")(targets)
    )
