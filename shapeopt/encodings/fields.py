"""The square arrays on which the linear encodings, DCT and PCA, operate."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from shapeopt.arrays import FloatArray
from shapeopt.geometry.contour import trace_field
from shapeopt.geometry.frame import Frame
from shapeopt.geometry.outline import compute_outline_distances
from shapeopt.geometry.raster import rasterise
from shapeopt.geometry.shape import Shape


@dataclass(frozen=True)
class Field:
    """A representation of shapes as arrays.

    Attributes:
        frame: Where the arrays lie in the plane.
        kind: "image" for the coverage from 0 to 1, or "distance" for the signed distance in
            frame widths, positive in the material.
    """

    frame: Frame
    kind: Literal["image", "distance"] = "image"

    def sample_shapes(self, shapes: Sequence[Shape]) -> FloatArray:
        """Return the (n, size, size) arrays of `shapes`."""
        images = np.array([rasterise(shape, self.frame) for shape in shapes]) / 255
        if self.kind == "image":
            return images
        rows, columns = np.indices(images.shape[1:]).reshape(2, -1) + 0.5
        centres = self.frame.to_plane(np.column_stack([columns, rows]))
        simplified = (
            s.replace_polygons(s.polygons.simplify(self.frame.pixel / 50)) for s in shapes
        )
        distances = np.array([compute_outline_distances(centres, shape) for shape in simplified])
        signs = np.where(images > 0.5, 1, -1)
        return signs * np.minimum(distances.reshape(images.shape) / self.frame.width, 1.0)

    def trace_shape(self, values: FloatArray, area: float) -> Shape:
        """Return the level set of a square array that encloses `area`, in square frame units.

        Truncation and blending flatten the ridge of a thin wall, which at any fixed level would
        vanish.
        """
        frame = self.frame.resized(len(values))
        area_fraction = np.clip(area / frame.width**2, 0, 1)
        return trace_field(values, frame, float(np.quantile(values, 1 - area_fraction)))

    def format_identity(self, name: str, examples: FloatArray) -> str:
        """Return the identity of the encoding `name` with these (n, dimension) examples."""
        digest = hashlib.sha256(examples.astype(np.float32).tobytes()).hexdigest()[:16]
        return f"{name} of {self.kind}, {examples.shape[1]} genes, {digest}"
