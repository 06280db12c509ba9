"""Density-based topology optimisation (SIMP) of a part's envelope on a coarse grid.

It minimises weighted compliance under a volume constraint, with a density filter, a Heaviside
projection and optimality-criteria updates. It ignores stress: its layouts are the training shapes
of the encoder, and the stress evaluator scores the designs.
"""

import math
from dataclasses import dataclass

import numpy as np
import shapely
import skfem
from scipy.linalg import solveh_banded
from scipy.ndimage import distance_transform_edt, gaussian_filter, zoom
from scipy.sparse import csr_array
from scipy.spatial import KDTree
from skfem.models.elasticity import linear_elasticity

from shapeopt.arrays import ComplexArray, FloatArray, IntArray
from shapeopt.geometry.contour import trace_field
from shapeopt.geometry.curves import to_complex, to_coordinates
from shapeopt.geometry.design_rules import DesignRules
from shapeopt.geometry.frame import Frame
from shapeopt.geometry.marks import orient_with_outline
from shapeopt.geometry.raster import rasterise
from shapeopt.geometry.shape import Shape
from shapeopt.units import get_conversion_factor
from shapeopt_surrogates.stress import StressEvaluator
from shapeopt_surrogates.stress.assembly import build_elasticity_tensor
from shapeopt_surrogates.stress.boundary_conditions import compute_edge_forces
from shapeopt_surrogates.stress.conditions import list_load_cases

CELL_COUNT = 3000
MAX_GRID_SIZE = 400
ITERATION_COUNT = 50
PENALTY = 3.0
MAX_SHARPNESS = 8.0  # Of the Heaviside projection, at the last iteration.
MOVE_LIMIT = 0.2
# Stiffnesses relative to solid material:
VOID_STIFFNESS = 1e-5
SUPPORT_STIFFNESS = 100.0
GROUND_STIFFNESS = 1e-10  # Removes the rigid-body modes of a part whose loads are in equilibrium.
CORNER_OFFSETS = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])  # Along x and y, in cells.


@dataclass(frozen=True, kw_only=True)
class TopologySettings:
    """The settings of one topology optimisation.

    Attributes:
        volume_fraction: The area of the design over that of the envelope.
        filter_radius: The radius of the density filter, in cells.
        case_weights: The weight of each load case's compliance; by default all are 1.
        lateral_weight: The weight of each case with its forces rotated by 90 degrees.
        cost_variation: The standard deviation of the logarithm of a smooth random cost per unit
            area, which leads to other local optima.
        seed: The seed of that random field.
    """

    volume_fraction: float
    filter_radius: float = 2.0
    case_weights: tuple[float, ...] = ()
    lateral_weight: float = 0.0
    cost_variation: float = 0.0
    seed: int = 0


class TopologyModel:
    """The envelope, supports and loads of a part on a grid of bilinear elements."""

    def __init__(
        self, rules: DesignRules, evaluator: StressEvaluator, cell_count: int = CELL_COUNT
    ) -> None:
        """Discretise a part.

        Args:
            rules: The envelope, the solid region and the mirror lines.
            evaluator: The material, supports and loads.
            cell_count: The approximate number of cells in the envelope.
        """
        envelope = self._envelope = rules.envelope
        size = min(
            math.ceil(envelope.extent / math.sqrt(envelope.area / cell_count)), MAX_GRID_SIZE
        )
        frame = self._frame = Frame.around(
            envelope.bounds, size + 2, envelope.units, size / (size + 2)
        )
        coverage = rasterise(envelope, frame) / 255
        self._mirror_axes = ["yx".index(mirror.axis) for mirror in rules.mirrors]
        self._is_active = coverage > 0
        self._coverage = np.maximum(coverage[self._is_active], 0.05)
        self._is_solid = rasterise(rules.solid, frame)[self._is_active] > 64
        self._cells = np.argwhere(self._is_active)
        self._dofs = self._number_dofs()
        self._dof_count = int(self._dofs.max()) + 1
        self._element_matrix = _compute_element_matrix(evaluator)
        self._springs = self._assemble_supports(evaluator)
        self._forces, self._lateral_forces = self._assemble_loads(evaluator)
        # The lower triangle of the stiffness in LAPACK's band storage, as a linear map.
        rows, columns = self._dofs.repeat(8, axis=1), np.tile(self._dofs, 8)
        self._band_count = int((rows - columns).max()) + 1
        self._is_lower = rows >= columns
        self._band_indices = (columns * self._band_count + rows - columns)[self._is_lower]

    @property
    def case_count(self) -> int:
        """The number of load cases."""
        return int(self._forces.shape[1])

    def optimise_layout(self, settings: TopologySettings) -> Shape:
        """Run one topology optimisation, and return the traced outline, which is not repaired."""
        weights = np.sqrt(settings.case_weights or np.ones(self.case_count))
        forces = self._forces * weights
        if settings.lateral_weight:
            lateral = math.sqrt(settings.lateral_weight) * weights * self._lateral_forces
            forces = np.hstack([forces, lateral])
        noise = np.random.default_rng(settings.seed).normal(size=self._is_active.shape)
        noise = gaussian_filter(noise, math.sqrt(len(self._cells)) / 8)[self._is_active]
        costs = self._coverage * np.exp(settings.cost_variation * noise / noise.std())
        smoothing = self._build_filter(settings.filter_radius)
        volume = settings.volume_fraction * self._coverage.sum()
        design = np.where(self._is_solid, 1.0, settings.volume_fraction)
        for iteration in range(ITERATION_COUNT):
            sharpness = MAX_SHARPNESS ** max(2 * iteration / (ITERATION_COUNT - 1) - 1, 0.0)
            density, slope = self._project_density(smoothing @ design, sharpness)
            energies = self._compute_energies(density, forces)
            benefit = smoothing.T @ (self._coverage * density ** (PENALTY - 1) * energies * slope)
            ratio = self._symmetrise_field(benefit) / self._symmetrise_field(
                smoothing.T @ (costs * slope) + 1e-12
            )
            factors = np.sqrt(np.maximum(ratio, 0) / ratio.mean())
            low, high = -10.0, 10.0
            for _ in range(18):  # Bisection on the logarithm of the Lagrange multiplier.
                middle = (low + high) / 2
                change = np.clip(design * (factors * math.exp(middle) - 1), -MOVE_LIMIT, MOVE_LIMIT)
                updated = np.where(self._is_solid, 1.0, np.clip(design + change, 1e-3, 1))
                density = self._project_density(smoothing @ updated, sharpness)[0]
                low, high = (low, middle) if density @ self._coverage > volume else (middle, high)
            design = updated
        return self._trace_design(smoothing @ design)

    def _number_dofs(self) -> IntArray:
        """Return the (cell_count, 8) degrees of freedom, numbered across the shorter side."""
        corners = self._cells[:, None] + CORNER_OFFSETS[:, ::-1] * (-1, 1) + (1, 0)
        extents = np.ptp(self._cells, axis=0)
        major, minor = np.moveaxis(corners, 2, 0)[:: 1 if extents[0] >= extents[1] else -1]
        nodes = np.unique(major * (self._frame.size + 1) + minor, return_inverse=True)[1]
        return np.asarray((2 * nodes.reshape(-1, 4, 1) + np.arange(2)).reshape(-1, 8))

    def _sample_layer(self, layer: str) -> list[tuple[ComplexArray, ComplexArray]]:
        """Return the midpoints and outward normals of short segments of each mark on `layer`."""
        lines = [
            orient_with_outline(mark.line, self._envelope).segmentize(self._frame.pixel / 2)
            for mark in self._envelope.marks
            if mark.layer.casefold() == layer.casefold()
        ]
        vertices = [to_complex(shapely.get_coordinates(line)) for line in lines]
        return [((v[:-1] + v[1:]) / 2, -1j * np.diff(v)) for v in vertices]

    def _locate_points(self, points: ComplexArray) -> tuple[IntArray, FloatArray]:
        """Return the nearest cell of each point, and its (n, 4) shape functions there."""
        pixels = self._frame.to_pixels(to_coordinates(points))[:, ::-1]
        cells = ((pixels[:, None] - self._cells - 0.5) ** 2).sum(axis=2).argmin(axis=1)
        down, right = (pixels - self._cells[cells]).T
        local = np.column_stack([right, 1 - down])[:, None]
        return cells, np.where(CORNER_OFFSETS, local, 1 - local).prod(axis=2)

    def _assemble_supports(self, evaluator: StressEvaluator) -> FloatArray:
        """Return the (cell_count, 64) matrices of the stiff springs that model the supports."""
        springs = np.zeros((len(self._cells), 8, 8))
        for support in evaluator.supports:
            for points, normals in self._sample_layer(support.layer):
                lengths = np.abs(normals)
                directions = [np.ones(len(points)), np.full(len(points), 1j)]
                if support.kind == "sliding":
                    directions = [normals / lengths]
                elif support.kind == "pinned":
                    radial = points - np.average(points, weights=lengths)
                    directions = [np.exp(1j * np.angle(radial))]
                    if abs(normals.sum()) > lengths.sum() / 2:  # An edge, not a hole.
                        central = np.abs(radial) == np.abs(radial).min()
                        directions.append(central * normals / lengths)
                cells, values = self._locate_points(points)
                for direction in directions:
                    vectors = values[:, :, None] * to_coordinates(direction + 0j)[:, None]
                    vectors = vectors.reshape(-1, 8) * np.sqrt(lengths / self._frame.pixel)[:, None]
                    np.add.at(springs, cells, vectors[:, :, None] * vectors[:, None])
        return SUPPORT_STIFFNESS * springs.reshape(-1, 64)

    def _assemble_loads(self, evaluator: StressEvaluator) -> tuple[FloatArray, FloatArray]:
        """Return the (dof_count, case_count) forces, and the point forces rotated by 90 degrees."""
        names = list_load_cases(evaluator.loads)
        forces = np.zeros((2, len(names), self._dof_count))
        area_factor = evaluator.thickness * get_conversion_factor(self._envelope.units, "mm")
        is_clamped = any(support.kind == "clamped" for support in evaluator.supports)
        for load in evaluator.loads:
            points, normals = map(np.concatenate, zip(*self._sample_layer(load.layer), strict=True))
            cells, values = self._locate_points(points)
            point_forces = compute_edge_forces(load, normals, area_factor)
            for index in range(2 if is_clamped and (load.force or load.bearing) else 1):
                nodal = values[:, :, None] * to_coordinates(point_forces * 1j**index)[:, None]
                cases = [names.index(load.case)] if load.case else slice(None)
                forces[index, cases] += np.bincount(
                    self._dofs[cells].ravel(), nodal.ravel(), self._dof_count
                )
        return forces[0].T, forces[1].T

    def _build_filter(self, radius: float) -> csr_array:
        """Return the (cell_count, cell_count) cone filter of `radius` cells."""
        tree = KDTree(self._cells)
        pairs = tree.sparse_distance_matrix(tree, radius, output_type="ndarray")
        weights = radius - pairs["v"]
        weights /= np.bincount(pairs["i"], weights)[pairs["i"]]
        return csr_array((weights, (pairs["i"], pairs["j"])))

    def _project_density(
        self, filtered: FloatArray, sharpness: float
    ) -> tuple[FloatArray, FloatArray]:
        """Return the projected density and its derivative."""
        step, scale = np.tanh(sharpness * (filtered - 0.5)), 2 * math.tanh(sharpness / 2)
        density = np.where(self._is_solid, 1.0, 0.5 + step / scale)
        return density, ~self._is_solid * sharpness * (1 - step**2) / scale

    def _compute_energies(self, density: FloatArray, forces: FloatArray) -> FloatArray:
        """Return the strain energy that each cell would have if solid, summed over the cases."""
        moduli = VOID_STIFFNESS + self._coverage * density**PENALTY
        entries = (moduli[:, None] * self._element_matrix.ravel() + self._springs)[self._is_lower]
        bands = np.bincount(self._band_indices, entries, self._dof_count * self._band_count)
        bands = bands.reshape(self._dof_count, -1).T
        bands[0] += GROUND_STIFFNESS
        solution = solveh_banded(bands, forces, overwrite_ab=True, lower=True, check_finite=False)
        local = solution.T[:, self._dofs]
        return np.asarray(((local @ self._element_matrix) * local).sum(axis=(0, 2)))

    def _symmetrise_field(self, values: FloatArray) -> FloatArray:
        if not self._mirror_axes:
            return values
        grid = np.zeros(self._is_active.shape)
        grid[self._is_active] = values
        for axis in self._mirror_axes:
            grid = grid + np.flip(grid, axis)
        return grid[self._is_active]

    def _trace_design(self, filtered: FloatArray) -> Shape:
        grid = np.zeros(self._is_active.shape)
        grid[self._is_active] = filtered
        # Continuing the field beyond the envelope keeps material in contact with its outline.
        nearest = distance_transform_edt(
            ~self._is_active, return_distances=False, return_indices=True
        )
        field = zoom(grid[tuple(nearest)], 2, mode="nearest", grid_mode=True)
        traced = trace_field(field, self._frame.resized(len(field)), 0.5)
        return self._envelope.replace_polygons(traced.polygons & self._envelope.polygons)


def _compute_element_matrix(evaluator: StressEvaluator) -> FloatArray:
    """Return the (8, 8) stiffness of a square element of unit Young's modulus."""
    tensor = build_elasticity_tensor(evaluator.material, evaluator.plane == "strain")
    lame, shear = tensor[0, 0, 1, 1], tensor[0, 1, 0, 1]
    mesh = skfem.MeshQuad(CORNER_OFFSETS.T.astype(float), np.arange(4)[:, None])
    basis = skfem.Basis(mesh, skfem.ElementVector(skfem.ElementQuad1()))
    matrix = linear_elasticity(lame, shear).assemble(basis).toarray()
    return np.asarray(matrix / evaluator.material.youngs_modulus)
