"""An encoding that reproduces the user's start designs exactly, whatever its encoder misses."""

import hashlib
from collections.abc import Sequence

import numpy as np

from shapeopt.arrays import FloatArray
from shapeopt.encodings.residual import fit_residual
from shapeopt.errors import InputError
from shapeopt.geometry.contour import trace_image
from shapeopt.geometry.frame import Frame
from shapeopt.geometry.raster import rasterise
from shapeopt.geometry.shape import Shape
from shapeopt.protocols import DescriptiveEncoding, InvertibleEncoding

# Distances between genomes are root mean squares, in standard deviations of the examples' genes.
# Two unrelated examples are about 1.4 apart.
FULL_CORRECTION_DISTANCE, NO_CORRECTION_DISTANCE = 0.6, 1.1
SAME_GENOME_DISTANCE = 1e-6
MIN_START_DISTANCE = 0.02
# A part is lost if it lies farther than this fraction of the shape's extent from the traced image.
RESOLUTION_TOLERANCE, MAX_LOST_AREA_FRACTION = 0.02, 0.02


class CorrectedEncoding:
    """Adds to an encoding the residual of each start design.

    The genome of a start decodes to that very shape. A genome near it decodes to the encoder's
    shape plus the start's residual, which fades out with the distance. Other genomes decode as
    they do without the correction.

    Args:
        encoding: The encoding to correct.
        shapes: The start designs, in the encoding's frame and units. None may be empty.

    Attributes:
        start_genomes: (len(shapes), dimension) genomes of the starts.
    """

    def __init__(self, encoding: InvertibleEncoding, shapes: Sequence[Shape]) -> None:
        self._encoding, self._shapes = encoding, list(shapes)
        self.dimension, self.examples = encoding.dimension, encoding.examples
        self.frame: Frame | None = getattr(encoding, "frame", None)
        if isinstance(encoding, DescriptiveEncoding):
            self.compute_descriptors = encoding.compute_descriptors
        self._deviations = self.examples.std(axis=0)
        self.start_genomes = encoding.encode(shapes)
        # Starts that differ only in what the encoder misses still need genomes of their own.
        for index, genome in enumerate(self.start_genomes):
            while (self._measure_distances(genome)[:index] < MIN_START_DISTANCE).any():
                genome += MIN_START_DISTANCE * self._deviations
        reconstructions = encoding.decode(self.start_genomes)
        self._residuals = list(map(fit_residual, reconstructions, shapes, strict=True))
        digest = hashlib.sha256(" ".join(shape.digest for shape in shapes).encode()).hexdigest()
        self.identity = f"{encoding.identity}, corrected for {digest[:16]}"

    def encode(self, shapes: Sequence[Shape]) -> FloatArray:
        """Return the (n, dimension) genomes of `shapes` in the uncorrected encoding."""
        return self._encoding.encode(shapes)

    def decode(self, genomes: FloatArray) -> list[Shape]:
        """Return a Shape per row of `genomes`, corrected by the residual of the nearest start."""
        shapes = self._encoding.decode(genomes)
        return list(map(self._correct_shape, shapes, np.atleast_2d(genomes), strict=True))

    def _correct_shape(self, shape: Shape, genome: FloatArray) -> Shape:
        distances = self._measure_distances(genome)
        index, distance = int(distances.argmin()), float(distances.min())
        if distance < SAME_GENOME_DISTANCE:
            return shape.replace_polygons(self._shapes[index].polygons)
        weight = np.interp(distance, (FULL_CORRECTION_DISTANCE, NO_CORRECTION_DISTANCE), (1, 0))
        return self._residuals[index].apply_correction(shape, float(weight)) if weight else shape

    def _measure_distances(self, genome: FloatArray) -> FloatArray:
        """Return the distance from `genome` to each start, over the genes that vary."""
        is_varying = self._deviations > 1e-6 * self._deviations.max()
        offsets = (self.start_genomes - genome)[:, is_varying] / self._deviations[is_varying]
        return np.asarray(np.sqrt((offsets**2).mean(axis=1)))


def check_resolution(shape: Shape, frame: Frame) -> None:
    """Check, before any training, that an image in `frame` can show the baseline `shape`.

    Raises:
        InputError: If a part of it lies outside the frame, or is too thin for the pixels.
    """
    x0, y0, x1, y1 = shape.bounds
    margins = (x0 - frame.left, frame.left + frame.width - x1, frame.top - y1)
    tolerance = RESOLUTION_TOLERANCE * shape.extent
    if min(*margins, y0 - frame.top + frame.width) < -tolerance:
        raise InputError(
            f"the baseline spans x = {x0:.4g} to {x1:.4g} and y = {y0:.4g} to {y1:.4g} "
            f"{frame.units}, which is outside the dataset's images: check its units and origin, or "
            "build the dataset from drawings that include it"
        )
    traced = trace_image(rasterise(shape, frame), frame)
    lost_fraction = (shape.polygons - traced.polygons.buffer(tolerance)).area / shape.area
    if lost_fraction > MAX_LOST_AREA_FRACTION:
        raise InputError(
            f"{lost_fraction:.0%} of the baseline is thinner than half a pixel of the dataset's "
            f"images ({frame.pixel:.3g} {frame.units}), so no encoder can learn it: thicken its "
            "walls, or use a dataset with a larger `size`"
        )
