"""STEP files read without Open CASCADE, which writes them: by steputils, and scipy for splines."""

from collections import Counter

import numpy as np
import pytest
import shapely
from pytest import approx
from scipy.interpolate import BSpline, NdBSpline
from steputils import p21

from shapeopt.cad import write_shape
from shapeopt.cad.fitting.recognition import compute_default_tolerance

FRACTIONS = np.linspace(0, 1, 101)
TRUE = ".T."


class Step:
    """The boundary representation of ISO 10303-42, as far as shapeopt's solids use it."""

    def __init__(self, path):
        self.entities = {}
        for reference, instance in p21.readfile(str(path)).data[0].instances.items():
            parts = getattr(instance, "entities", None) or [instance.entity]
            self.entities[reference] = {part.name: part.params for part in parts}

    def list_entities(self, kind):
        return [entity[kind] for entity in self.entities.values() if kind in entity]

    def __getitem__(self, reference):
        (parameters,) = self.entities[reference].values()
        return parameters[1:]

    def get_point(self, reference):
        return np.array(self[reference][0])

    def get_spline(self, reference, kind):
        """Degrees and poles; multiplicities and knots; weights. A rational one is in parts."""
        entity, axes = self.entities[reference], 1 + (kind == "SURFACE")
        knots = entity[f"B_SPLINE_{kind}_WITH_KNOTS"][-2 * axes - 1 : -1]
        head = entity.get(f"B_SPLINE_{kind}") or self[reference]
        poles = np.vectorize(self.get_point, signature="()->(3)", otypes=[float])(
            np.array(head[axes], object)
        )
        weights = np.array(entity.get(f"RATIONAL_B_SPLINE_{kind}", [np.ones(poles.shape[:-1])])[0])
        lifted = np.concatenate([poles * weights[..., None], weights[..., None]], -1)
        return [np.repeat(knots[axes + i], knots[i]) for i in range(axes)], lifted, head[:axes]

    def sample_edge(self, reference):
        *vertices, curve, same_sense = self[reference]
        start, end = (self.get_point(self[vertex][0]) for vertex in vertices)
        if {"SURFACE_CURVE", "SEAM_CURVE"} & self.entities[curve].keys():
            curve = self[curve][0]
        if "LINE" in self.entities[curve]:
            return np.array([start, end])
        if "CIRCLE" in self.entities[curve]:
            centre, axis, _ = map(self.get_point, self[self[curve][0]])
            x = start - centre
            y = np.cross(axis, x) * (1 if same_sense == TRUE else -1)
            assert np.linalg.norm(x) == approx(self[curve][1])
            sweep = np.arctan2((end - centre) @ y, (end - centre) @ x) % (2 * np.pi)
            angles = FRACTIONS[:, None] * (2 * np.pi if vertices[0] == vertices[1] else sweep)
            return centre + x * np.cos(angles) + y * np.sin(angles)
        (knots,), poles, (degree,) = self.get_spline(curve, "CURVE")
        lifted = BSpline(knots, poles, degree)(knots[0] + FRACTIONS * np.ptp(knots))
        points = (lifted[:, :3] / lifted[:, 3:])[:: 1 if same_sense == TRUE else -1]
        assert points[[0, -1]] == approx(np.array([start, end]), abs=1e-4)
        return points

    def iterate_loops(self, face):
        """Each as (edge, direction) pairs, with the face on the left as seen from outside."""
        for bound in face[1]:
            loop, forwards = self[bound]
            uses = [self[use][2:] for use in self[loop][0]]
            step = 1 if forwards == TRUE else -1
            yield [(edge, step * (1 if along == TRUE else -1)) for edge, along in uses[::step]]

    def iterate_horizontal_rings(self):
        """(z, ring) of each loop of the level faces. The shell of a void is used inside out."""
        voids = [use[2] for use in self.list_entities("ORIENTED_CLOSED_SHELL") if use[3] != TRUE]
        inverted = [self.entities[face]["ADVANCED_FACE"] for v in voids for face in self[v][0]]
        for face in self.list_entities("ADVANCED_FACE"):
            for loop in self.iterate_loops(face):
                points = np.vstack(
                    [self.sample_edge(edge)[::direction] for edge, direction in loop]
                )
                if np.ptp(points[:, 2]) < 1e-6:
                    step = -1 if face in inverted else 1
                    yield points[0, 2], shapely.LinearRing(points[::step, :2])

    def iterate_side_points(self):
        for reference, entity in self.entities.items():
            if "B_SPLINE_SURFACE_WITH_KNOTS" in entity:
                knots, poles, degrees = self.get_spline(reference, "SURFACE")
                grid = np.meshgrid(*(k[0] + FRACTIONS[::10] * np.ptp(k) for k in knots))
                lifted = NdBSpline(tuple(knots), poles, tuple(degrees))(np.stack(grid, -1))
                yield from (lifted[..., :3] / lifted[..., 3:]).reshape(-1, 3)


def measure_distance(points, shape):
    return shapely.distance(shapely.points(points), shape.polygons.boundary).max()


@pytest.mark.parametrize(("twist", "plate"), [(0, 0), (70, 0), (0, 2), (-45, 2)])
def test_solid_is_closed_outward_facing_and_true_to_size(tmp_path, bracket, twist, plate):
    plates = {"end_plates": f"{plate}mm", "plate_diameter": "220mm"} if plate else {}
    write_shape(bracket.in_units("in"), tmp_path / "a.step", height="5cm", twist=twist, **plates)
    step = Step(tmp_path / "a.step")
    lengths = [e["SI_UNIT"] for e in step.entities.values() if "LENGTH_UNIT" in e]
    assert set(lengths) == {(".MILLI.", ".METRE.")}
    assert len(step.list_entities("BREP_WITH_VOIDS" if plate else "MANIFOLD_SOLID_BREP")) == 1
    assert len(step.list_entities("CLOSED_SHELL")) == 1 + bool(plate) * bracket.holes

    faces = step.list_entities("ADVANCED_FACE")
    uses = Counter(use for face in faces for loop in step.iterate_loops(face) for use in loop)
    assert all(count == uses[edge, -direction] == 1 for (edge, direction), count in uses.items())

    # By the divergence theorem: the section has one area at every height, so the sides add nothing.
    rings = list(step.iterate_horizontal_rings())
    volume = sum(z * shapely.Polygon(r).area * (1 if r.is_ccw else -1) for z, r in rings)
    assert volume == approx(50 * bracket.area + 2 * plate * np.pi * 110**2, rel=1e-3)

    for height in (0, 50):
        inner = [r for z, r in rings if z == approx(height, abs=1e-6) and r.bounds[2] < 109]
        turned = bracket.rotated(twist * height / 50)
        assert len(inner) == bracket.regions + bracket.holes
        assert measure_distance(
            shapely.get_coordinates(inner), turned
        ) < 1.05 * compute_default_tolerance(bracket)


def test_twisted_sides_follow_the_section_at_every_height(tmp_path, bracket):
    write_shape(bracket, tmp_path / "a.step", height=150, twist=200)
    x, y, z = np.transpose(list(Step(tmp_path / "a.step").iterate_side_points()))
    restored = (x + 1j * y) * np.exp(-1j * np.radians(200) * z / 150)
    assert (z.min(), z.max()) == approx((0, 150), abs=1e-6)
    assert measure_distance(
        np.column_stack([restored.real, restored.imag]), bracket
    ) < 1.2 * compute_default_tolerance(bracket)
