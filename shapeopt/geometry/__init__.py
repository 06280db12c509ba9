"""Shapes, their repair and constraints, and conversion between shapes and images.

Only the modules that need no numba are re-exported, so that importing a Shape stays fast.
"""

from shapeopt.geometry.frame import Frame
from shapeopt.geometry.shape import Mark, Shape

__all__ = ["Frame", "Mark", "Shape"]
