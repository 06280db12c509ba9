"""A Python function as the evaluator: maximise the cooling per unit mass.

shapeopt evolve --family extrusion --evaluator cooling.py:score --maximize watts_per_kg
"""

from shapeopt import Shape


def score(shape: Shape, transfer: float = 10.0, density: float = 2700.0) -> dict[str, float]:
    """Return the heat flow in W/K and the mass in kg, per metre of length.

    Args:
        shape: The cross-section.
        transfer: Heat transfer coefficient in W/(m^2 K). A study's [evaluator] table may set it.
        density: Density of the material in kg/m^3.
    """
    section = shape.in_units("m")
    wetted_perimeter = sum(region.exterior.length for region in section.polygons.geoms)
    watts, mass = transfer * wetted_perimeter, density * section.area
    return {"watts": watts, "mass": mass, "watts_per_kg": watts / mass}
