"""CAD file readers and writers. Names load on first use, so `config` imports without numpy."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shapeopt.cad.config import ReadConfig, WriteConfig
    from shapeopt.cad.drawing import Drawing, DrawingError
    from shapeopt.cad.fitting.lines_and_arcs import ArcFit, fit_lines_and_arcs
    from shapeopt.cad.reading import IMAGE_SUFFIXES, READERS, read_drawing, read_shape
    from shapeopt.cad.writing import WRITERS, load_writer, write_shape

__all__ = [
    "IMAGE_SUFFIXES",
    "READERS",
    "WRITERS",
    "ArcFit",
    "Drawing",
    "DrawingError",
    "ReadConfig",
    "WriteConfig",
    "fit_lines_and_arcs",
    "load_writer",
    "read_drawing",
    "read_shape",
    "write_shape",
]

_MODULES = {
    "IMAGE_SUFFIXES": "reading",
    "READERS": "reading",
    "WRITERS": "writing",
    "ArcFit": "fitting.lines_and_arcs",
    "Drawing": "drawing",
    "DrawingError": "drawing",
    "ReadConfig": "config",
    "WriteConfig": "config",
    "fit_lines_and_arcs": "fitting.lines_and_arcs",
    "load_writer": "writing",
    "read_drawing": "reading",
    "read_shape": "reading",
    "write_shape": "writing",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
