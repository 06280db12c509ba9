"""Recognises drawings that the rotor solvers would score wrongly, so that they are refused."""

import numpy as np
import shapely

from shapeopt.errors import InputError
from shapeopt.geometry.shape import Shape
from shapeopt.geometry.symmetry import find_symmetry_centre
from shapeopt_surrogates.flow.darrieus import DARRIEUS_MESSAGE, find_darrieus_blades

CONGRUENCE_TOLERANCE = 0.02
MAX_ROTOR_CONVEXITY = 0.7
"""Area over that of the convex hull. A plate or shaft has more, although it is symmetric."""
MIN_BODY_OFFSET = 0.25
"""Distance of the outer pieces' centroid from the axis, over the rotor's swept radius."""
MIN_GUIDE_VANE_COUNT = 4
"""Fewer congruent pieces around a rotor may be its own outer blades."""
MAX_PIECE_COUNT = 64


def check_is_drag_rotor(rotor: Shape) -> None:
    """Refuse a rotor whose outer pieces are all slender blades tangential to its circle.

    Args:
        rotor: A shape with its axis at the origin.

    Raises:
        InputError: If it is a Darrieus rotor.
    """
    if find_darrieus_blades(rotor):
        raise InputError(DARRIEUS_MESSAGE)


def check_no_stationary_body(drawing: Shape) -> None:
    """Refuse a symmetric rotor that has a deflector or guide vanes outside its swept circle.

    Args:
        drawing: A shape in any position.

    Raises:
        InputError: If the outer pieces lie to one side, or form a ring of congruent vanes.
    """
    pieces = shapely.get_parts(drawing.polygons)
    if not 1 < len(pieces) <= MAX_PIECE_COUNT:
        return
    sizes = np.column_stack([shapely.area(pieces), shapely.length(pieces)])
    congruent_groups = {
        tuple(np.flatnonzero(np.isclose(sizes, size, CONGRUENCE_TOLERANCE, 0).all(axis=1)))
        for size in sizes
    }
    for group in sorted(congruent_groups):
        axis = shapely.multipolygons(pieces[list(group)]).centroid
        radii = np.array([Shape.of(p).translated(-axis.x, -axis.y).swept_radius for p in pieces])
        for radius in np.unique(radii[radii >= radii[list(group)].max()])[:-1]:
            rotor = Shape.of(shapely.multipolygons(pieces[radii <= radius]))
            body = shapely.multipolygons(pieces[radii > radius])
            is_apart = body.distance(axis) > radius
            is_one_sided = body.centroid.distance(axis) > MIN_BODY_OFFSET * radius
            outer_sizes = sizes[radii > radius]
            is_vane_ring = len(outer_sizes) >= MIN_GUIDE_VANE_COUNT and np.allclose(
                outer_sizes, outer_sizes[0], CONGRUENCE_TOLERANCE, 0
            )
            if is_apart and (is_one_sided or is_vane_ring) and _is_symmetric_rotor(rotor):
                centre = body.geoms[0].centroid if is_vane_ring else body.centroid
                raise InputError(
                    f"the drawing holds a deflector, guide vane or other stationary body near "
                    f"({centre.x:.4g}, {centre.y:.4g}), outside the rotor's swept "
                    "circle, and it would rotate with the rotor: read only the rotor's `layers`"
                )


def _is_symmetric_rotor(shape: Shape) -> bool:
    if shape.area > MAX_ROTOR_CONVEXITY * shape.polygons.convex_hull.area:
        return False
    return any(find_symmetry_centre(shape, order) is not None for order in (2, 3, 5, 7))
