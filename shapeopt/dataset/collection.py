"""Reading a user's drawings into one consistent set of shapes."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import shapely

from shapeopt.arrays import FloatArray
from shapeopt.cad import READERS, read_drawing
from shapeopt.cad.config import ReadConfig
from shapeopt.errors import InputError
from shapeopt.geometry.shape import Shape
from shapeopt.protocols import ProgressCallback
from shapeopt.units import UNSPECIFIED

MAX_SIZE_RATIO = 10.0  # A drawing this much larger or smaller than the median has the wrong units.
MAX_REPORTED_REASONS = 3

type Source = Shape | str | os.PathLike[str]
type Preprocessor = Callable[[str, Shape], Shape]


@dataclass
class DrawingCollection:
    """The usable drawings among a set of sources.

    Attributes:
        shapes: The shapes by name, all in the same units.
        skipped: The reason for each source that was left out, by name.
        warnings: The readers' warnings, each prefixed with the source's name.
    """

    shapes: dict[str, Shape] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def skip_drawing(self, name: str, reason: str) -> None:
        """Leave out the drawing called `name`, recording the `reason`."""
        self.shapes.pop(name, None)
        self.skipped[name] = reason


def collect_drawings(
    sources: Sequence[Source],
    reading: ReadConfig,
    preprocess: Preprocessor | None = None,
    progress: ProgressCallback | None = None,
) -> DrawingCollection:
    """Read all drawings in `sources`, skipping the unreadable ones and those of outlying size.

    Args:
        sources: Shapes, files, and directories that are searched recursively.
        reading: How files are read.
        preprocess: Maps (name, shape) to the shape to keep.
        progress: Called after each source.

    Returns:
        The collection, with at least one shape.

    Raises:
        InputError: A source does not exist, or no drawing is usable.
    """
    collection = DrawingCollection()
    named_sources = list(iter_sources(sources))
    for index, (source, name) in enumerate(named_sources, 1):
        if name in collection.shapes or name in collection.skipped:
            name = f"{name} ({index})"
        try:
            shape, warnings = _read_source(source, reading)
            collection.shapes[name] = preprocess(Path(name).name, shape) if preprocess else shape
            collection.warnings += [f"{name}: {warning}" for warning in warnings]
        except (InputError, OSError) as error:
            reason = str(error).removeprefix(f"{source}: ").replace(str(source), name)
            collection.skip_drawing(name, reason)
        if progress:
            progress(0.0, f"read {index} of {len(named_sources)} files")
    if not collection.shapes:
        reasons = [f"{name}: {reason}" for name, reason in collection.skipped.items()]
        summary = f"no usable drawing in {', '.join(map(str, sources))}"
        raise InputError("; ".join([summary, *reasons[:MAX_REPORTED_REASONS]]))
    _convert_to_common_units(collection)
    return collection


def iter_sources(sources: Sequence[Source]) -> Iterator[tuple[Shape | Path, str]]:
    """Yield each distinct file or Shape in `sources`, with a name that omits parent directories.

    Raises:
        InputError: A path does not exist.
    """
    visited: set[Path] = set()
    for index, source in enumerate(sources, 1):
        if isinstance(source, Shape):
            yield source, f"shape {index}"
            continue
        root = Path(source)
        if not root.exists():
            raise InputError(f"{root}: no such file or directory")
        for file in sorted(root.rglob("*")) if root.is_dir() else [root]:
            relative_path = file.relative_to(root)
            is_hidden = any(part.startswith(".") for part in relative_path.parts)
            if file.is_file() and not is_hidden and file.resolve() not in visited:
                visited.add(file.resolve())
                yield file.resolve(), Path(root.name, relative_path).as_posix()


def measure_extent(shapes: Sequence[Shape]) -> FloatArray:
    """Return the (2,) width and height of the bounding box of all `shapes`."""
    x0, y0, x1, y1 = shapely.total_bounds([shape.polygons for shape in shapes])
    return np.array([x1 - x0, y1 - y0])


def _read_source(source: Shape | Path, reading: ReadConfig) -> tuple[Shape, Sequence[str]]:
    if isinstance(source, Shape):
        if source.is_empty:
            raise InputError("the shape is empty")
        return source, ()
    if source.suffix.lower() not in READERS:
        raise InputError(f"the suffix is not one of {', '.join(READERS)}")
    drawing = read_drawing(source, reading)
    return drawing.shape, drawing.warnings


def _convert_to_common_units(collection: DrawingCollection) -> None:
    unit_counts = Counter(s.units for s in collection.shapes.values() if s.units != UNSPECIFIED)
    units = unit_counts.most_common(1)[0][0] if unit_counts else UNSPECIFIED
    for name, shape in list(collection.shapes.items()):
        if shape.units == UNSPECIFIED != units:
            collection.skip_drawing(name, "it declares no units, unlike the others: set `units`")
        else:
            collection.shapes[name] = shape.in_units(units)
    sizes = {name: measure_extent([shape]).max() for name, shape in collection.shapes.items()}
    median_size = sorted(sizes.values())[len(sizes) // 2]
    for name, size in sizes.items():
        if not 1 / MAX_SIZE_RATIO < size / median_size < MAX_SIZE_RATIO:
            reason = f"its size is {size:.4g} and the median is {median_size:.4g}: check its units"
            collection.skip_drawing(name, reason)
