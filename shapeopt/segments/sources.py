"""Segments from images, from stroke drawings and from Shapes."""

from functools import cache
from typing import Any

import numpy as np

from shapeopt.arrays import FloatArray, UInt8Array
from shapeopt.errors import InputError
from shapeopt.geometry.contour import trace_image
from shapeopt.geometry.frame import Frame
from shapeopt.segments.normalising import normalise_segments
from shapeopt.segments.rings import extract_edges, sample_segments

MIN_LSD_SIZE = 112  # Pixels. The detector finds almost no segments in smaller images.


def make_unit_frame(size: int) -> Frame:
    """Return the frame that maps an image of `size` pixels to the unit square about the origin."""
    return Frame(-0.5, 0.5, 1 / size, size)


def build_segment_record(image: UInt8Array, label: int, *, count: int, source: str) -> FloatArray:
    """Convert an image to the input vector of a segment model.

    Args:
        image: (size, size) uint8 image.
        label: Class label. Unused; all record builders have this signature.
        count: Number of segments.
        source: "even" (equal-deviation chords), "outline" (merged edges) or "lsd" (detected lines).

    Returns:
        (4 * count,) float32 endpoint coordinates in the unit frame.
    """
    if source == "lsd":
        segments = normalise_segments(detect_segments(image), count)
    else:
        shape = trace_image(image, make_unit_frame(len(image)))
        segments = sample_segments(shape, count) if source == "even" else extract_edges(shape)
        segments = normalise_segments(segments, count, keep_order=True)
    return segments.astype(np.float32).ravel()


def detect_segments(image: UInt8Array) -> FloatArray:
    """Detect lines in a square uint8 `image`: (n, 5) endpoints and widths in the unit frame."""
    cv2, detector = _load_line_detector()
    side = max(len(image), MIN_LSD_SIZE)
    lines, widths, *_ = detector.detect(
        cv2.resize(image, (side, side), None, 0, 0, cv2.INTER_CUBIC)
    )
    if lines is None or not len(lines):
        return np.empty((0, 5))
    ends = make_unit_frame(side).to_plane(lines.reshape(-1, 2) + 0.5)
    return np.column_stack([ends.reshape(-1, 4), widths.ravel() / side])


def from_strokes(strokes: FloatArray) -> FloatArray:
    """Convert a drawing in stroke-3 format to segments.

    Args:
        strokes: (m, 3) rows of (dx, dy with y down, 1 if the pen is lifted after this point).

    Returns:
        (n, 4) rows of (x0, y0, x1, y1), with y up.
    """
    points = np.cumsum(strokes[:, :2] * np.array([1.0, -1.0]), axis=0)
    return np.compress(strokes[:-1, 2] == 0, np.hstack([points[:-1], points[1:]]), axis=0)


@cache
def _load_line_detector() -> tuple[Any, Any]:
    try:
        import cv2
    except ModuleNotFoundError:
        raise InputError("`source='lsd'` needs OpenCV: pip install 'shapeopt[segments]'") from None
    return cv2, cv2.createLineSegmentDetector()
