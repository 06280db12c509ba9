"""The code z of a trained autoencoder as the genome."""

import logging
import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import ArrayLike

from shapeopt.arrays import FloatArray, UInt8Array
from shapeopt.errors import InputError
from shapeopt.geometry.raster import rasterise
from shapeopt.geometry.shape import Shape
from shapeopt.networks.model import Model
from shapeopt.networks.registry import NetworkFactory
from shapeopt.units import UNSPECIFIED

type EncoderSource = LatentEncoding | os.PathLike[str] | str
"""An encoder, or the path of its model file."""

logger = logging.getLogger(__name__)


class LatentEncoding:
    """A trained encoder, which converts between shapes and genomes.

    Args:
        model: The trained model.
        path: The file from which it was loaded, if any.
        symmetry: The only order of rotational symmetry to decode, for a model that has several.

    Attributes:
        dimension: The length of a genome.
        examples: (n, dimension) genomes of training images.
        frame: Where the training images lie in the plane, with their size and units.
        attributes: The attributes of the training dataset, such as `family`.
        kind: "vsvae" for a model of line segments, and otherwise "rrae".
        identity: A text that changes whenever a genome would decode to another shape.
    """

    def __init__(self, model: Model, path: Path | None = None, symmetry: int | None = None) -> None:
        self.model, self.path, self._symmetry = model, path, symmetry
        self.frame, self.attributes = model.header.frame, model.header.attributes
        self.dimension = model.header.config.latent
        self.examples: FloatArray = model.examples.astype(float)
        self.kind = "vsvae" if model.network.encodes_segments else "rrae"
        self.identity = f"{self.kind}, {self.dimension} genes, {model.digest}"
        if symmetry:
            self.examples = self.examples[self.examples[:, -1] == symmetry]
            self.identity += f", symmetry {symmetry}"

    def __repr__(self) -> str:
        config, size = self.model.header.config, self.frame.size
        return f"<Encoder {config.model}, dimension {self.dimension}, {size} x {size} pixels>"

    @classmethod
    def load(
        cls, source: EncoderSource, factory: str | NetworkFactory | None = None
    ) -> LatentEncoding:
        """Load a model file. An encoder that is already loaded is returned as it is.

        Args:
            source: The file.
            factory: The custom network with which the model was trained, as `file.py:name` or as
                an object.

        Raises:
            InputError: If the file is no model, needs a `factory`, or holds a CVAE.
        """
        if isinstance(source, LatentEncoding):
            return source
        model = Model.load(path := Path(source), factory)
        if model.network.needs_labels:
            raise InputError(f"{path} is a CVAE, whose code decodes only together with a label")
        return cls(model, path)

    def restrict_to_symmetry(self, order: int) -> LatentEncoding:
        """Return the encoding whose shapes suit a study with `order`-fold rotational symmetry.

        Raises:
            InputError: If the model draws only other orders.
        """
        orders = self.model.network.symmetry_orders
        if orders in ((), (1,)) or order == 1 or (len(orders) == 1 and orders[0] % order == 0):
            return self
        for candidate in orders if len(orders) > 1 else ():
            if candidate % order == 0 and (self.model.examples[:, -1] == candidate).any():
                return LatentEncoding(self.model, self.path, candidate)
        raise InputError(
            f"`symmetry={order}` does not suit the encoder, whose shapes all have "
            f"{' or '.join(f'{n}-fold' for n in orders)} symmetry: search a family, or train an "
            "encoder on shapes with that symmetry"
        )

    def encode(self, shapes: Shape | ArrayLike | Iterable[Shape | ArrayLike]) -> FloatArray:
        """Return the (n, dimension) genomes of shapes or images.

        Args:
            shapes: One or more Shapes or images. A Shape is converted to the units of `frame` and
                taken where it lies. An image is a (size, size) array with material bright: either
                integers from 0 to 255, or floats or Booleans from 0 to 1.

        Raises:
            InputError: If an image has the wrong size or range, or an input shows no material.
        """
        genomes = self.model.encode(self._convert_to_images(shapes))
        if self._symmetry:
            genomes[:, -1] = self._symmetry
        return genomes

    def decode(self, genomes: ArrayLike) -> list[Shape]:
        """Return a Shape, in the units of `frame`, per row of the (n, dimension) `genomes`.

        Raises:
            InputError: If `genomes` has another shape, or a value that is not finite.
        """
        return self.model.decode(self._check_genomes(genomes))

    def compute_descriptors(self, genomes: ArrayLike) -> FloatArray:
        """Return a feature row per genome, such that similar shapes have similar rows."""
        return self.model.compute_descriptors(self._check_genomes(genomes))

    def reconstruct(self, shapes: Shape | ArrayLike | Iterable[Shape | ArrayLike]) -> FloatArray:
        """Return the inputs of `encode` as they decode: (n, size, size) images from 0 to 1."""
        return self.model.render_images(self.encode(shapes))

    def _check_genomes(self, genomes: ArrayLike) -> FloatArray:
        expected = f"an array of shape (n, {self.dimension})"
        try:
            array = np.atleast_2d(np.asarray(genomes)).astype(float)
        except TypeError, ValueError:
            raise InputError(f"`genomes` must be {expected}, with numbers only") from None
        if array.ndim != 2 or array.shape[1] != self.dimension:
            raise InputError(f"`genomes` must be {expected}, not {np.shape(genomes)}")
        if not np.isfinite(array).all():
            raise InputError("`genomes` contains NaN or infinity")
        if self._symmetry:
            array[:, -1] = self._symmetry
        return array

    def _convert_to_images(self, shapes: object) -> Iterable[UInt8Array]:
        is_single = isinstance(shapes, Shape | str) or getattr(shapes, "ndim", None) == 2
        items = shapes if isinstance(shapes, Iterable) and not is_single else [shapes]
        for index, item in enumerate(items):
            name = f"`shapes[{index}]`"
            if isinstance(item, Shape):
                yield self._rasterise_shape(item, name)
            else:
                yield _convert_image(item, self.frame.size, name)

    def _rasterise_shape(self, shape: Shape, name: str) -> UInt8Array:
        frame = self.frame
        if UNSPECIFIED not in (shape.units, frame.units):
            shape = shape.in_units(frame.units)
        box = shapely.box(frame.left, frame.top - frame.width, frame.left + frame.width, frame.top)
        bounds = f"({', '.join(f'{value:.4g}' for value in box.bounds)}) {frame.units}"
        image = rasterise(shape, frame) if not shape.is_empty else np.zeros((1, 1), np.uint8)
        if image.max() < 128:
            raise InputError(
                f"{name} covers no pixel of the encoder's frame, {bounds}: check its units and "
                "its origin"
            )
        if (shape.polygons - box).area > 0.01 * shape.area:
            logger.warning(
                "A shape extends beyond the encoder's frame, %s, and is cut off.", bounds
            )
        return image


def _convert_image(value: object, size: int, name: str) -> UInt8Array:
    """Return an image as bytes from 0 to 255, after checking its shape and its range."""
    image = np.asarray(value)
    if image.dtype.kind not in "biuf":
        raise InputError(f"{name} must be a Shape or an image array, not {type(value).__name__}")
    if image.shape != (size, size):
        raise InputError(f"{name} must be an image of shape ({size}, {size}), not {image.shape}")
    low, high = float(image.min()), float(image.max())
    # Integers up to 1 are a mask. Floats above 1 are on the scale of bytes.
    scale = 255 if high <= 1 + 1e-6 else 1
    if not (low >= -1e-6 and high <= 255) or 1 + 1e-6 < high < 128:
        raise InputError(f"{name} must run from 0 to 1 or from 0 to 255, not {low:g} to {high:g}")
    converted: UInt8Array = np.rint(image.clip(0) * float(scale)).astype(np.uint8)
    if converted.max() < 128:
        raise InputError(f"{name} is blank: its brightest pixel is {high:g}")
    if min(edge.min() for edge in (*converted[[0, -1]], *converted.T[[0, -1]])) >= 128:
        raise InputError(f"{name} has a bright background, but material must be bright: invert it")
    return converted
