"""Recognition of Darrieus rotors, whose power the solver underpredicts."""

from dataclasses import dataclass

import numpy as np
import shapely

from shapeopt.geometry.shape import Shape

MIN_BLADE_RADIUS = 0.6
"""In swept radii. A Darrieus blade lies entirely outside it."""
MIN_CHORD_OVER_THICKNESS = 3.0
MAX_PITCH_DEGREES = 25.0
DARRIEUS_MESSAGE = (
    "this is a Darrieus rotor (slender blades tangential to its circle), and the evaluator flow "
    "solves only drag-driven rotors such as the Savonius"
)


@dataclass(frozen=True)
class DarrieusBlades:
    """The blades of a lift-driven rotor.

    Attributes:
        chord: Mean chord in swept diameters.
        centroid_offset: Mean distance in chords by which a blade's centroid lies counter-clockwise
            of its mid-chord. An aerofoil whose leading edge faces that way has about 0.08.
    """

    chord: float
    centroid_offset: float


def find_darrieus_blades(rotor: Shape) -> DarrieusBlades | None:
    """Return the blades of a rotor whose outer pieces are all slender and nearly tangential.

    Args:
        rotor: A non-empty shape with its axis at the origin. It may include a shaft.

    Returns:
        None for any other rotor.
    """
    swept_radius, chords, offsets = rotor.swept_radius, [], []
    for piece in shapely.get_parts(rotor.polygons):
        if np.hypot(*shapely.get_coordinates(piece).T).max() < MIN_BLADE_RADIUS * swept_radius:
            continue
        if piece.distance(shapely.Point(0, 0)) < MIN_BLADE_RADIUS * swept_radius:
            return None
        corners = shapely.get_coordinates(shapely.oriented_envelope(piece)) @ np.array([1, 1j])
        centre = corners[:4].mean()
        tangent = 1j * centre / abs(centre)
        thickness, chord = sorted(np.diff(corners[:3]), key=abs)
        pitch_degrees = np.degrees(np.arcsin(abs((chord / tangent).imag) / abs(chord)))
        if pitch_degrees > MAX_PITCH_DEGREES or abs(chord) < MIN_CHORD_OVER_THICKNESS * abs(
            thickness
        ):
            return None
        # The envelope of an aerofoil is tilted, so only the offset along the envelope is used.
        forward = chord * np.sign((chord / tangent).real)
        chords.append(abs(chord) / (2 * swept_radius))
        offsets.append(((complex(*piece.centroid.coords[0]) - centre) / forward).real)
    return DarrieusBlades(float(np.mean(chords)), float(np.mean(offsets)))
