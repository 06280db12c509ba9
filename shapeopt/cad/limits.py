"""Input size limits. A file that exceeds one is refused before the memory is allocated."""

import numpy as np

from shapeopt.arrays import FloatArray
from shapeopt.errors import InputError

MAX_CAD_BYTES = 100_000_000  # DXF, WKT and STEP
MAX_TEXT_BYTES = 20_000_000  # SVG and coordinate lists
MAX_MESH_BYTES = 510_000_000  # a binary STL file of MAX_TRIANGLES
MAX_IMAGE_BYTES = 300_000_000
MAX_IMAGE_PIXELS = 64_000_000
MAX_ENTITIES = 500_000  # also after blocks and arrays are expanded
MAX_SVG_ELEMENTS = 100_000  # also after `use` is expanded
MAX_TRIANGLES = 10_000_000
MAX_POINTS = 5_000_000  # after curves are flattened
MAX_COORDINATE = 1e15
MIN_EXTENT = 1e-15
MAX_NESTING_DEPTH = 64  # of blocks or groups
MAX_OVERLAPS = 2_000_000  # pairs of curves whose bounding boxes overlap
MAX_CROSSINGS = 100_000  # pairs of outlines, or of edges, that touch or cross


def enforce_limit(count: float, limit: int, noun: str) -> None:
    """Raise an InputError if `count` exceeds `limit`; `noun` names what is counted."""
    if count > limit:
        raise InputError(
            f"more than the limit of {limit:,} {noun}: save the cross-section alone, "
            "in a simpler file"
        )


def check_coordinates(coordinates: FloatArray) -> None:
    """Raise an InputError if a coordinate is NaN, infinite or too large to compute with."""
    if not (np.abs(coordinates) < MAX_COORDINATE).all():
        raise InputError(f"a coordinate is not a number below {MAX_COORDINATE:g}")
