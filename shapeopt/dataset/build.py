"""Writer of dataset files."""

import json
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from shapeopt.arrays import FloatArray, IntArray, UInt8Array
from shapeopt.dataset.families import build_member, build_parameter_grid, sample_parameters
from shapeopt.dataset.format import FORMAT_VERSION, TEST, TRAIN, Dataset
from shapeopt.dataset.parallel import Items, map_in_parallel
from shapeopt.errors import InputError
from shapeopt.files import write_atomically
from shapeopt.geometry.frame import Frame
from shapeopt.geometry.raster import rasterise
from shapeopt.protocols import Family, ProgressCallback

IMAGES_PER_TEST_IMAGE = 7
DEFAULT_COUNT = 20_000
COUNT_RANGE = (IMAGES_PER_TEST_IMAGE, 2_000_000)
SIZE_RANGE = (16, 4096)


def write_family_dataset(
    path: Path,
    family: Family,
    name: str,
    *,
    count: int | None = None,
    size: int = 512,
    seed: int = 0,
    progress: ProgressCallback | None = None,
) -> Dataset:
    """Rasterise members of a family into a dataset file.

    Args:
        path: The output file, which is replaced atomically.
        family: The family to sample.
        name: The family's name, stored in the dataset's attributes.
        count: Size of a Sobol sample. None selects the family's full factorial design, or
            `DEFAULT_COUNT` samples if a parameter has no step.
        size: Image side in pixels.
        seed: Seed of the sample and of the train/test split.
        progress: Called with the completed fraction and a line of detail.

    Returns:
        The dataset that was written.
    """
    rows = build_parameter_grid(family) if count is None else None
    check_limits(DEFAULT_COUNT if count is None else count, size)
    if rows is None:
        rows = sample_parameters(family, count or DEFAULT_COUNT, seed)
    frame = Frame.around(family.bounds, size, family.units)
    return write_dataset(
        path,
        frame,
        rows,
        lambda row: rasterise(build_member(family, row), frame),
        seed=seed,
        parameters={p.name: rows[:, k] for k, p in enumerate(family.parameters)},
        attributes={"family": name},
        progress=progress,
    )


def check_limits(count: int, size: int) -> None:
    """Raise InputError if the image `count` or the image `size` in pixels is out of range."""
    for name, value, (low, high) in (("count", count, COUNT_RANGE), ("size", size, SIZE_RANGE)):
        if not low <= value <= high:
            raise InputError(f"`{name}` must be from {low} to {high:,}, not {value}")


def write_dataset(
    path: Path,
    frame: Frame,
    items: Items,
    draw_image: Callable[[Any], UInt8Array],
    *,
    seed: int = 0,
    split: UInt8Array | None = None,
    parameters: Mapping[str, FloatArray] | None = None,
    labels: IntArray | None = None,
    attributes: Mapping[str, Any] | None = None,
    progress: ProgressCallback | None = None,
) -> Dataset:
    """Write one image for each item, rasterising in parallel.

    Args:
        path: The output file, which is replaced atomically.
        frame: Position and scale of the images.
        items: N arguments for `draw_image`.
        draw_image: Returns the (size, size) uint8 image of an item.
        seed: Seed of the default split.
        split: (N,) array of TRAIN and TEST. By default a random seventh is the test split.
        parameters: (N,) values of each design variable, by name.
        labels: (N,) class labels.
        attributes: JSON data that records how the dataset was generated.
        progress: Called with the completed fraction and a line of detail.

    Returns:
        The dataset that was written.

    Raises:
        OSError: The file cannot be written, for example because the disk is full.
    """
    count = len(items)
    if split is None:
        split = np.full(count, TRAIN, np.uint8)
        split[np.random.default_rng(seed).permutation(count)[: count // IMAGES_PER_TEST_IMAGE]] = (
            TEST
        )
    with _create_hdf5_file(path) as file:
        file.attrs.update(
            format_version=FORMAT_VERSION,
            left=frame.left,
            top=frame.top,
            pixel=frame.pixel,
            units=frame.units,
            attributes=json.dumps({"seed": seed, **(attributes or {})}),
        )
        file["split"] = split
        if labels is not None:
            file["labels"] = labels
        if parameters:
            file["parameters"] = np.column_stack(list(parameters.values()))
            file["parameters"].attrs["names"] = list(parameters)
        image_shape = (frame.size, frame.size)
        images = file.create_dataset(
            "images", (count, *image_shape), np.uint8, chunks=(1, *image_shape), compression="gzip"
        )
        for index, chunk in enumerate(
            map_in_parallel(lambda item: _compress_chunk(draw_image(item)), items)
        ):
            images.id.write_direct_chunk((index, 0, 0), chunk)
            if progress and index % 100 == 0:
                progress(index / count, f"{index:,} of {count:,} images")
    return Dataset(path)


@contextmanager
def _create_hdf5_file(path: Path) -> Iterator[h5py.File]:
    """Write through a file object, whose failures keep their errno; HDF5's own driver loses it."""
    try:
        with (
            write_atomically(path) as temporary_path,
            temporary_path.open("w+b") as stream,
            h5py.File(stream, "w") as file,
        ):
            yield file
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error


def _compress_chunk(image: UInt8Array) -> bytes:
    """Compress one chunk. Run-length matching is fastest and smallest on near-binary images."""
    compressor = zlib.compressobj(strategy=zlib.Z_RLE)
    return compressor.compress(np.ascontiguousarray(image).data) + compressor.flush()
