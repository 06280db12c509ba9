"""The structure's problem definition. The work is done in the modules that its methods import."""

import dataclasses
import functools
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shapeopt.cad.config import ReadConfig
from shapeopt.errors import InputError, make_unknown_name_error
from shapeopt.problems.base import CUSTOM_PROBLEM, FileWriter, ProblemDefinition
from shapeopt.problems.records import (
    BuildContext,
    DatasetRecipe,
    DesignSpace,
    GeometrySetup,
    TextTable,
)
from shapeopt.problems.structure.config import StructureStudy
from shapeopt.study.config import BudgetTable
from shapeopt.units import METRES_PER_UNIT, get_conversion_factor, parse_length
from shapeopt_surrogates.stress import StressEvaluator
from shapeopt_surrogates.stress.evaluator import StressOptions

if TYPE_CHECKING:
    from shapeopt.geometry.design_rules import DesignRules
    from shapeopt.geometry.shape import Shape
    from shapeopt.outputs import OutputDirectory
    from shapeopt.problems.scores import ShapeEvaluation
    from shapeopt.protocols import Evaluator
    from shapeopt.report.sections import ReportSection
    from shapeopt.search.objectives import Objective, ObjectiveSpec
    from shapeopt.study.journal import Journal
    from shapeopt.study.outcome import Outcome
    from shapeopt.study.plan import Plan

DEFAULT_SOLVES = 400
EXPORT_TOLERANCE = 1e-5  # Fraction of the extent. The default fit raises the peak stress by 2%.
DEFAULT_RUN_COUNT = 24
MAX_TOPOLOGY_FILL = 0.85  # A held area above this fraction of the envelope leaves no other layout.
UNCONSTRAINED_VOLUMES = (0.2, 0.7)  # Fractions of the envelope.
TRAINING_OPTIONS = {"T": 2, "latent": 12, "grid": 32, "batch": 32, "epochs": 100, "test_images": 8}
TABLE_KEYS = {
    "thickness": "geometry.thickness",
    "material": "[material]",
    "supports": "[[supports]]",
    "loads": "[[loads]]",
}


class StructureProblem(ProblemDefinition[StructureStudy]):
    """A flat part with supports and loads on layers of its drawing.

    It also reads a custom study that uses the `stress` evaluator. The design space and the repair
    are then the generic ones.
    """

    name = "structure"
    study_model = StructureStudy
    evaluator_names = ("stress",)
    thread_safe_evaluators = ("stress", "section")
    default_population = 12

    @property
    def is_custom(self) -> bool:
        """Whether only the evaluator, its keys and its presentation are the structure's."""
        return self.study.problem == CUSTOM_PROBLEM

    @functools.cached_property
    def baseline(self) -> Shape:
        """The drawing, with its marks and a physical length unit."""
        drawing = self.reference_drawing
        if drawing is None:
            raise InputError("the problem structure needs the part's drawing: set shapes.baseline")
        if drawing.units not in METRES_PER_UNIT:
            raise InputError('the baseline declares no units: set shapes.units, such as "mm"')
        return drawing

    @functools.cached_property
    def rules(self) -> DesignRules:
        """The rules that repair enforces."""
        from shapeopt.cad import read_shape
        from shapeopt.problems.drawings import convert_units
        from shapeopt.problems.structure.rules import build_design_rules

        def read_region(source: Path | Shape) -> Shape:
            if isinstance(source, Path):
                source = read_shape(source, default_units=self.baseline.units)
            return convert_units(source, self.baseline.units)

        self._check_baseline()
        return build_design_rules(self.study.geometry, self.baseline, read_region)

    def get_name(self) -> str:
        return CUSTOM_PROBLEM if self.is_custom else self.name

    def get_read_config(self) -> ReadConfig:
        config, study = super().get_read_config(), self.study
        layers = [support.layer for support in study.supports] + [x.layer for x in study.loads]
        return config.model_copy(update={"marks": tuple(dict.fromkeys([*config.marks, *layers]))})

    def get_symmetry_order(self) -> int:
        """Loads are rarely as symmetric as the drawing, so symmetry is never detected."""
        return self.study.geometry.symmetry or 1

    def create_evaluator(self, options: Mapping[str, Any]) -> Evaluator:
        if not self.owns_evaluator():
            return super().create_evaluator(options)
        if self.study.evaluator.points:
            raise InputError("evaluator.points: give each of the [[loads]] a case instead")
        return self._build_stress_model(options)

    def get_default_objectives(self) -> tuple[Objective, ...]:
        from shapeopt.search.objectives import Objective

        geometry = self.study.geometry
        is_area_limited = geometry.held_area or (geometry.max_area and not self.study.constraints)
        return (Objective("stress_max" if is_area_limited else "area", False),)

    def build_objective_spec(self) -> ObjectiveSpec:
        spec = super().build_objective_spec()
        if not self.owns_evaluator():
            return spec
        names = ["area", *(m.name for m in self._build_stress_model({}).metric_definitions)]
        keys = {"mass": "density", "frequency": "density", "safety_factor": "yield_strength"}
        for name in spec.metrics:
            if name not in names and name in keys:
                raise InputError(f"the metric {name} needs material.{keys[name]}")
            if name not in names:
                raise make_unknown_name_error("metric", name, names)
        if {*spec.metrics} <= {"area", "mass"}:
            raise InputError(
                "nothing limits how light the part becomes: add a constraint, such as "
                "[constraints] stress_max = { max = 150 }"
            )
        return spec

    def get_default_budget(self) -> BudgetTable:
        return (
            super().get_default_budget() if self.is_custom else BudgetTable(solves=DEFAULT_SOLVES)
        )

    def get_dataset_recipe(self) -> DatasetRecipe | None:
        from shapeopt.problems.structure.training_shapes import TrainingShapes

        if self.is_custom:
            return super().get_dataset_recipe()
        if self.study.shapes.drawings:
            from shapeopt.problems.drawings import build_drawings_recipe

            return build_drawings_recipe(self, symmetry=1, datum="origin")
        rules, run_count = self.rules, self.study.topology.runs
        if run_count is None:
            run_count = (
                0 if rules.area > MAX_TOPOLOGY_FILL * rules.envelope.area else DEFAULT_RUN_COUNT
            )
        evaluator, spec = self._get_stress_model(), self.build_objective_spec()

        generator = TrainingShapes(
            rules=rules,
            evaluator=evaluator,
            baseline=self.baseline,
            run_count=run_count,
            seed=self.study.search.seed,
            volume_range=self._get_volume_range(spec),
            constraints=spec.constraints,
        )
        settings: list[object] = [
            self.name,
            rules.digest,
            self.baseline.digest,
            evaluator.model_dump(),
        ]
        settings += [run_count, generator.seed, generator.volume_range, repr(spec.constraints)]
        return DatasetRecipe(settings=settings, write=generator.write_images)

    def get_training_options(self) -> dict[str, Any]:
        table = self.study.encoding
        if self.is_custom or table.model or self.study.shapes.drawings or self.study.shapes.dataset:
            return {}
        options = TRAINING_OPTIONS | {"seed": self.study.search.seed}
        return {
            key: value for key, value in options.items() if key != "epochs" or not table.minutes
        }

    def build_geometry(self, space: DesignSpace) -> GeometrySetup:
        from shapeopt.geometry.repair import Repair
        from shapeopt.problems.geometry import MIN_ISLAND_PIXELS, get_length
        from shapeopt.problems.structure.rules import build_part_constraints

        if self.is_custom:
            return super().build_geometry(space)
        units, geometry = self.baseline.units, self.study.geometry
        return GeometrySetup(
            units=units,
            repair=Repair(
                min_island_size=MIN_ISLAND_PIXELS * space.pixel_size,
                fairing=get_length(geometry, "fairing", units) or 0.0,
                design_rules=self.rules,
            ),
            constraints=build_part_constraints(self.rules, geometry),
            baseline=self.baseline,
            list_poses=lambda shape: [shape],
            encodes_baseline=False,
        )

    def adapt_plan(self, plan: Plan, space: DesignSpace, context: BuildContext) -> Plan:
        from shapeopt.problems.structure.refiner import StructureRefiner

        if self.is_custom:
            return plan
        table, seed = self.study.topology, self.study.search.seed
        epochs = self.study.encoding.epochs or TRAINING_OPTIONS["epochs"]
        refiner = StructureRefiner(
            problem=plan.problem,
            rules=self.rules,
            retraining_count=table.retrainings,
            refines_outline=table.refine and isinstance(plan.problem.evaluator, StressEvaluator),
            training_options=TRAINING_OPTIONS | {"seed": seed, "epochs": epochs},
            directory=context.run_directory,
            seed=seed,
            solve_budget=plan.budget.solves or math.inf,
        )
        return dataclasses.replace(plan, refiner=refiner)

    def get_metadata(self) -> Mapping[str, Any]:
        if not self.owns_evaluator():
            return {}
        return {"evaluator": self._get_stress_model().model_dump(mode="json")}

    def write_outputs(self, outcome: Outcome, plan: Plan, outputs: OutputDirectory) -> None:
        """Write the drawings again with closer splines, since stress follows the curvature."""
        from shapeopt.cad import write_shape

        super().write_outputs(outcome, plan, outputs)
        designs = {f"front/design-{member.design.id}.dxf": member for member in outcome.front}
        for name, design in (designs | {"best.dxf": outcome.best}).items():
            if design and (outcome.folder / name).exists():
                with outputs.stage_files() as directory:
                    tolerance = EXPORT_TOLERANCE * design.shape.extent
                    write_shape(design.shape, directory / name, tolerance=tolerance)

    def build_report_sections(self, outcome: Outcome, journal: Journal) -> Sequence[ReportSection]:
        from shapeopt.problems.structure.report import build_structure_section

        metadata = outcome.metadata.problem_metadata
        if not isinstance(metadata, dict) or not outcome.best:
            return ()
        if "stress_max" not in outcome.best.metrics:  # Scored through `open_study`.
            return ()
        evaluator = StressEvaluator.model_validate(metadata["evaluator"])
        return build_structure_section(outcome, evaluator)

    def format_summary(self, outcome: Outcome) -> Sequence[str | TextTable]:
        from shapeopt.problems.structure.report import format_mass_saving, list_fidelity_warnings

        if not (outcome.best and outcome.baseline) or self.study.geometry.held_area:
            return list_fidelity_warnings(outcome)
        saving = format_mass_saving(outcome.best, outcome.baseline)
        line = f"Mass saved: {saving}. The analysis is linear and does not check buckling."
        return [line, *list_fidelity_warnings(outcome)]

    def list_evaluation_outputs(self) -> Mapping[Path, FileWriter]:
        if not (self.study.evaluate.picture and self.owns_evaluator()):
            return super().list_evaluation_outputs()

        def write_picture(evaluations: Sequence[ShapeEvaluation], path: Path) -> None:
            from shapeopt.problems.structure.picture import write_stress_picture

            evaluator = self._get_stress_model()
            solutions = [
                (Path(entry.name).name, evaluator.solve_shape(entry.shape, entry.fidelity))
                for entry in evaluations
                if entry.result.ok and entry.shape
            ]
            write_stress_picture(solutions, path)

        return {self.study.evaluate.picture: write_picture}

    def _get_stress_model(self) -> StressEvaluator:
        """Return the study's loads as a `stress` evaluator, even if another one scores designs."""
        options = self.study.evaluator.get_options() if self.owns_evaluator() else {}
        return self._build_stress_model(options)

    def _build_stress_model(self, options: Mapping[str, Any]) -> StressEvaluator:
        study, thickness = self.study, self.study.geometry.thickness
        if misplaced := sorted(options.keys() & TABLE_KEYS.keys()):
            raise InputError(f"evaluator.{misplaced[0]}: give it as {TABLE_KEYS[misplaced[0]]}")
        if unknown := sorted(options.keys() - StressOptions.model_fields.keys()):
            raise make_unknown_name_error("option", unknown[0], StressOptions.model_fields)
        if not (thickness and study.material and study.loads):
            key = "thickness" if not thickness else "loads" if study.material else "material"
            raise InputError(f"the stress evaluator needs {TABLE_KEYS[key]} in the study")
        return StressEvaluator(
            thickness=self._parse_thickness(thickness),
            material=study.material,
            supports=study.supports,
            loads=study.loads,
            **options,
        )

    def _parse_thickness(self, thickness: float | str) -> float:
        """Return the thickness in millimetres. A bare number is in the drawing's units."""
        units: str | None = "mm"
        if not str(thickness).strip()[-1].isalpha():
            drawing = self.reference_drawing
            units = drawing.units if drawing else self.study.shapes.units
        if units not in METRES_PER_UNIT or not parse_length(thickness, units):
            raise InputError(
                f'geometry.thickness = {thickness!r}: expected a positive length, such as "5 mm"'
            )
        return parse_length(thickness, units) * get_conversion_factor(units, "mm")

    def _check_baseline(self) -> None:
        """Refuse a part that cannot be solved, before any training shape is generated."""
        result = self._get_stress_model().evaluate(self.baseline, "draft")
        if not result.ok:
            raise InputError(f"the baseline cannot be solved: {result.message}")

    def _get_volume_range(self, spec: ObjectiveSpec) -> tuple[float, float] | None:
        """Return the volume fractions that the study implies; None if they must be searched."""
        rules, objectives = self.rules, [objective.metric for objective in spec.objectives]
        if objectives in (["area"], ["mass"]):
            return None
        areas = [rules.area, self.study.geometry.max_area]
        areas += [c.high for c in spec.constraints if c.metric == "area"]
        masses = [c.high for c in spec.constraints if c.metric == "mass" and c.high]
        if masses and self.owns_evaluator():
            mass = self._get_stress_model().evaluate(self.baseline, "draft").metrics["mass"]
            areas.append(masses[0] * self.baseline.area / mass)
        if not any(areas):
            return UNCONSTRAINED_VOLUMES
        fraction = min(filter(None, areas)) / rules.envelope.area
        return (0.3 if len(objectives) > 1 else 0.85) * fraction, fraction
