"""The rotor's problem definition. The work is done in the modules that its methods import."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from shapeopt.errors import InputError
from shapeopt.problems.base import CUSTOM_PROBLEM, FileWriter, ProblemDefinition
from shapeopt.problems.records import (
    BuildContext,
    DatasetRecipe,
    DesignSpace,
    EvaluationRequest,
    EvaluationTask,
    GeometrySetup,
    TextTable,
)
from shapeopt.problems.rotor import DEFAULT_DIAMETER, SHIPPED_MODEL
from shapeopt.problems.rotor.config import RotorStudy
from shapeopt.problems.rotor.turbine.config import SiteTable
from shapeopt.study.config import BudgetTable

if TYPE_CHECKING:
    from shapeopt.geometry.shape import Shape
    from shapeopt.outputs import OutputDirectory
    from shapeopt.problems.rotor.alignment import RotorAlignment
    from shapeopt.problems.rotor.turbine.specification import TurbineSpecification
    from shapeopt.problems.scores import ShapeEvaluation
    from shapeopt.protocols import Evaluator
    from shapeopt.report.sections import ReportSection
    from shapeopt.search.objectives import Objective, ObjectiveSpec
    from shapeopt.study.journal import Journal
    from shapeopt.study.outcome import Outcome
    from shapeopt.study.plan import Plan

OBJECTIVE, SITE_OBJECTIVE = "cp", "annual_energy_kwh"
SITE_SOLVES = 300
"""The default budget with a site, where each solve of the budget is a sweep of flow solves."""
PARABOLIC_ADVICE = (
    "Parabolic rotors gain little on the baseline. Rotors with several blades per side gain much "
    "more:\nrun `shapeopt evolve` in a directory without an encoder, or train one on "
    "`generate-dataset --family mixed`."
)


class RotorProblem(ProblemDefinition[RotorStudy]):
    """A drag-driven vertical-axis rotor in a stream along +x, rotating counter-clockwise.

    It also reads a custom study that uses one of its evaluators. Shapes are then taken as drawn,
    and only the evaluator's keys, the objective and the presentation are the rotor's.
    """

    name = "rotor"
    study_model = RotorStudy
    evaluator_names = ("flow", "openfoam")
    shared_evaluator_keys = ("tsr", "reynolds", "speed", "fluid")
    thread_safe_evaluators = ("flow", "section")
    families: ClassVar[Mapping[str, str]] = {
        "parabolic": "shapeopt_generators.parabolic:Parabolic",
        "semicircular": "shapeopt_generators.classic:Semicircular",
        "elliptical": "shapeopt_generators.classic:Elliptical",
        "bach": "shapeopt_generators.classic:Bach",
        "benesh": "shapeopt_generators.classic:Benesh",
        "classic": "shapeopt_generators.mixed:make_classic_family",
        "two-blade": "shapeopt_generators.freeform:FreeForm",
        "freeform": "shapeopt_generators.mixed:make_freeform_family",
        "mixed": "shapeopt_generators.mixed:make_mixed_family",
    }

    @property
    def is_custom(self) -> bool:
        """Whether shapes are taken as drawn, without the rotor's alignment, repair and baseline."""
        if self.study.problem is None:
            return not self.owns_family(self.family)
        return self.study.problem == CUSTOM_PROBLEM

    @functools.cached_property
    def diameter(self) -> float:
        """The swept diameter of the study's designs, in metres."""
        from shapeopt.problems.rotor.geometry import get_rotor_diameter

        return get_rotor_diameter(self)

    @functools.cached_property
    def turbine(self) -> TurbineSpecification | None:
        """The study's turbine and site in SI units; None if it has no site."""
        if not self.study.site.is_defined:
            return None
        from shapeopt.problems.rotor.site import specify_turbine

        return specify_turbine(self, self.diameter)

    @functools.cached_property
    def _alignments(self) -> dict[str, RotorAlignment]:
        return {}

    def find_alignment(self, drawing: Shape) -> RotorAlignment:
        """Find a drawing's axis and direction of rotation. The trial solves are made once."""
        from shapeopt.problems.rotor.alignment import align_rotor

        if drawing.digest not in self._alignments:
            self._alignments[drawing.digest] = align_rotor(
                drawing, allows_darrieus=self.get_evaluator_name() != "flow"
            )
        return self._alignments[drawing.digest]

    def get_name(self) -> str:
        return CUSTOM_PROBLEM if self.is_custom else self.name

    def align_drawing(self, name: str, drawing: Shape, units: str) -> Shape:
        from shapeopt.problems.rotor.alignment import scale_rotor

        if self.is_custom:
            return super().align_drawing(name, drawing, units)
        return scale_rotor(name, self.find_alignment(drawing), self.diameter)

    def list_canonical_poses(self, name: str, drawing: Shape) -> list[Shape]:
        from shapeopt.problems.rotor.alignment import list_encoder_poses, scale_rotor

        rotor = scale_rotor(name, self.find_alignment(drawing), DEFAULT_DIAMETER)
        return list_encoder_poses(rotor, rotor, symmetry=1)

    def get_evaluator_name(self) -> str | None:
        name = super().get_evaluator_name()
        return "openfoam" if self.study.evaluate.write_case and name == "flow" else name

    def create_evaluator(self, options: Mapping[str, Any]) -> Evaluator:
        from shapeopt.problems.rotor.solvers import create_study_solver

        if not self.owns_evaluator():
            return super().create_evaluator(options)
        return create_study_solver(self, options)

    def build_evaluator(self) -> Evaluator:
        if not self.turbine:
            return super().build_evaluator()
        from shapeopt.problems.rotor.site import build_turbine_evaluator

        if self.study.evaluator.speed is not None:
            raise InputError("a site sets the speeds of a search: leave out `speed`")
        return build_turbine_evaluator(self, self.turbine)

    def select_fidelities(self, evaluator: Evaluator) -> tuple[str, ...]:
        """With a site, a search starts at `screening`, and by default ends at `standard`."""
        fidelities = super().select_fidelities(evaluator)
        if not self.study.site.is_defined:
            return fidelities
        requested = fidelities if self.study.search.fidelities else ("standard",)
        return tuple(dict.fromkeys([evaluator.fidelities[0], *requested]))

    def build_objective_spec(self) -> ObjectiveSpec:
        spec = super().build_objective_spec()
        if not self.turbine:
            return spec
        from shapeopt.problems.rotor.site import convert_start_constraint

        return convert_start_constraint(spec, self.turbine)

    def get_default_budget(self) -> BudgetTable:
        if self.study.site.is_defined:
            return BudgetTable(solves=SITE_SOLVES)
        return super().get_default_budget()

    def build_verification(self, run_directory: Path) -> dict[str, tuple[Evaluator, str]]:
        """With a site, the second solver checks Cp at the design ratio and the design speed."""
        if not (self.study.search.verify and self.turbine):
            return super().build_verification(run_directory)
        table = self.study.evaluator.model_copy(update={"speed": self.turbine.wind.design_speed})
        study = self.study.model_copy(update={"evaluator": table, "site": SiteTable()})
        return type(self)(study, self.directory, self.family).build_verification(run_directory)

    def get_default_objectives(self) -> tuple[Objective, ...]:
        from shapeopt.search.objectives import Objective

        metric = SITE_OBJECTIVE if self.study.site.is_defined else OBJECTIVE
        return (Objective(metric),) if self.owns_evaluator() else ()

    def get_verification_options(self, run_directory: Path) -> dict[str, Any]:
        is_openfoam = self.study.search.verify == "openfoam"
        return {"cases": run_directory / "openfoam"} if is_openfoam else {}

    def get_symmetry_order(self) -> int:
        if self.is_custom:
            return super().get_symmetry_order()
        from shapeopt.problems.rotor.geometry import get_rotor_symmetry

        return get_rotor_symmetry(self)

    def get_default_encoder(self) -> Path:
        return SHIPPED_MODEL

    @classmethod
    def get_default_family(cls, encoding_kind: str) -> str:
        return "parabolic" if encoding_kind == "parametric" else "mixed"

    def get_dataset_recipe(self) -> DatasetRecipe | None:
        from shapeopt.problems.rotor.geometry import build_rotor_recipe

        if self.is_custom or not self.study.shapes.drawings:
            return super().get_dataset_recipe()
        return build_rotor_recipe(self)

    def build_geometry(self, space: DesignSpace) -> GeometrySetup:
        from shapeopt.problems.rotor.geometry import build_rotor_geometry

        if self.is_custom:
            return super().build_geometry(space)
        geometry = build_rotor_geometry(self, space)
        if not geometry.repair.sheet:
            return geometry
        from shapeopt.problems.rotor.as_built import RolledSheetRepair

        repair = RolledSheetRepair(**vars(geometry.repair), max_radii=self.study.turbine.max_radii)
        return dataclasses.replace(geometry, repair=repair)

    def adapt_plan(self, plan: Plan, space: DesignSpace, context: BuildContext) -> Plan:
        shapes = self.study.shapes
        has_user_rotor = shapes.start or shapes.drawings or shapes.baseline is not None
        if not (self.turbine and self.study.site.warm_start) or has_user_rotor or self.is_custom:
            return plan
        from shapeopt.problems.rotor.warm_start import add_warm_start

        return add_warm_start(plan, space)

    def get_metadata(self) -> Mapping[str, Any]:
        return {"turbine": self.turbine.model_dump(mode="json")} if self.turbine else {}

    def write_outputs(self, outcome: Outcome, plan: Plan, outputs: OutputDirectory) -> None:
        if self.is_custom:
            super().write_outputs(outcome, plan, outputs)
        elif outcome.best and plan.problem.repair.sheet:
            from shapeopt.problems.rotor.fabrication import write_run_fabrication

            write_run_fabrication(self.study, outcome, plan.problem.repair, outputs)

    def build_report_sections(self, outcome: Outcome, journal: Journal) -> Sequence[ReportSection]:
        from shapeopt.problems.rotor.sections import build_rotor_sections

        return build_rotor_sections(self, outcome, journal)

    def format_summary(self, outcome: Outcome) -> Sequence[str | TextTable]:
        is_parabolic = self.family == "parabolic" and outcome.objective_spec.metrics[0] == OBJECTIVE
        lines = [PARABOLIC_ADVICE] if is_parabolic else []
        if self.study.geometry.sheet and (outcome.folder / "fabrication").is_dir():
            lines.append(f"The workshop's files are in {outcome.folder / 'fabrication'}.")
        return lines

    def read_solved_case(self, path: Path) -> ShapeEvaluation | None:
        from shapeopt.problems.rotor.tasks import read_openfoam_case

        return read_openfoam_case(path)

    def plan_evaluation(self, request: EvaluationRequest) -> list[EvaluationTask]:
        from shapeopt.problems.rotor.tasks import plan_rotor_tasks, uses_rotor_tasks

        if uses_rotor_tasks(self):
            return plan_rotor_tasks(self, request)
        return super().plan_evaluation(request)

    def list_evaluation_outputs(self) -> Mapping[Path, FileWriter]:
        from shapeopt.problems.rotor.tasks import uses_rotor_tasks, write_site_curves

        writers: dict[Path, FileWriter] = {}
        if curves_path := self.study.evaluate.rpm_curves:
            writers[curves_path] = write_site_curves
        if (path := self.study.evaluate.picture) is None:
            return writers
        if not uses_rotor_tasks(self):
            raise InputError("`picture` requires the evaluator flow or openfoam, without points")
        from shapeopt.problems.rotor.picture import write_picture

        return writers | {path: write_picture}

    def format_evaluations(self, group: Sequence[ShapeEvaluation]) -> Sequence[str | TextTable]:
        from shapeopt.problems.rotor.formatting import format_rotor_evaluations
        from shapeopt.problems.rotor.tasks import RotorEvaluation

        rotors = [evaluation for evaluation in group if isinstance(evaluation, RotorEvaluation)]
        return format_rotor_evaluations(rotors) if rotors else super().format_evaluations(group)

    def serialise_evaluations(self, group: Sequence[ShapeEvaluation]) -> list[dict[str, Any]]:
        from shapeopt.problems.scores import peak

        maximum = peak(group)
        extra = {"peak": {"tsr": maximum[0], "cp": maximum[1]}} if maximum else {}
        return [entry | extra for entry in super().serialise_evaluations(group)]
