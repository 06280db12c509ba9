"""The record of a network that reads pixels."""

import numpy as np

from shapeopt.arrays import UInt8Array

MAX_CLASS_COUNT = 256


def build_pixel_record(image: UInt8Array, label: int) -> UInt8Array:
    """Return the pixels of a (size, size) image row by row, followed by its label."""
    return np.append(image, np.uint8(label % MAX_CLASS_COUNT))
