"""A dataset from idx files, the format of MNIST (LeCun, Cortes and Burges)."""

import gzip
import math
import re
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from shapeopt.arrays import UInt8Array
from shapeopt.dataset.build import check_limits, write_dataset
from shapeopt.dataset.format import TEST, TRAIN, Dataset
from shapeopt.errors import InputError
from shapeopt.geometry.frame import Frame
from shapeopt.protocols import ProgressCallback

MAX_BYTES = 1 << 30
_IMAGE_FILE_PATTERN = re.compile(r"images(?P<dot>[-.])idx3-ubyte(\.gz)?$", re.IGNORECASE)
_TEST_FILE_PATTERN = re.compile(r"t10k|test", re.IGNORECASE)


def find_idx_image_files(sources: Sequence[Path]) -> list[Path]:
    """List the idx image files in `sources` (files or directories), training files first."""
    files = [f for s in sources for f in (sorted(s.iterdir()) if s.is_dir() else [s])]
    # A compressed file and its decompressed copy count once.
    unique_files = {
        f.with_name(f.name.removesuffix(".gz")): f
        for f in files
        if _IMAGE_FILE_PATTERN.search(f.name)
    }
    return sorted(
        unique_files.values(), key=lambda file: bool(_TEST_FILE_PATTERN.search(file.name))
    )


def write_idx_dataset(
    path: Path,
    files: Sequence[Path],
    *,
    count: int | None = None,
    size: int | None = None,
    binarise: bool = False,
    seed: int = 0,
    progress: ProgressCallback | None = None,
) -> Dataset:
    """Convert idx image files, and any label files in the same directory, to a dataset.

    Args:
        path: The output file, which is replaced atomically.
        files: The image files. Those named `t10k` or `test` form the test split.
        count: Size of a random subset; None keeps all images.
        size: Image side in pixels after bilinear resizing; None keeps the stored size.
        binarise: Threshold the resized images at half intensity.
        seed: Seed of the subset.
        progress: Called with the completed fraction and a line of detail.

    Returns:
        The dataset that was written.

    Raises:
        InputError: A file is truncated or malformed, or `count` exceeds the image count.
    """
    parts = [_read_idx(file, 3) for file in files]
    if len({side for part in parts for side in part.shape[1:]}) > 1:
        raise InputError(f"{files[0]}: the images must be square and of one size")
    images = np.concatenate(parts)
    if count is not None and count > len(images):
        raise InputError(f"`count={count}` exceeds the {len(images):,} images in the idx files")
    side = size or images.shape[1]
    check_limits(len(images) if count is None else count, side)
    indices = np.sort(np.random.default_rng(seed).permutation(len(images))[:count])
    file_splits = [TEST if _TEST_FILE_PATTERN.search(file.name) else TRAIN for file in files]
    split = np.repeat(np.array(file_splits, np.uint8), [len(part) for part in parts])[indices]
    labels = [_read_labels(file, len(part)) for file, part in zip(files, parts, strict=True)]
    available_labels = [part for part in labels if part is not None]

    def resize_image(image: UInt8Array) -> UInt8Array:
        scaled = np.asarray(Image.fromarray(image).resize((side, side), Image.Resampling.BILINEAR))
        return np.where(scaled > 127.5, 255, 0).astype(np.uint8) if binarise else scaled

    return write_dataset(
        path,
        Frame(0.0, float(side), 1.0, side, "px"),
        list(images[indices]),
        resize_image,
        seed=seed,
        split=split if len(set(split)) == 2 else None,
        labels=np.concatenate(available_labels)[indices]
        if len(available_labels) == len(files)
        else None,
        attributes={"idx": [file.name for file in files], "binarised": binarise},
        progress=progress,
    )


def _read_labels(image_file: Path, count: int) -> UInt8Array | None:
    name = _IMAGE_FILE_PATTERN.sub(r"labels\g<dot>idx1-ubyte", image_file.name)
    for path in (image_file.with_name(name), image_file.with_name(f"{name}.gz")):
        if path.is_file():
            labels = _read_idx(path, 1)
            if len(labels) != count:
                raise InputError(f"{path} contains {len(labels)} labels for {count} images")
            return labels
    return None


def _read_idx(path: Path, dimensions: int) -> UInt8Array:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            header = file.read(4 + 4 * dimensions)
            if header[:4] != bytes([0, 0, 8, dimensions]) or len(header) < 4 + 4 * dimensions:
                raise InputError(f"{path} is not an idx file of {dimensions}-dimensional bytes")
            shape = np.frombuffer(header[4:], ">u4").tolist()
            if math.prod(shape) > MAX_BYTES:
                raise InputError(f"{path} decompresses to more than {MAX_BYTES >> 30} GB")
            data = file.read(math.prod(shape))
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is truncated or damaged: {error}") from error
    if len(data) < math.prod(shape):
        raise InputError(f"{path} is truncated")
    return np.frombuffer(data, np.uint8).reshape(shape)
