"""The two exceptions that the command line reports as a message instead of a traceback.

A message names a parameter by its Python keyword in backticks, such as `force=True`. The command
line replaces it with the corresponding option.
"""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A file, option or study key is invalid. The command line exits with status 2."""


class RunError(RuntimeError):
    """The input is valid, but the computation failed. The command line exits with status 1."""


def make_unknown_name_error(kind: str, name: str, valid_names: Iterable[str]) -> InputError:
    """Build the error for an unknown name, suggesting the closest valid one.

    Args:
        kind: What the name identifies, such as "family".
        name: The unknown name.
        valid_names: All accepted names.

    Returns:
        The error, for the caller to raise.
    """
    names = sorted(valid_names)
    closest = get_close_matches(name.lower(), names, n=1, cutoff=0.0)
    hint = f"did you mean {closest[0]!r}? Valid: {', '.join(names)}" if names else "there are none"
    return InputError(f"unknown {kind} {name!r}: {hint}")
