"""Reads a study's baseline and starting designs, and finds their genomes."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shapeopt.arrays import FloatArray
from shapeopt.encodings.corrected import CorrectedEncoding
from shapeopt.errors import InputError
from shapeopt.geometry.outline import compute_deviation, compute_outline_distances, get_edges
from shapeopt.geometry.shape import Shape
from shapeopt.problems.base import ProblemDefinition
from shapeopt.problems.records import DesignSpace, GeometrySetup
from shapeopt.protocols import Encoding, InvertibleEncoding, Result
from shapeopt.study.plan import Problem, Starts
from shapeopt.study.records import BASELINE_NAME
from shapeopt.study.warm_start import MAX_RESOLVED_DESIGNS, load_warm_start

MAX_RECONSTRUCTION_DISTANCE = 0.02
"""Of the shape's diagonal: the outline of a reproduced shape moves no farther."""
MAX_TIP_AREA_FRACTION = 0.02
"""More material than this that is thinner than a pixel is a wall, which the encoder must hold."""

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class ReconstructionError:
    """How far a shape's decoded genome is from the shape.

    Attributes:
        pose: The shape as it was encoded.
        genome: Its (dimension,) genome.
        overlap: Intersection over union of the shape and the decoded shape.
        distance: Largest displacement of the outline, as a fraction of the shape's diagonal.
    """

    pose: Shape
    genome: FloatArray
    overlap: float
    distance: float

    def __str__(self) -> str:
        distance = f"{self.distance:.2%}" if self.distance < 1 else "more than all"
        return f"{self.overlap:.1%} overlap, outline within {distance} of its size"


def measure_reconstruction_error(encoding: Encoding, poses: Sequence[Shape]) -> ReconstructionError:
    """Encode and decode several placements of one shape, and return the best reconstruction.

    Raises:
        InputError: If the encoding cannot encode shapes.
    """
    if not isinstance(encoding, InvertibleEncoding):
        raise InputError(
            "the parametric encoding cannot `start` from a drawing: set `encoding` to rrae, dct "
            "or pca"
        )
    genomes, frame = encoding.encode(poses), getattr(encoding, "frame", None)
    candidates = []
    for pose, genome, decoded in zip(poses, genomes, encoding.decode(genomes), strict=True):
        intersection = (pose.polygons & decoded.polygons).area
        displacement = _measure_displacement(pose, decoded, frame.pixel if frame else 0.0)
        candidates.append(
            ReconstructionError(
                pose=pose,
                genome=genome,
                overlap=intersection / (pose.area + decoded.area - intersection),
                distance=displacement / math.dist(pose.bounds[:2], pose.bounds[2:]),
            )
        )
    return min(candidates, key=lambda candidate: candidate.distance)


def _measure_displacement(pose: Shape, decoded: Shape, pixel_size: float) -> float:
    """Return the deviation of `decoded`, which may lack sub-pixel tips such as a trailing edge."""
    opened = pose.replace_polygons(pose.polygons.buffer(-pixel_size / 2).buffer(pixel_size / 2))
    if decoded.is_empty or opened.area < (1 - MAX_TIP_AREA_FRACTION) * pose.area:
        return compute_deviation(pose, decoded)
    added = compute_outline_distances(get_edges(decoded)[0], pose)
    return float(max(added.max(), compute_outline_distances(get_edges(opened)[0], decoded).max()))


def build_starts(
    definition: ProblemDefinition[Any],
    problem: Problem,
    space: DesignSpace,
    geometry: GeometrySetup,
    *,
    corrects_encoding: bool = True,
) -> tuple[Encoding, Starts]:
    """Find the genomes and reference designs with which a search begins.

    Args:
        definition: Supplies the study's baseline and starts, and reads drawings.
        problem: Decides which results of an earlier run still hold.
        space: The design space.
        geometry: Places shapes in the encoder's frame.
        corrects_encoding: Whether what the encoder misses of a start is carried as a correction.

    Returns:
        The encoding of the search, in which each start drawing has an exact genome, and the
        starts.

    Raises:
        InputError: If a start cannot be used, or the encoding cannot reproduce the baseline.
    """

    def encode_shape(name: str, shape: Shape) -> ReconstructionError:
        error = measure_reconstruction_error(space.encoding, geometry.list_poses(shape))
        log.info("%s is reconstructed with %s.", name, error)
        return error

    table, encoding = definition.study.shapes, space.encoding
    runs = [source for source in table.start if isinstance(source, Path) and source.is_dir()]
    shapes = _read_start_drawings(definition, [s for s in table.start if s not in runs], geometry)
    errors = {shape.digest: encode_shape(name, shape) for name, shape in shapes.items()}
    seed_digests, extra_genomes = list(errors), []
    baseline = geometry.baseline if table.baseline and geometry.encodes_baseline else None
    if baseline and isinstance(encoding, InvertibleEncoding) and baseline.digest not in errors:
        error = encode_shape("The baseline", baseline)
        if error.distance <= MAX_RECONSTRUCTION_DISTANCE:
            extra_genomes.append(error.genome)
        elif space.is_trained:  # A refusal would waste the training.
            errors[baseline.digest] = error
        else:
            raise InputError(
                f"the encoder cannot reproduce the baseline ({error}; the limit is "
                f"{MAX_RECONSTRUCTION_DISTANCE:.0%}): give the baseline as a `start` too, which "
                "carries the difference as a correction, or use an encoding of shapes like it"
            )
    genomes = [error.genome for error in errors.values()]
    if errors and corrects_encoding and isinstance(encoding, InvertibleEncoding):
        corrected = CorrectedEncoding(encoding, [error.pose for error in errors.values()])
        encoding, genomes = corrected, list(corrected.start_genomes)
        log.info("What the encoder misses is carried as a correction.")
    seed_genomes = genomes[: len(seed_digests)]
    extra_genomes += genomes[len(seed_digests) :]
    results: dict[tuple[str, str], Result] = {}
    for directory in runs:
        warm_start = load_warm_start(directory, problem, encoding)
        name = f"A design of {directory.name}"
        genomes = [*warm_start.genomes, *(encode_shape(name, s).genome for s in warm_start.shapes)]
        seed_genomes += genomes[:MAX_RESOLVED_DESIGNS]
        extra_genomes += genomes[MAX_RESOLVED_DESIGNS:]
        results |= warm_start.results
    return encoding, Starts(
        shapes=shapes,
        seed_genomes=tuple(seed_genomes),
        extra_genomes=tuple(extra_genomes),
        results=results,
    )


def _read_start_drawings(
    definition: ProblemDefinition[Any], sources: Sequence[Path | Shape], geometry: GeometrySetup
) -> dict[str, Shape]:
    """Return each start as it is scored, under a unique name."""
    shapes: dict[str, Shape] = {}
    for number, source in enumerate(sources, 1):
        name = source.name if isinstance(source, Path) else f"start {number}"
        if name in shapes or name == BASELINE_NAME:
            name = f"{name} ({number})"
        drawing = definition.read_shape(source)
        if drawing.is_empty:
            raise InputError(f"`start`: the shape {name} is empty")
        shapes[name] = definition.align_drawing(name, drawing, geometry.units)
    return shapes
