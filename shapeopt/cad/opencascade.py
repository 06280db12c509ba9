"""Access to Open CASCADE, which the `step` extra installs."""

from collections.abc import Iterator
from typing import Any

from shapeopt.errors import InputError

try:
    from OCP.Message import Message
    from OCP.TopExp import TopExp_Explorer
except ImportError:
    raise InputError("STEP files need Open CASCADE: pip install 'shapeopt[step]'") from None

type Topology = Any
"""A `TopoDS_Shape` or one of its subclasses."""


def disable_messages() -> None:
    """Stop Open CASCADE from printing statistics and parser errors on stdout."""
    Message.DefaultMessenger_s().ChangePrinters().Clear()


def iterate_subshapes(shape: Topology, *kinds: Any) -> Iterator[Topology]:
    """Yield the subshapes of the first kind, except those within a shape of the second kind."""
    explorer = TopExp_Explorer(shape, *kinds)
    while explorer.More():
        yield explorer.Current()
        explorer.Next()
