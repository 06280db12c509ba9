"""`shapeopt.generate_dataset`."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from shapeopt.cad.config import ReadConfig
from shapeopt.dataset.build import write_family_dataset
from shapeopt.dataset.collection import Source, iter_sources
from shapeopt.dataset.config import DatasetConfig
from shapeopt.dataset.drawings import format_dataset_summary, write_drawings_dataset
from shapeopt.dataset.format import Dataset
from shapeopt.dataset.mnist import find_idx_image_files, write_idx_dataset
from shapeopt.errors import InputError
from shapeopt.geometry.shape import Shape
from shapeopt.options import validate_keywords
from shapeopt.outputs import check_output_file
from shapeopt.planning.families import make_family
from shapeopt.protocols import Family, ProgressCallback

DEFAULT_FAMILY = "parabolic"
DRAWING_OPTIONS = ("datum", "variation", "symmetry", *ReadConfig.model_fields)

log = logging.getLogger(__name__)


def generate_dataset(
    output: str | os.PathLike[str] = "dataset.h5",
    *,
    family: str | Sequence[str] | Family = (),
    sources: Source | Sequence[Source] = (),
    force: bool = False,
    progress: ProgressCallback | None = None,
    **options: Any,
) -> Dataset:
    """Rasterise a family of shapes, or drawings and their variations, into an HDF5 file.

    Args:
        output: The file to write.
        family: A family's name, several names for a uniform mixture, or a Family object. The
            default is "parabolic" if there are no `sources`.
        sources: Shapes, drawing files, directories of drawings, or MNIST idx files.
        force: Replace an existing `output`. A source is never replaced.
        progress: Called with the completed fraction and a line of detail.
        **options: The options of `shapeopt generate-dataset` (`count`, `size`, `seed`, `binarise`,
            `datum`, `variation`, `symmetry`) and of `read_shape` (`units`, `layers`, `marks`, ...).
            `units` applies only to files that declare none.

    Returns:
        The dataset that was written.

    Raises:
        InputError: An option is invalid, no source is usable, or `output` may not be replaced.
    """
    output = Path(output)
    sources = [sources] if isinstance(sources, Shape | str | os.PathLike) else list(sources)
    options = {name: value for name, value in options.items() if value is not None}
    drawing_options = [name for name in options if name in DRAWING_OPTIONS]
    reading = ReadConfig.from_keywords(
        **{name: options.pop(name) for name in ReadConfig.model_fields if name in options}
    )
    config = validate_keywords(DatasetConfig, options)
    if family and sources:
        raise InputError("give `family` or `sources`, not both")
    idx_files = find_idx_image_files([Path(s) for s in sources if not isinstance(s, Shape)])
    if drawing_options and (idx_files or not sources):
        raise InputError(f"`{drawing_options[0]}` applies only to drawings given as `sources`")
    if config.binarise and not idx_files:
        raise InputError("`binarise` applies only to idx files given as `sources`")
    # An earlier dataset inside a source directory is an output, and `force` may replace it.
    inputs = [
        file
        for file, _ in iter_sources(sources)
        if isinstance(file, Path) and file.suffix.lower() != ".h5"
    ]
    check_output_file(output, force=force, inputs=inputs)

    arguments = {"progress": progress, **config.model_dump(exclude_defaults=True)}
    if idx_files:
        return write_idx_dataset(output, idx_files, **arguments)
    if not sources:
        return write_family_dataset(output, *_resolve_family(family), **arguments)
    if reading.units not in (None, "px"):
        reading = reading.model_copy(update={"units": None, "default_units": reading.units})
    dataset = write_drawings_dataset(output, sources, reading=reading, **arguments)
    for line in format_dataset_summary(dataset):
        log.info("%s", line)
    return dataset


def _resolve_family(family: str | Sequence[str] | Family) -> tuple[Family, str]:
    """Return the Family object and the name that the dataset stores for it."""
    if not isinstance(family, Sequence):
        return family, type(family).__qualname__
    name = (family if isinstance(family, str) else "+".join(family)) or DEFAULT_FAMILY
    return make_family(name), name
