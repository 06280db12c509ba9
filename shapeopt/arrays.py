"""Array type aliases, and the decorator that compiles a numba kernel."""

import hashlib
import re
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.floating[Any]]
ComplexArray = NDArray[np.complexfloating[Any, Any]]
IntArray = NDArray[np.integer[Any]]
UInt8Array = NDArray[np.uint8]
BoolArray = NDArray[np.bool_]

_FROM_IMPORT = re.compile(rb"^from ([\w.]+) import", re.MULTILINE)


def compile_kernel[Function: Callable[..., Any]](**options: Any) -> Callable[[Function], Function]:
    """Return a `numba.njit` decorator that preserves the function's type and caches on disk.

    numba invalidates a cached kernel only when the kernel's own file changes, although callees,
    constants and tuple layouts from other files are compiled into it. This cache is also
    invalidated by a change to any project module that the kernel's module imports, directly or
    indirectly. If no cache directory is writable, each process compiles the kernel again.

    Args:
        **options: Keywords of `numba.njit`. `cache` and `nogil` default to True, and `error_model`
            to "numpy".
    """
    import numba  # Slow to import, and most users of the type aliases do not need it.

    is_cached = options.pop("cache", True)
    jit = numba.njit(**{"nogil": True, "error_model": "numpy", **options})

    def compile_function(function: Function) -> Function:
        dispatcher = jit(function)
        if is_cached and not numba.config.DISABLE_JIT:
            _install_cache(dispatcher, _hash_dependencies(function.__module__))
        return cast(Function, dispatcher)

    return compile_function


def _install_cache(dispatcher: Any, source_digest: str) -> None:
    """Enable the disk cache of `dispatcher`, valid for sources with `source_digest`."""
    try:
        dispatcher.enable_caching()
    except RuntimeError:
        _warn_uncached()
        return
    # numba compares this version before it unpickles an index, which may name deleted classes.
    dispatcher._cache._cache_file._version += f"+{source_digest}"
    # A full disk must not fail the call that compiled the kernel.
    save_overload = dispatcher._cache.save_overload

    def save_if_possible(signature: Any, compile_result: Any) -> None:
        with suppress(OSError):
            save_overload(signature, compile_result)

    dispatcher._cache.save_overload = save_if_possible


@cache
def _warn_uncached() -> None:
    warnings.warn(
        "no cache directory is writable, so every process compiles its kernels again: "
        "set NUMBA_CACHE_DIR to a writable directory",
        RuntimeWarning,
        stacklevel=1,
    )


@cache
def _hash_dependencies(module_name: str) -> str:
    """Return a digest of the source of a module and of the project modules that it imports."""
    prefixes = ("shapeopt", module_name.partition(".")[0])
    sources: dict[str, bytes] = {}
    pending = [module_name]
    while pending:
        name = pending.pop()
        path = getattr(sys.modules.get(name), "__file__", None)
        if name in sources or path is None or not name.startswith(prefixes):
            continue
        sources[name] = Path(path).read_bytes()
        pending += [match.decode() for match in _FROM_IMPORT.findall(sources[name])]
        if not hasattr(sys.modules[name], "__path__"):  # A package's attributes vary with use.
            values = vars(sys.modules[name]).values()
            pending += [value.__name__ for value in values if isinstance(value, ModuleType)]
    return hashlib.sha256(b"".join(sources[name] for name in sorted(sources))).hexdigest()
