"""The shapes on which a part's encoder is trained, and the settings of that training."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from scipy.stats import qmc

from shapeopt.dataset.build import write_dataset
from shapeopt.dataset.variations import Variations
from shapeopt.geometry.design_rules import DesignRules
from shapeopt.geometry.frame import Frame
from shapeopt.geometry.raster import rasterise
from shapeopt.geometry.shape import Shape
from shapeopt.problems.structure.topology import TopologyModel, TopologySettings
from shapeopt.protocols import ProgressCallback
from shapeopt.search.objectives import Constraint
from shapeopt_surrogates.stress import StressEvaluator
from shapeopt_surrogates.stress.meshing import ModelError

IMAGE_SIZE = 256
IMAGES_PER_LAYOUT = 6
MAX_OFFSET = 0.06  # Largest offset of a layout's outline, over its mean wall thickness.
VARIATION_COUNT = 144
VARIATION_AMPLITUDE = 0.1
BISECTION_COUNT = 4
VOLUME_LIMITS = (0.08, 0.95)  # Fractions of the envelope.
BULK_QUANTILE = 0.97  # Of the stress over the area.
VOLUME_SPREAD = (0.85, 1.7)  # Relative to the volume at which a layout is just feasible.
FILTER_RADII = (1.8, 4.5)  # In cells.
MAX_LATERAL_WEIGHT = 0.2
MAX_COST_VARIATION = 0.4
CASE_WEIGHT_RANGE = 4.0  # Each load case's weight is varied by up to this factor.


@dataclass(frozen=True, kw_only=True)
class TrainingShapes:
    """Generates a part's training shapes.

    Attributes:
        rules: The part's design rules.
        evaluator: Its material, supports and loads.
        baseline: The drawing.
        run_count: The number of topology optimisations; 0 for variations of the baseline.
        seed: The random seed.
        volume_range: The range of volume fractions. If None, it follows from `constraints`.
        constraints: The study's constraints on metrics.
    """

    rules: DesignRules
    evaluator: StressEvaluator
    baseline: Shape
    run_count: int
    seed: int
    volume_range: tuple[float, float] | None
    constraints: Sequence[Constraint]

    def write_images(self, path: Path, report_progress: ProgressCallback) -> None:
        """Generate the shapes, and write them to the dataset at `path`."""
        if self.run_count:
            shapes = add_offset_copies(self.generate_layouts(report_progress))
        else:
            variations = Variations.of(self.baseline)
            random, extent = np.random.default_rng(self.seed), self.rules.envelope.extent
            limit = shapely.box(*self.rules.envelope.bounds).buffer(extent)
            shapes = [
                self.rules.enforce_rules(variations.draw(VARIATION_AMPLITUDE, random, limit))
                for _ in range(VARIATION_COUNT)
            ]
        write_part_dataset(path, shapes, self.rules.envelope)

    def generate_layouts(self, report_progress: ProgressCallback) -> list[Shape]:
        """Return the repaired results of topology optimisations with varied settings."""
        model = TopologyModel(self.rules, self.evaluator)
        report_progress(0.0, "topology optimisation: finding the volume fraction")
        low, high = np.clip(self.volume_range or self._find_volume_range(model), *VOLUME_LIMITS)
        samples = qmc.LatinHypercube(4 + model.case_count, rng=self.seed).random(self.run_count)
        layouts = []
        for index, (volume, radius, lateral, cost, *weights) in enumerate(samples):
            report_progress(index / self.run_count, f"topology optimisation {index + 1}")
            settings = TopologySettings(
                volume_fraction=low + volume * (high - low),
                filter_radius=float(np.interp(radius, (0, 1), FILTER_RADII)),
                case_weights=tuple(CASE_WEIGHT_RANGE ** (2 * weight - 1) for weight in weights),
                lateral_weight=MAX_LATERAL_WEIGHT * max(2 * lateral - 1, 0) ** 2,
                cost_variation=MAX_COST_VARIATION * cost,
                seed=self.seed * self.run_count + index,
            )
            layouts.append(self.rules.enforce_rules(model.optimise_layout(settings)))
        return layouts

    def _find_volume_range(self, model: TopologyModel) -> tuple[float, float]:
        """Bisect for the volume fraction at which a plain layout is just feasible."""
        low, high = VOLUME_LIMITS
        for _ in range(BISECTION_COUNT):
            middle = math.sqrt(low * high)
            layout = model.optimise_layout(TopologySettings(volume_fraction=middle))
            is_feasible = self._is_nearly_feasible(self.rules.enforce_rules(layout))
            low, high = (low, middle) if is_feasible else (middle, high)
        volume = math.sqrt(low * high)
        return VOLUME_SPREAD[0] * volume, VOLUME_SPREAD[1] * volume

    def _is_nearly_feasible(self, shape: Shape) -> bool:
        """Check the constraints without local stress peaks, which more volume would not lower."""
        try:
            solution = self.evaluator.solve_shape(shape, "draft")
        except ModelError:
            return False
        metrics, weights = solution.compute_metrics(), solution.discretisation.weights.sum(axis=1)
        stresses = solution.nodal_von_mises.max(axis=0)[solution.part.elements].mean(axis=1)
        bulk_stress = np.quantile(stresses, BULK_QUANTILE, weights=weights, method="inverted_cdf")
        ratio = float(bulk_stress) / metrics["stress_max"]
        factors = {name: ratio for name in metrics if name.startswith("stress_max")}
        factors["safety_factor"] = 1 / ratio
        return not any(
            constraint.compute_violation(metrics[name] * factors.get(name, 1.0))
            for constraint in self.constraints
            if (name := constraint.metric) in metrics
        )


def add_offset_copies(layouts: Sequence[Shape]) -> list[Shape]:
    """Return thinner and thicker copies of each layout, so that an encoder learns wall sizes."""
    return [
        layout.replace_polygons(
            layout.polygons.buffer(offset * 2 * layout.area / layout.polygons.length, quad_segs=4)
        )
        for layout in layouts
        for offset in np.linspace(-MAX_OFFSET, MAX_OFFSET, IMAGES_PER_LAYOUT)
    ]


def write_part_dataset(path: Path, shapes: Sequence[Shape], envelope: Shape) -> None:
    """Write `shapes` to a dataset whose images show the whole `envelope` in place."""
    frame = Frame.around(envelope.bounds, IMAGE_SIZE, envelope.units)
    write_dataset(
        path, frame, shapes, lambda shape: rasterise(shape, frame), attributes={"datum": "origin"}
    )
