"""A parallel, order-preserving `map`."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import joblib
import psutil

from shapeopt.arrays import FloatArray

type Items = Sequence[Any] | FloatArray

ITEMS_PER_TASK = 256
MIN_PARALLEL_TASKS = 8  # Fewer tasks finish before worker processes would have started.
PARENT_POLL_SECONDS = 0.5


def map_in_parallel[Output](function: Callable[[Any], Output], items: Items) -> Iterator[Output]:
    """Apply `function` to each item, in worker processes if there are enough items.

    Args:
        function: May be a closure. It is serialised and sent with each task.
        items: The arguments, one for each call.

    Yields:
        The results, in the order of `items`.
    """
    offsets = range(0, len(items), ITEMS_PER_TASK)
    tasks = (joblib.delayed(_map_batch)(function, items[i : i + ITEMS_PER_TASK]) for i in offsets)
    parallel = joblib.Parallel(
        -1 if len(offsets) >= MIN_PARALLEL_TASKS else 1,
        return_as="generator",
        initializer=_start_watchdog,
        initargs=(os.getpid(),),
    )
    for outputs in parallel(tasks):
        yield from outputs


def _map_batch[Output](function: Callable[[Any], Output], items: Items) -> list[Output]:
    return [function(item) for item in items]


def _start_watchdog(parent_pid: int) -> None:
    """Exit this worker when its parent dies. joblib's workers otherwise idle for minutes."""

    def wait_for_parent() -> None:
        while parent_pid in (process.pid for process in psutil.Process().parents()):
            time.sleep(PARENT_POLL_SECONDS)
        os._exit(1)

    threading.Thread(target=wait_for_parent, daemon=True).start()
