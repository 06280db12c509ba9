"""Reader of dataset files. `docs/formats.md` specifies the layout."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from shapeopt.arrays import FloatArray, IntArray, UInt8Array
from shapeopt.errors import InputError
from shapeopt.files import require_file, require_version
from shapeopt.geometry.frame import Frame
from shapeopt.geometry.shape import Shape

FORMAT_VERSION = 1
TRAIN, TEST = 0, 1


class Dataset:
    """A dataset on disk. Images are read on demand, and no file handle stays open between reads.

    `len(dataset)` is the image count. `dataset[i]` is a (size, size) uint8 image in which 255 is
    material; a slice or a sequence of indices gives an (n, size, size) array.

    Args:
        path: The HDF5 file.

    Attributes:
        frame: Position and scale of the images in the plane.
        attributes: How the dataset was generated (`family`, `seed`, ...).
        split: (N,) array, 0 for a training image and 1 for a test image.
        labels: (N,) class labels, or None.
        parameter_names: Names of the family's design variables; empty for other sources.

    Raises:
        InputError: The file is missing, truncated, of a later format or not a dataset.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        require_file(self.path, "dataset")
        with self._open_file() as file:
            if "format_version" not in file.attrs or "images" not in file:
                raise InputError(f"{path} is an HDF5 file, but not a shapeopt dataset")
            require_version(self.path, int(file.attrs["format_version"]), FORMAT_VERSION)
            left, top, pixel = (float(file.attrs[key]) for key in ("left", "top", "pixel"))
            self.frame = Frame(left, top, pixel, file["images"].shape[1], file.attrs["units"])
            self.attributes: dict[str, Any] = json.loads(file.attrs["attributes"])
            self.split: UInt8Array = file["split"][:]
            self.labels: IntArray | None = file["labels"][:] if "labels" in file else None
            names = file["parameters"].attrs["names"] if "parameters" in file else ()
            self.parameter_names: tuple[str, ...] = tuple(names)

    def __len__(self) -> int:
        return len(self.split)

    def __getitem__(self, index: int | slice | Sequence[int] | IntArray) -> UInt8Array:
        indices = np.arange(len(self))[index if isinstance(index, slice) else np.asarray(index)]
        size = self.frame.size
        return self.read_images(indices.ravel()).reshape(*indices.shape, size, size)

    def __repr__(self) -> str:
        size = self.frame.size
        return f"<Dataset {self.path.name}: {len(self)} images of {size} x {size} pixels>"

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def train(self) -> IntArray:
        """Indices of the training images."""
        return np.flatnonzero(self.split == TRAIN)

    @property
    def test(self) -> IntArray:
        """Indices of the test images."""
        return np.flatnonzero(self.split == TEST)

    @property
    def parameters(self) -> FloatArray | None:
        """(N, P) values of `parameter_names`, or None if the images are not from a family."""
        with self._open_file() as file:
            return file["parameters"][:] if self.parameter_names else None

    def get_shape(self, index: int) -> Shape:
        """Trace one image to polygons.

        Args:
            index: Index of the image.

        Returns:
            The shape, at its true size in the dataset's units.
        """
        from shapeopt.geometry.contour import trace_image  # Imports numba.

        return trace_image(self[index], self.frame)

    def read_images(self, indices: Sequence[int] | IntArray) -> UInt8Array:
        """Read the images at `indices`, in that order, as an (n, size, size) uint8 array."""
        images = np.empty((len(indices), self.frame.size, self.frame.size), np.uint8)
        with self._open_file() as file:
            stored_images = file["images"]
            for row, index in enumerate(indices):
                images[row] = stored_images[int(index)]
        return images

    @contextmanager
    def _open_file(self) -> Iterator[h5py.File]:
        # Reading through a file object takes no HDF5 lock. Locks fail on many network drives, and
        # conflict with a handle that the user has open in h5py.
        with self.path.open("rb") as stream:
            try:
                with h5py.File(stream, "r") as file:
                    yield file
            except (OSError, KeyError) as error:
                raise InputError(
                    f"{self.path} is not a dataset, or is truncated or damaged: {error}"
                ) from error


def describe_dataset(path: Path) -> dict[str, Any]:
    """Summarise the dataset at `path` as the JSON document that `shapeopt inspect` prints."""
    dataset = Dataset(path)
    return {
        "kind": "dataset",
        "images": len(dataset),
        "train": len(dataset.train),
        "test": len(dataset.test),
        "size": dataset.frame.size,
        "pixel": dataset.frame.pixel,
        "units": dataset.frame.units,
        "parameters": list(dataset.parameter_names),
        "attributes": dataset.attributes,
    }
