"""`shapeopt.load_dataset`."""

import os

from shapeopt.dataset.format import Dataset


def load_dataset(path: str | os.PathLike[str] = "dataset.h5") -> Dataset:
    """Open a dataset file. Images are read on demand.

    Args:
        path: An HDF5 file written by `generate_dataset`.

    Returns:
        The dataset.

    Raises:
        InputError: The file is missing, truncated or not a dataset.
    """
    return Dataset(path)
