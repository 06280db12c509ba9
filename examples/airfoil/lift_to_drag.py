"""Score an airfoil with NeuralFoil: pip install 'shapeopt[airfoil]'."""

import neuralfoil
import numpy as np
import shapely

from shapeopt import Shape


def score(shape: Shape, alpha: float = 4.0, reynolds: float = 5e5) -> dict[str, float]:
    """Score the shape at unit chord, with the free stream at `alpha` degrees to the x axis."""
    x0, y0, x1, y1 = shape.bounds
    x = 0.0005 + 0.999 * (1 - np.cos(np.linspace(0, np.pi, 60))) / 2
    stations = shapely.linestrings([[(s, y0), (s, y1)] for s in x0 + x * (x1 - x0)])
    _, lower, _, upper = shapely.bounds(stations & shape.polygons).T / (x1 - x0)
    outline = np.column_stack([np.r_[x[::-1], x], np.r_[upper[::-1], lower]])
    aero = neuralfoil.get_aero_from_coordinates(outline, alpha, reynolds)
    cl, cd, cm, confidence = (aero[key].item() for key in ("CL", "CD", "CM", "analysis_confidence"))
    return {
        "l_over_d": cl / cd,
        "cm": cm,
        "thickness": max(upper - lower),
        "confidence": confidence,
    }
