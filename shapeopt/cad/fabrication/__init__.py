"""Fabrication files of a rotor. `export.write_fabrication_files` is the entry point.

Importing the package, or its `config`, does not import numpy.
"""

from shapeopt.cad.fabrication.config import FabricationConfig

__all__ = ["FabricationConfig"]
