"""A training step as a CUDA graph, without which a small network waits for Python's launches."""

from collections.abc import Callable

import torch
from torch import Tensor

EAGER_CALL_COUNT = 3  # These calls allocate the optimiser's state, which the capture needs.


class CudaGraphStep:
    """Calls `step` on the first few batches of records, captures it, and then replays it."""

    def __init__(self, step: Callable[[Tensor], Tensor]) -> None:
        self._step, self._call_count, self._graph = step, 0, torch.cuda.CUDAGraph()

    def __call__(self, records: Tensor) -> Tensor:
        self._call_count += 1
        if self._call_count <= EAGER_CALL_COUNT:
            return self._step(records)
        if self._call_count == EAGER_CALL_COUNT + 1:
            self._input = records.clone()
            with torch.cuda.graph(self._graph):
                self._output = self._step(self._input)
        self._input.copy_(records)
        self._graph.replay()
        return self._output
