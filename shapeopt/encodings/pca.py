"""Principal components as the genome: the optimal linear encoding."""

from collections.abc import Sequence

import numpy as np

from shapeopt.arrays import FloatArray
from shapeopt.encodings.fields import Field
from shapeopt.errors import InputError
from shapeopt.geometry.shape import Shape

DEFAULT_LENGTH = 32


def compute_principal_components(values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the mean of (n, d) rows and their (n - 1, d) unit components, by falling variance."""
    mean = values.mean(axis=0)
    centred = values - mean
    variance, weights = np.linalg.eigh(centred @ centred.T)
    # Directions in which the rows do not differ are rounding noise, and come out as zero.
    is_significant = variance > 1e-6 * variance[-1]
    scale = np.where(is_significant, 1 / np.sqrt(np.where(is_significant, variance, 1)), 0)
    return mean, (weights * scale).T[:0:-1] @ centred


class PcaEncoding:
    """A genome is the first principal components of a field, followed by the shape's area.

    Args:
        shapes: The shapes from which the components and the examples are computed.
        field: The representation that is analysed.
        length: The number of components; by default 32, or as many as the shapes give.

    Raises:
        InputError: If `length` is not below the number of shapes.
    """

    def __init__(self, shapes: Sequence[Shape], field: Field, length: int | None = None) -> None:
        length = length or min(DEFAULT_LENGTH, len(shapes) - 1)
        if not 0 < length < len(shapes):
            raise InputError(
                f"`length={length}` needs more shapes than the {len(shapes)} available"
            )
        self._field, self.frame = field, field.frame
        values = field.sample_shapes(shapes).reshape(len(shapes), -1)
        self._mean, components = compute_principal_components(values)
        self._components = components[:length]
        self.dimension = length + 1
        self.examples = self._project_values(values, shapes)
        self.identity = field.format_identity("pca", self.examples)

    def encode(self, shapes: Sequence[Shape]) -> FloatArray:
        """Return the (n, dimension) genomes of `shapes`."""
        return self._project_values(
            self._field.sample_shapes(shapes).reshape(len(shapes), -1), shapes
        )

    def decode(self, genomes: FloatArray) -> list[Shape]:
        """Return a Shape per row of `genomes`."""
        size = self.frame.size
        return [
            self._field.trace_shape(
                (self._mean + z[:-1] @ self._components).reshape(size, size), z[-1]
            )
            for z in genomes
        ]

    def _project_values(self, values: FloatArray, shapes: Sequence[Shape]) -> FloatArray:
        areas = [shape.area for shape in shapes]
        return np.column_stack([(values - self._mean) @ self._components.T, areas])
