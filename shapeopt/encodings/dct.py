"""Zigzag 2D-DCT coefficients as the genome (Zhou and others 2018, Soft Computing 22:8001)."""

from collections.abc import Sequence

import numpy as np
from scipy import fft

from shapeopt.arrays import FloatArray, IntArray
from shapeopt.encodings.fields import Field
from shapeopt.errors import InputError
from shapeopt.geometry.shape import Shape

DEFAULT_LENGTH = 2048
UPSAMPLING_FACTOR = 2


def get_zigzag_order(size: int) -> tuple[IntArray, IntArray]:
    """Return the rows and columns of a square array in JPEG's order, lowest frequency first."""
    rows, columns = np.indices((size, size)).reshape(2, -1)
    diagonal = rows + columns
    order = np.lexsort((np.where(diagonal % 2, rows, columns), diagonal))
    return rows[order], columns[order]


class DctEncoding:
    """A genome is the first coefficients of a field's transform, followed by the shape's area.

    Args:
        shapes: The shapes whose genomes are the examples.
        field: The representation that is transformed.
        length: The number of coefficients; by default 2,048.

    Raises:
        InputError: If `length` exceeds the number of pixels.
    """

    def __init__(self, shapes: Sequence[Shape], field: Field, length: int | None = None) -> None:
        length = length or DEFAULT_LENGTH
        if length > field.frame.size**2:
            raise InputError(
                f"`length={length}` exceeds the {field.frame.size**2} DCT coefficients"
            )
        self._field, self.frame = field, field.frame
        self._rows, self._columns = (
            indices[:length] for indices in get_zigzag_order(field.frame.size)
        )
        self.dimension = length + 1
        self.examples = self.encode(shapes)
        self.identity = field.format_identity("dct", self.examples)

    def encode(self, shapes: Sequence[Shape]) -> FloatArray:
        """Return the (n, dimension) genomes of `shapes`."""
        spectra = fft.dctn(self._field.sample_shapes(shapes), axes=(1, 2), norm="ortho")
        areas = [shape.area for shape in shapes]
        return np.column_stack([spectra[:, self._rows, self._columns], areas])

    def decode(self, genomes: FloatArray) -> list[Shape]:
        """Return a Shape per row of `genomes`."""
        spectrum = np.zeros((UPSAMPLING_FACTOR * self.frame.size,) * 2)
        shapes = []
        for genome in genomes:
            spectrum[self._rows, self._columns] = genome[:-1]
            shapes.append(self._field.trace_shape(fft.idctn(spectrum, norm="ortho"), genome[-1]))
        return shapes
