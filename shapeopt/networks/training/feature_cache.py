"""A dataset's images as a network's records, prepared once and read in random order."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
import psutil
import torch
from numpy.typing import NDArray
from torch import Tensor

from shapeopt.arrays import IntArray
from shapeopt.dataset.format import Dataset
from shapeopt.dataset.parallel import map_in_parallel
from shapeopt.networks.base import RecordBuilder
from shapeopt.protocols import ProgressCallback

MAX_FILE_RECORD_BYTES = 65_536
IMAGES_PER_READ = 4
MAX_MEMORY_FRACTION = 0.5  # Of the free memory of the GPU or the host.


class FeatureCache:
    """The records of a subset of a dataset. Row k belongs to the image `indices[k]`.

    Records are kept on the GPU if they fit there. Otherwise short records go to a temporary file,
    so that memory use stays flat, and long ones, such as whole images, to the host's memory. If
    they fit nowhere, each batch is read from the dataset again.

    Args:
        build_record: The network's `prepare_record`.
        dataset: The images.
        indices: The subset.
        device: The device on which batches are returned.
    """

    def __init__(
        self, build_record: RecordBuilder, dataset: Dataset, indices: IntArray, device: torch.device
    ) -> None:
        # A closure is sent to worker processes by value, so that they need not import torch.
        def build_records(chunk: IntArray) -> NDArray[Any]:
            labels = [0] * len(chunk) if dataset.labels is None else dataset.labels[chunk].tolist()
            return np.array(
                list(map(build_record, dataset.read_images(chunk), labels, strict=True))
            )

        self._build_records, self._indices, self._device = build_records, indices, device
        self._first_record = build_records(indices[:1])[0]
        self._file: IO[bytes] | None = None
        self._table: Tensor | None = None

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, rows: IntArray) -> Tensor:
        if self._table is not None:
            indices = torch.from_numpy(rows).to(self._table.device, non_blocking=True)
            return self._table[indices].to(self._device)
        if self._file is None:
            return torch.from_numpy(self._build_records(self._indices[rows])).to(self._device)
        records = np.empty((len(rows), *self._first_record.shape), self._first_record.dtype)
        for record, row in zip(records, rows.tolist(), strict=True):
            self._file.seek(row * record.nbytes)
            self._file.readinto(record)  # type: ignore[attr-defined]
        return torch.from_numpy(records).to(self._device)

    @contextmanager
    def fill_cache(self, progress: ProgressCallback) -> Iterator[None]:
        """Prepare every record, and keep them until the block ends."""
        required_bytes = len(self) * self._first_record.nbytes / MAX_MEMORY_FRACTION
        with tempfile.TemporaryFile() as file:
            if self._device.type == "cuda" and required_bytes < torch.cuda.mem_get_info()[0]:
                self._table = self._build_table(self._device, progress)
            elif self._first_record.nbytes <= MAX_FILE_RECORD_BYTES:
                for _, records in self._iterate_chunks(progress):
                    file.write(records.data)
                self._file = file
            elif required_bytes < psutil.virtual_memory().available:
                self._table = self._build_table(torch.device("cpu"), progress)
            try:
                yield
            finally:
                self._file = self._table = None

    def _build_table(self, device: torch.device, progress: ProgressCallback) -> Tensor:
        first = torch.from_numpy(self._first_record)
        table = first.new_empty(len(self), *first.shape, device=device)
        for start, records in self._iterate_chunks(progress):
            table[start : start + len(records)] = torch.from_numpy(records)
        return table

    def _iterate_chunks(self, progress: ProgressCallback) -> Iterator[tuple[int, NDArray[Any]]]:
        starts = range(0, len(self), IMAGES_PER_READ)
        chunks = [self._indices[start : start + IMAGES_PER_READ] for start in starts]
        for start, records in zip(
            starts, map_in_parallel(self._build_records, chunks), strict=True
        ):
            progress(start / len(self), f"preparing image {start:,} of {len(self):,}")
            yield start, records
