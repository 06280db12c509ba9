"""The default problem: the Savonius rotor with the highest power coefficient.

Importing this package loads no numpy, because `shapeopt evolve --help` imports its `config`.
"""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shapeopt.geometry.repair import Repair

__all__ = ["SHIPPED_MODEL", "rotor_repair"]

SHIPPED_MODEL = Path(__file__).with_name("rotor.safetensors")
DEFAULT_DIAMETER = 1.0
DEFAULT_SYMMETRY = 2

# Fractions of the swept diameter.
MIN_GAP = 0.015
MIN_ISLAND_SIZE = 0.03
FAIRING = 0.064


def rotor_repair(diameter: float = DEFAULT_DIAMETER, symmetry: int = DEFAULT_SYMMETRY) -> Repair:
    """Build the default repair of a rotor.

    Args:
        diameter: Swept diameter in metres.
        symmetry: Order of the rotational symmetry about the origin.

    Returns:
        A Repair with walls and gaps of at least 0.015 diameters.
    """
    from shapeopt.geometry.repair import Repair
    from shapeopt_generators.blades import WALL

    return Repair(
        symmetry=symmetry,
        diameter=diameter,
        min_wall=diameter * WALL,
        min_gap=diameter * MIN_GAP,
        min_island_size=diameter * MIN_ISLAND_SIZE,
        fairing=diameter * FAIRING,
        units="m",
    )
