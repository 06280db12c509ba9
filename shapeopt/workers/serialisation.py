"""Serialises evaluators for the pipe to a worker. Nothing here is stored in a file."""

import functools
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from types import ModuleType

from shapeopt.errors import InputError
from shapeopt.protocols import Evaluator

FIRST_PARTY_PACKAGES = ("shapeopt", "shapeopt_generators", "shapeopt_surrogates")


@functools.cache
def _get_standard_library() -> Path:
    return Path(sysconfig.get_path("stdlib"))


def is_installed_path(path: Path) -> bool:
    """Return whether `path` belongs to the standard library or to an installed package."""
    in_package_directory = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return in_package_directory or path.is_relative_to(_get_standard_library())


def is_user_module(module: ModuleType | None) -> bool:
    """Return whether `module` was loaded from a file that is neither installed nor shapeopt's."""
    file = getattr(module, "__file__", None)
    if module is None or not file or module.__name__.partition(".")[0] in FIRST_PARTY_PACKAGES:
        return False
    return not is_installed_path(Path(file))


def _iter_user_modules(evaluator: object) -> Iterator[ModuleType]:
    """Yield the user's modules that define `evaluator`, its function or its operating points."""
    module = sys.modules.get(getattr(evaluator, "function", evaluator).__module__)
    if module and is_user_module(module):
        yield module
    if hasattr(evaluator, "point_count"):
        for point in getattr(evaluator, "points", ()):
            yield from _iter_user_modules(point)


def serialise_evaluators(evaluators: Sequence[Evaluator]) -> bytes:
    """Return a pickled tuple of `evaluators`, which includes their code unless it is installed.

    Raises:
        InputError: If an evaluator cannot be pickled.
    """
    import cloudpickle

    modules = {module for evaluator in evaluators for module in _iter_user_modules(evaluator)}
    # By-value pickling fails on a global such as a loaded library. The worker then imports it.
    with suppress(Exception), ExitStack() as registrations:
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
            registrations.callback(cloudpickle.unregister_pickle_by_value, module)
        return bytes(cloudpickle.dumps(tuple(evaluators)))
    try:
        return bytes(cloudpickle.dumps(tuple(evaluators)))
    except Exception as error:
        raise InputError(
            f"`evaluator` cannot be sent to a worker ({error}): open files, locks and "
            "connections inside the function, or give it as file.py:name"
        ) from error
