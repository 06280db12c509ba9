"""The finite-element solution of one part under all its load cases."""

import math
from functools import cached_property

import numpy as np
import shapely

from shapeopt.arrays import FloatArray
from shapeopt.errors import InputError
from shapeopt.geometry.outline import compute_outline_distances
from shapeopt.geometry.shape import Mark, Shape
from shapeopt.units import get_conversion_factor
from shapeopt_surrogates.stress.assembly import (
    Discretisation,
    build_elasticity_tensor,
    compute_von_mises,
)
from shapeopt_surrogates.stress.boundary import build_smooth_rings
from shapeopt_surrogates.stress.boundary_conditions import assemble_load, build_support_basis
from shapeopt_surrogates.stress.conditions import list_load_cases
from shapeopt_surrogates.stress.evaluator import StressEvaluator
from shapeopt_surrogates.stress.linear_system import LinearSystem
from shapeopt_surrogates.stress.meshing import MARK_TOLERANCE, ModelError, build_mesh
from shapeopt_surrogates.stress.peak_stress import build_stress_sampling, find_singular_points

DEFAULT_CRITICAL_DISTANCE = 1e-3  # Fraction of the shape's extent.
MAX_IMBALANCE = 1e-3  # Resultant on a free rigid-body mode over the sum of force magnitudes.


class StressSolution:
    """Displacements and stresses of a part. Lengths are in the shape's units.

    Attributes:
        shape: The part.
        evaluator: The material, supports and loads.
        case_names: The names of the load cases.
        part: The mesh.
        forces: (case_count, node_count, 2) nodal forces in N.
        displacements: (case_count, node_count, 2) displacements.
        stresses: (case_count, node_count, 2, 2) stress tensors in MPa, averaged at the nodes.
        sampling: (sample_count, node_count) interpolation to the points where stress is read.
    """

    def __init__(self, shape: Shape, evaluator: StressEvaluator, scale: float) -> None:
        """Mesh and solve a part.

        Args:
            shape: The part, with a mark for each support and load.
            evaluator: The material, supports and loads.
            scale: The factor on every element size; 1 is the `draft` mesh.

        Raises:
            ModelError: If the part is empty, has no length unit, a loose piece or a missing
                layer, is not supported against its loads, or cannot be meshed.
        """
        shape = _match_layer_names(shape, evaluator.layers)
        self.shape, self.evaluator = shape, evaluator
        self.case_names = list_load_cases(evaluator.loads)
        _validate_part(shape, evaluator.layers)
        self._millimetres = get_conversion_factor(shape.units, "mm")
        distance = DEFAULT_CRITICAL_DISTANCE * shape.extent
        if evaluator.critical_distance:
            distance = evaluator.critical_distance / self._millimetres
        rings = build_smooth_rings(shape)
        singular = find_singular_points(shape, rings, evaluator.layers, distance)
        self.part = build_mesh(shape, rings, singular, scale)
        self.discretisation = Discretisation(self.part)
        self.sampling = build_stress_sampling(self.part)

        is_plane_strain = evaluator.plane == "strain"
        self.elasticity = build_elasticity_tensor(evaluator.material, is_plane_strain)
        self.out_of_plane_ratio = evaluator.material.poisson_ratio if is_plane_strain else 0.0
        self.area_factor = evaluator.thickness * self._millimetres
        self.system = LinearSystem(
            self.part.nodes,
            self.discretisation.assemble_stiffness(self.area_factor * self.elasticity),
            self.discretisation.assemble_mass(),
            build_support_basis(self.part, evaluator.supports),
        )
        forces = np.zeros((len(self.case_names), self.part.nodes.size))
        for load in evaluator.loads:
            cases = [self.case_names.index(load.case)] if load.case else slice(None)
            forces[cases] += assemble_load(self.part, load, self.area_factor)
        self._check_equilibrium(forces)
        self.forces = forces.reshape(len(forces), -1, 2)
        self.displacements = self.system.solve_displacements(forces.T).T.reshape(self.forces.shape)
        self.stresses = np.array([self._recover_stress(field) for field in self.displacements])

    @property
    def nodal_von_mises(self) -> FloatArray:
        """The (case_count, node_count) von Mises stress at every node, in MPa."""
        return compute_von_mises(self.stresses, self.out_of_plane_ratio)

    @cached_property
    def sampled_stresses(self) -> FloatArray:
        """The (case_count, sample_count, 2, 2) stress tensors where the peak is read, in MPa."""
        sampled = [self.sampling @ stress.reshape(-1, 4) for stress in self.stresses]
        return np.reshape(sampled, (len(sampled), -1, 2, 2))

    @cached_property
    def sampled_von_mises(self) -> FloatArray:
        """The (case_count, sample_count) von Mises stress where the peak is read, in MPa."""
        return compute_von_mises(self.sampled_stresses, self.out_of_plane_ratio)

    @property
    def peak_points(self) -> FloatArray:
        """The (case_count, 2) location of each case's peak stress."""
        return np.asarray((self.sampling @ self.part.nodes)[self.sampled_von_mises.argmax(axis=1)])

    @cached_property
    def first_mode(self) -> tuple[float, FloatArray]:
        """The lowest eigenvalue for unit areal density, and its (node_count, 2) mode."""
        eigenvalue, mode = self.system.solve_first_mode()
        return eigenvalue, mode.reshape(-1, 2)

    def compute_metrics(self) -> dict[str, float]:
        """Return the metrics that `StressEvaluator` documents."""
        by_case = {
            "stress_max": self.sampled_von_mises.max(axis=1),
            "displacement": np.linalg.norm(self.displacements, axis=2).max(axis=1),
            "compliance": (self.forces * self.displacements).sum(axis=(1, 2)),
        }
        metrics = {name: float(values.max()) for name, values in by_case.items()}
        material = self.evaluator.material
        if material.yield_strength:
            metrics["safety_factor"] = material.yield_strength / metrics["stress_max"]
        if material.density:
            areal_density = 1e-9 * material.density * self.area_factor * self._millimetres
            metrics["mass"] = areal_density * self.shape.area
            stiffness = self.first_mode[0] * 1e3 / self._millimetres  # In N/m per square unit.
            metrics["frequency"] = math.sqrt(stiffness / areal_density) / (2 * math.pi)
        if len(self.case_names) > 1:
            for name, values in by_case.items():
                for case, value in zip(self.case_names, values.tolist(), strict=True):
                    metrics[f"{name}_{case}"] = value
        return metrics

    def _recover_stress(self, displacement: FloatArray) -> FloatArray:
        gradients = self.discretisation.compute_gradient(displacement, at_nodes=True)
        averaged = self.discretisation.averaging @ gradients.reshape(-1, 4)
        return np.asarray(averaged @ self.elasticity.reshape(4, 4)).reshape(-1, 2, 2)

    def _check_equilibrium(self, forces: FloatArray) -> None:
        modes = self.system.rigid_modes
        imbalances = np.abs(forces @ (modes / np.abs(modes).max(axis=0))).max(axis=1, initial=0.0)
        for name, imbalance, case in zip(self.case_names, imbalances, forces, strict=True):
            loads = f"the loads of case {name!r}" if len(forces) > 1 else "its loads"
            if not case.any():
                raise ModelError(f"the part is unloaded: {loads} cancel")
            if imbalance > MAX_IMBALANCE * np.abs(case).sum():
                supports = ", ".join(f"{s.kind} on {s.layer!r}" for s in self.evaluator.supports)
                raise ModelError(
                    f"the part is unsupported: {loads} move it as a rigid body "
                    f"(supports: {supports or 'none'})"
                )


def _match_layer_names(shape: Shape, layers: tuple[str, ...]) -> Shape:
    """Spell each mark's layer as `layers` do, since CAD layer names ignore letter case."""
    marks = [
        Mark(name, mark.line)
        for mark in shape.marks
        for name in [x for x in layers if x.casefold() == mark.layer.casefold()] or [mark.layer]
    ]
    return Shape(shape.polygons, shape.units, tuple(marks))


def _validate_part(shape: Shape, layers: tuple[str, ...]) -> None:
    if shape.is_empty:
        raise ModelError("the part is empty")
    try:
        get_conversion_factor(shape.units, "mm")
    except InputError:
        raise ModelError(f"the part's length unit is {shape.units}: give its units") from None
    if shape.regions > 1:
        x, y = min(shape.polygons.geoms, key=lambda piece: piece.area).point_on_surface().coords[0]
        raise ModelError(
            f"the part has a loose piece at ({x:.4g}, {y:.4g}): it must be one piece, "
            f"not {shape.regions}"
        )
    for layer in layers:
        lines = [mark.line for mark in shape.marks if mark.layer == layer]
        if not lines:
            marked = ", ".join(dict.fromkeys(mark.layer for mark in shape.marks)) or "none"
            raise ModelError(f"the layer {layer!r} is missing from the part's marks ({marked})")
        points = shapely.get_coordinates(shapely.segmentize(lines, shape.extent / 50))
        distances = compute_outline_distances(points, shape)
        if distances.max() > MARK_TOLERANCE * shape.extent:
            x, y = points[distances.argmax()]
            raise ModelError(f"the layer {layer!r} leaves the outline at ({x:.4g}, {y:.4g})")
