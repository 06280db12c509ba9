"""Fairing: removal of short-wavelength ripples from an outline, preserving tips and corners.

Each ring is resampled with a spacing that decreases where the outline turns sharply, and then
low-pass filtered. The cut-off is a fixed number of samples, so its wavelength is long on a blade's
side and short around its tip.
"""

import math

import numpy as np

from shapeopt.arrays import ComplexArray, FloatArray, compile_kernel
from shapeopt.geometry.outline import build_from_rings, compute_edge_distances
from shapeopt.geometry.shape import Shape

SAMPLES_PER_CUTOFF = 8
FINE_STEPS_PER_CUTOFF = 64
FEATURE_ANGLE = 0.8  # Radians. A larger turning angle is a feature, not a ripple.
FEATURE_HALF_WIDTHS = (1, 2, 3, 4, 6, 8, 11, 16)  # In fine steps.
SAMPLES_PER_FEATURE = 5
SPACING_GROWTH = 0.12
OVERSAMPLING = 8
MIN_SAMPLE_COUNT = 16
MAX_CUTOFFS_PER_RING = 1024
FAIRNESS_TOLERANCE = 1 / 100  # Fraction of the cut-off. A ring that would move less is unchanged.


def _compute_butterworth_taps() -> FloatArray:
    """Return a zero-phase fourth-order Butterworth filter as weights on the oversampled points."""
    frequency = np.fft.fftfreq(48 * OVERSAMPLING + 1, 1 / OVERSAMPLING) * SAMPLES_PER_CUTOFF
    return np.fft.fftshift(np.fft.ifft(1 / (1 + frequency**8)).real)


def _compute_gaussian_taps(deviation: int) -> FloatArray:
    taps = np.exp(-0.5 * (np.arange(-4 * deviation, 4 * deviation + 1) / deviation) ** 2)
    return np.asarray(taps / taps.sum())


_LOW_PASS_TAPS = _compute_butterworth_taps()
_TANGENT_TAPS, _SPACING_TAPS = _compute_gaussian_taps(2), _compute_gaussian_taps(3)


def smooth_outline(shape: Shape, length: float) -> Shape:
    """Remove the ripples whose wavelength is below a cut-off.

    Args:
        shape: The shape to fair.
        length: The cut-off wavelength, in the shape's units.

    Returns:
        The faired shape, or `shape` itself if no ring moves by 1% of `length`.
    """
    rings = shape.rings()
    faired = [_smooth_ring(ring, length) for ring in rings]
    if all(new is old for new, old in zip(faired, rings, strict=True)):
        return shape
    return build_from_rings(faired, shape)


def _smooth_ring(ring: FloatArray, length: float) -> FloatArray:
    closed = np.concatenate([ring, ring[:1]])
    # A ring cannot hold ripples shorter than its edges; resampling it so finely exhausts memory.
    perimeter = np.hypot(*np.diff(closed, axis=0).T).sum()
    if perimeter > length * max(MAX_CUTOFFS_PER_RING, len(ring)):
        return ring
    faired = _filter_ring(closed[:, 0].copy(), closed[:, 1].copy(), length)
    if len(ring) <= 1.25 * len(faired):
        displacement = compute_edge_distances(faired, closed[:-1], closed[1:]).max()
        if displacement < FAIRNESS_TOLERANCE * length:
            return ring
    return faired


@compile_kernel()
def _filter_ring(x: FloatArray, y: FloatArray, length: float) -> FloatArray:
    """Return (n, 2) points on the faired ring; `x` and `y` end with their first point."""
    arc = _compute_prefix_sums(np.hypot(x[1:] - x[:-1], y[1:] - y[:-1]))
    step_count = max(int(arc[-1] / length * FINE_STEPS_PER_CUTOFF), 4 * MIN_SAMPLE_COUNT)
    fine = np.linspace(0, arc[-1], step_count + 1)
    dx = _filter_periodic(np.diff(_interpolate_sorted(fine, arc, x)), _TANGENT_TAPS, 1)
    dy = _filter_periodic(np.diff(_interpolate_sorted(fine, arc, y)), _TANGENT_TAPS, 1)
    spacing = _compute_spacing(dx + 1j * dy, length / SAMPLES_PER_CUTOFF / fine[1])
    samples = _compute_prefix_sums(1 / spacing)
    sample_count = max(round(samples[-1]), MIN_SAMPLE_COUNT)
    oversampled = np.linspace(0, samples[-1], sample_count * OVERSAMPLING + 1)[:-1]
    stations = _interpolate_sorted(oversampled, samples, fine)
    ring = np.empty((sample_count, 2))
    ring[:, 0] = _filter_periodic(
        _interpolate_sorted(stations, arc, x), _LOW_PASS_TAPS, OVERSAMPLING
    )
    ring[:, 1] = _filter_periodic(
        _interpolate_sorted(stations, arc, y), _LOW_PASS_TAPS, OVERSAMPLING
    )
    return ring


@compile_kernel()
def _compute_spacing(tangent: ComplexArray, max_spacing: float) -> FloatArray:
    """Return the target sample spacing at each fine step, in fine steps."""
    count = len(tangent)
    spacing = np.full(count, max_spacing)
    for i in range(count):
        for half_width in FEATURE_HALF_WIDTHS:
            rotation = tangent[(i + half_width) % count] * tangent[i - half_width].conjugate()
            if abs(rotation.imag) > math.tan(FEATURE_ANGLE) * rotation.real:
                spacing[i] = min(2 * half_width / SAMPLES_PER_FEATURE, max_spacing)
                break
    for i in range(1 - count, count):
        spacing[i] = min(spacing[i], spacing[i - 1] + SPACING_GROWTH)
    for i in range(count - 2, -count - 1, -1):
        spacing[i] = min(spacing[i], spacing[i + 1] + SPACING_GROWTH)
    return _filter_periodic(spacing, _SPACING_TAPS, 1)


@compile_kernel(fastmath={"reassoc", "contract"})
def _filter_periodic(values: FloatArray, taps: FloatArray, stride: int) -> FloatArray:
    """Convolve a periodic sequence with symmetric `taps` and keep every `stride`-th value."""
    wrapped = np.empty(len(values) + len(taps))
    for i in range(len(wrapped)):
        wrapped[i] = values[(i - len(taps) // 2) % len(values)]
    result = np.empty(len(values) // stride)
    for i in range(len(result)):
        window, total = wrapped[i * stride :], 0.0
        for k in range(len(taps)):
            total += taps[k] * window[k]
        result[i] = total
    return result


@compile_kernel()
def _interpolate_sorted(queries: FloatArray, knots: FloatArray, values: FloatArray) -> FloatArray:
    """Interpolate at ascending `queries`; numba needs seconds to compile `np.interp`."""
    result, k = np.empty(len(queries)), 0
    for i in range(len(queries)):
        while k < len(knots) - 2 and knots[k + 1] <= queries[i]:
            k += 1
        fraction = (queries[i] - knots[k]) / max(knots[k + 1] - knots[k], 1e-300)
        result[i] = values[k] + min(fraction, 1.0) * (values[k + 1] - values[k])
    return result


@compile_kernel()
def _compute_prefix_sums(values: FloatArray) -> FloatArray:
    """Return the sums of the first 0, 1, ... n values."""
    sums = np.zeros(len(values) + 1)
    for i in range(len(values)):
        sums[i + 1] = sums[i] + values[i]
    return sums
