"""Datasets of a user's drawings and their smooth random variations."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shapely

from shapeopt.arrays import UInt8Array
from shapeopt.cad.config import ReadConfig
from shapeopt.cad.drawing import format_count
from shapeopt.dataset.build import IMAGES_PER_TEST_IMAGE, check_limits, write_dataset
from shapeopt.dataset.collection import (
    DrawingCollection,
    Preprocessor,
    Source,
    collect_drawings,
    measure_extent,
)
from shapeopt.dataset.format import TEST, TRAIN, Dataset
from shapeopt.dataset.variations import MAX_WALL_CHANGE, WALL_CHANGE, Variations
from shapeopt.errors import InputError, make_unknown_name_error
from shapeopt.geometry.frame import Frame
from shapeopt.geometry.raster import rasterise
from shapeopt.geometry.shape import Shape
from shapeopt.protocols import ProgressCallback
from shapeopt.units import UNSPECIFIED

DATUMS = {
    "origin": "each file's own origin",
    "centre": "the centre of each bounding box",
    "centroid": "each centroid",
    "marks": "the centre of the marked edges",
}
DEFAULT_COUNT = 4000
SINGLE_DRAWING_VARIATION = 0.1  # The default amplitude decreases with the drawing count.
MIN_DRAWINGS_WITHOUT_VARIATION = 200  # Variations degrade an encoder of this many drawings.
MAX_VARIATION = 0.5
MAX_EXTENT_GROWTH = 0.2  # Of the largest drawing, when the origin is reserved_count as the datum.
MIN_DRAWINGS_FOR_GROUP_SPLIT = 2 * IMAGES_PER_TEST_IMAGE
MIN_WALL_PIXELS = 2.0


def write_drawings_dataset(
    path: Path,
    sources: Sequence[Source],
    *,
    count: int | None = None,
    size: int = 512,
    seed: int = 0,
    datum: str = "auto",
    variation: float | None = None,
    symmetry: int = 1,
    reading: ReadConfig | None = None,
    prepare: Preprocessor | None = None,
    progress: ProgressCallback | None = None,
) -> Dataset:
    """Rasterise drawings, followed by random variations of them, into a dataset file.

    Args:
        path: The output file, which is replaced atomically.
        sources: Shapes, files and directories. The first drawing is always in the training split.
        count: Total number of images.
        size: Image side in pixels.
        seed: Seed of the variations and of the split.
        datum: The point on which drawings are aligned: a key of `DATUMS`, or "auto".
        variation: Typical displacement as a fraction of a drawing's size.
        symmetry: Order of a rotational symmetry about the datum that variations preserve.
        reading: How files are read.
        prepare: Maps (name, shape) to the shape to use, before alignment.
        progress: Called with the completed fraction and a line of detail.

    Returns:
        The dataset. Its attributes include `datum`, `drawings`, `skipped`, `warnings` and the
        first drawing's `swept_radius`.

    Raises:
        InputError: An argument is out of range, or no drawing is usable.
    """
    check_limits(DEFAULT_COUNT if count is None else count, size)
    if datum not in ("auto", *DATUMS):
        raise make_unknown_name_error("datum", datum, ("auto", *DATUMS))
    if variation is not None and not 0 <= variation <= MAX_VARIATION:
        raise InputError(f"`variation` must be from 0 to {MAX_VARIATION}, not {variation:g}")
    collection = collect_drawings(sources, reading or ReadConfig(), prepare, progress)
    drawing_count = len(collection.shapes)
    default_amplitude = (
        SINGLE_DRAWING_VARIATION / drawing_count**0.25
        if count or drawing_count < MIN_DRAWINGS_WITHOUT_VARIATION
        else 0.0
    )
    amplitude = default_amplitude if variation is None else variation
    count = count or (max(DEFAULT_COUNT, drawing_count) if amplitude else drawing_count)
    if count < max(drawing_count, IMAGES_PER_TEST_IMAGE):
        raise InputError(
            f"{count} images are too few for {drawing_count} drawings: `count` must be at least "
            f"{max(drawing_count, IMAGES_PER_TEST_IMAGE)}"
        )
    datum = _select_datum(list(collection.shapes.values())) if datum == "auto" else datum
    shapes = [align_to_datum(shape, datum, shape.units) for shape in collection.shapes.values()]
    frame = _compute_frame(shapes, amplitude, size)
    _warn_about_thin_walls(collection, frame)
    frame_box = shapely.box(
        frame.left, frame.top - frame.width, frame.left + frame.width, frame.top
    )
    generators = [
        Variations.of(shape, symmetry)
        for shape in shapes[: (count - drawing_count) * bool(amplitude)]
    ]

    def draw_image(item: tuple[int, Shape | Variations]) -> UInt8Array:
        index, source = item
        if isinstance(source, Variations):
            source = source.draw(amplitude, np.random.default_rng([seed, index]), frame_box)
        return rasterise(source, frame)

    # Variations of one drawing stay together, so that each worker is sent only a few drawings.
    parents = np.append(
        np.arange(drawing_count), np.sort(np.arange(count - drawing_count) % drawing_count)
    )
    items = [
        (i, generators[k] if i >= drawing_count and amplitude else shapes[k])
        for i, k in enumerate(parents)
    ]
    attributes = {
        "datum": datum,
        "variation": amplitude,
        "swept_radius": shapes[0].swept_radius,
        "drawings": list(collection.shapes),
        "skipped": [
            {"file": name, "reason": reason} for name, reason in collection.skipped.items()
        ],
        "warnings": collection.warnings,
    }
    split = _assign_split(drawing_count, count, seed)[
        parents if drawing_count >= MIN_DRAWINGS_FOR_GROUP_SPLIT else np.arange(count)
    ]
    return write_dataset(
        path,
        frame,
        items,
        draw_image,
        seed=seed,
        split=split,
        attributes=attributes,
        progress=progress,
    )


def format_dataset_summary(dataset: Dataset) -> list[str]:
    """List the skipped files, warnings and alignment of a dataset of drawings, one line each."""
    attributes, frame = dataset.attributes, dataset.frame
    if "drawings" not in attributes:
        return []
    unit = "(no units)" if frame.units == UNSPECIFIED else frame.units
    return [
        *(f"Skipped {entry['file']}: {entry['reason']}" for entry in attributes["skipped"]),
        *(f"Warning: {warning}" for warning in attributes["warnings"]),
        f"Aligned {format_count(len(attributes['drawings']), 'drawing')} "
        f"on {DATUMS[attributes['datum']]} "
        f"(datum: {attributes['datum']}); a pixel is {frame.pixel:.4g} {unit}.",
    ]


def get_datum_point(shape: Shape, datum: str) -> tuple[float, float]:
    """Return the (x, y) of `shape` that `datum`, a key of `DATUMS`, maps to the origin."""
    if datum == "origin":
        return 0.0, 0.0
    if datum == "centroid":
        return shape.centroid
    if datum == "marks" and not shape.marks:
        raise InputError("the datum 'marks' needs marked edges: name their layer with `marks`")
    parts = [mark.line for mark in shape.marks] if datum == "marks" else [shape.polygons]
    x0, y0, x1, y1 = shapely.total_bounds(parts)
    return float(x0 + x1) / 2, float(y0 + y1) / 2


def align_to_datum(shape: Shape, datum: str, units: str) -> Shape:
    """Convert `shape` to `units` and translate its `datum` point to the origin."""
    shape = shape.in_units(units)
    x, y = get_datum_point(shape, datum)
    return shape.translated(-x, -y)


def _select_datum(shapes: Sequence[Shape]) -> str:
    """Select the origin if the drawings are already aligned, else their marks or their centres."""
    largest = np.max([measure_extent([shape]) for shape in shapes], axis=0)
    if all(shape.marks for shape in shapes):
        spread = np.ptp([get_datum_point(shape, "marks") for shape in shapes], axis=0)
        return "origin" if spread.max() < 1e-6 * largest.max() else "marks"
    return (
        "origin"
        if (measure_extent(shapes) - largest).max() <= MAX_EXTENT_GROWTH * largest.max()
        else "centre"
    )


def _compute_frame(shapes: Sequence[Shape], amplitude: float, size: int) -> Frame:
    """Return the frame that contains every drawing, with a margin for its variations."""
    boxes = []
    for shape in shapes:
        wall = 2 * shape.area / shape.polygons.length
        margin = (
            1.3 * amplitude * measure_extent([shape])
            + min(amplitude * WALL_CHANGE, MAX_WALL_CHANGE) * wall
        )
        boxes.append(shapely.box(*(shape.bounds + np.concatenate([-margin, margin]))))
    x0, y0, x1, y1 = shapely.total_bounds(boxes).tolist()
    return Frame.around((x0, y0, x1, y1), size, shapes[0].units, fill=0.97)


def _warn_about_thin_walls(collection: DrawingCollection, frame: Frame) -> None:
    walls = {
        name: 2 * s.area / s.polygons.length / frame.pixel for name, s in collection.shapes.items()
    }
    name = min(walls, key=walls.__getitem__)
    if walls[name] < MIN_WALL_PIXELS:
        collection.warnings.append(
            f"{name}: its walls are only {walls[name]:.2g} pixels thick: increase `size`"
        )


def _assign_split(drawing_count: int, count: int, seed: int) -> UInt8Array:
    """Split by drawing if there are many; else by image, with all originals in the training split.

    Holding out whole drawings keeps a test image from being a near copy of a training image.
    """
    total, reserved_count = (
        (drawing_count, 1)
        if drawing_count >= MIN_DRAWINGS_FOR_GROUP_SPLIT
        else (count, min(drawing_count, count - 1))
    )
    split = np.full(total, TRAIN, np.uint8)
    order = reserved_count + np.random.default_rng(seed).permutation(total - reserved_count)
    split[order[: total // IMAGES_PER_TEST_IMAGE]] = TEST
    return split
