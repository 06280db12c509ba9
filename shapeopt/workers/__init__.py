"""Runs evaluators in worker processes, on this machine or on a Dask cluster.

The layers are: pool -> `Runner` (attempt directories, retry, back-off) -> `Worker` (timeout) ->
watchdog process -> `serve_requests` (in the worker process) -> evaluator.
"""

# Submodules only: each worker process imports this package, and must not load the pools.
__all__ = ["attempts", "batch", "job", "pool", "serve"]
