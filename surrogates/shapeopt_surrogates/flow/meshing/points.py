"""Conversions between the two representations of points in the plane."""

import numpy as np

from shapeopt.arrays import ComplexArray, FloatArray


def to_complex(pairs: FloatArray) -> ComplexArray:
    """Return the first two columns of an (n, 2) or wider array as x + iy, with shape (n,)."""
    return pairs[:, 0] + 1j * pairs[:, 1]


def to_pairs(points: ComplexArray) -> FloatArray:
    """Return n complex points as an (n, 2) array of x and y."""
    return np.column_stack([points.real, points.imag])
