"""The base class of problem definitions.

`shapeopt evolve --help` imports every definition to find its options. A module that holds one
therefore imports numpy, and whatever needs it, inside its methods.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from shapeopt.cad.config import ReadConfig
from shapeopt.errors import InputError, make_unknown_name_error
from shapeopt.problems.records import (
    BuildContext,
    DatasetRecipe,
    DesignSpace,
    EvaluationRequest,
    EvaluationTask,
    GeometrySetup,
    TextTable,
)
from shapeopt.study.config import DEFAULT_GENERATIONS, DEFAULT_POPULATION, BudgetTable, Study

if TYPE_CHECKING:
    from shapeopt.geometry.shape import Shape
    from shapeopt.outputs import OutputDirectory
    from shapeopt.problems.scores import ShapeEvaluation
    from shapeopt.protocols import Evaluator
    from shapeopt.report.sections import ReportSection
    from shapeopt.search.objectives import Objective, ObjectiveSpec
    from shapeopt.study.journal import Journal
    from shapeopt.study.outcome import Outcome
    from shapeopt.study.plan import Plan

CUSTOM_PROBLEM = "custom"
READ_KEYS = (
    "layers",
    "wall",
    "gap",
    "part",
    "strokes",
    "pixel",
    "solid",
    "section_height",
    "section_axis",
)

type FileWriter = Callable[[Sequence[ShapeEvaluation], Path], object]


class ProblemDefinition[StudyT: Study]:
    """All that is specific to one kind of part. Generic code calls nothing else.

    Subclass it, set the class attributes, override the methods whose defaults do not fit, and
    register the class in the entry-point group `shapeopt.problems`. The defaults take shapes as
    they are drawn and impose nothing on them. An instance is bound to one validated study.

    Attributes:
        name: The value of a study's `problem` key.
        study_model: `Study`, or a subclass with further tables and keys. Fields declared with
            `shapeopt.options.option` also become command-line options and Python keywords.
        evaluator_names: The evaluators that belong to this problem. The first is its default.
            A study that names one of them, and no problem, is read by this definition.
        shared_evaluator_keys: Keys of `[evaluator]` that mean the same to all those evaluators.
            They are kept when the command line selects another, and for verification.
        thread_safe_evaluators: Evaluators that `evaluate` may run in threads of its own process.
        families: `module:factory` of each family of shapes that belongs to this problem, by name.
            A study of such shapes has this problem by default.
        default_population: Number of designs per generation, unless the budget is small.
        study: The validated study.
        directory: The directory against which the study's relative paths were resolved.
        family: Name of the family behind the study's shapes; None if they come from none.
    """

    name: ClassVar[str]
    study_model: ClassVar[type[Study]] = Study
    evaluator_names: ClassVar[tuple[str, ...]] = ()
    shared_evaluator_keys: ClassVar[tuple[str, ...]] = ()
    thread_safe_evaluators: ClassVar[tuple[str, ...]] = ("section",)
    families: ClassVar[Mapping[str, str]] = {}
    default_population: ClassVar[int] = DEFAULT_POPULATION

    def __init__(self, study: StudyT, directory: Path, family: str | None = None) -> None:
        self.study, self.directory, self.family = study, directory, family

    @classmethod
    def owns_family(cls, name: str | None) -> bool:
        """Return whether every member of a family or mixture `a+b` belongs to this problem."""
        return all(part.strip().lower() in cls.families for part in (name or "").split("+"))

    def get_name(self) -> str:
        """Return the problem name that a run records."""
        return self.name

    # Drawings

    def get_read_config(self) -> ReadConfig:
        """Return how the study's drawings are read. Add the layers that carry loads to `marks`."""
        shapes = self.study.shapes
        return ReadConfig.from_keywords(
            default_units=shapes.units,
            marks=shapes.fixed_layers,
            **{key: getattr(shapes, key) for key in READ_KEYS},
        )

    def read_shape(self, source: Path | Shape) -> Shape:
        """Read a drawing with the study's settings. A Shape is returned unchanged."""
        from shapeopt.cad import read_shape

        return read_shape(source, self.get_read_config()) if isinstance(source, Path) else source

    @functools.cached_property
    def reference_drawing(self) -> Shape | None:
        """The user's own part as drawn: the baseline, or else the only entry of `drawings`."""
        shapes = self.study.shapes
        if shapes.baseline is not None:
            return self.read_shape(shapes.baseline)
        if len(shapes.drawings) != 1:
            return None
        (drawing,) = shapes.drawings
        return None if isinstance(drawing, Path) and drawing.is_dir() else self.read_shape(drawing)

    def align_drawing(self, name: str, drawing: Shape, units: str) -> Shape:
        """Return a user's drawing as the study scores it.

        Args:
            name: Identifies the drawing in messages.
            drawing: The shape as it was read.
            units: Length unit of the study's designs.
        """
        from shapeopt.problems.drawings import convert_units

        return convert_units(drawing, units)

    def list_canonical_poses(self, name: str, drawing: Shape) -> list[Shape]:
        """Return placements of any drawing at the size and position of this problem's families.

        Returns:
            The candidates; none if drawings keep their own size and position.
        """
        return []

    # Evaluator and objectives

    def get_evaluator_name(self) -> str | None:
        """Return the evaluator's name, in lower case if it is built in; None for an object.

        Raises:
            InputError: If neither the study nor the problem names an evaluator.
        """
        from shapeopt.evaluators.registry import BUILT_IN

        table = self.study.evaluator
        if table.name is None and table.command is not None:
            return "command"
        if table.name is None and not self.evaluator_names:
            raise InputError(f"the problem {self.name} has no default evaluator: set `evaluator`")
        name = self.evaluator_names[0] if table.name is None else table.name
        if not isinstance(name, str):
            return None
        return name.lower() if name.lower() in (*BUILT_IN, *self.evaluator_names) else name

    def owns_evaluator(self) -> bool:
        """Return whether the study's evaluator is one of `evaluator_names`."""
        return self.get_evaluator_name() in self.evaluator_names

    def create_evaluator(self, options: Mapping[str, Any]) -> Evaluator:
        """Create the evaluator for one operating point.

        Args:
            options: The keys of `[evaluator]`, updated with those of the point.
        """
        from shapeopt.evaluators.registry import convert_to_evaluator, make_evaluator

        if name := self.get_evaluator_name():
            return make_evaluator(name, options, self.directory)
        return convert_to_evaluator(self.study.evaluator.name, options, self.directory)

    def build_evaluator(self) -> Evaluator:
        """Build the evaluator that scores the study's designs, at all of its operating points."""
        from shapeopt.evaluators.multipoint import MultipointEvaluator

        table = self.study.evaluator
        points = tuple(
            self.create_evaluator(table.get_options() | point) for point in table.points or [{}]
        )
        return MultipointEvaluator(points) if len(points) > 1 else points[0]

    def select_fidelities(self, evaluator: Evaluator) -> tuple[str, ...]:
        """Return the fidelity levels that the search uses, cheapest first."""
        from shapeopt.problems.evaluation import find_fidelity

        requested = [find_fidelity(evaluator, name) for name in self.study.search.fidelities]
        return tuple(name for name in evaluator.fidelities if name in requested or not requested)

    def get_default_objectives(self) -> tuple[Objective, ...]:
        """Return the objectives of a study that names none."""
        return ()

    def build_objective_spec(self) -> ObjectiveSpec:
        """Build the objectives and metric constraints.

        Raises:
            InputError: If there is no objective, or a metric is an objective twice.
        """
        from shapeopt.search.objectives import Constraint, Objective, ObjectiveSpec

        table = self.study.objectives
        names = [*table.maximize, *table.minimize]
        for name in names:
            if names.count(name) > 1:
                raise InputError(f"objectives: metric {name!r} appears more than once")
        objectives = tuple(Objective(name, name in table.maximize) for name in names)
        if not (objectives := objectives or self.get_default_objectives()):
            raise InputError("no objective: name a metric with `maximize` or `minimize`")
        constraints = self.study.constraints.items()
        return ObjectiveSpec(objectives, tuple(Constraint(n, b.min, b.max) for n, b in constraints))

    def get_default_budget(self) -> BudgetTable:
        """Return the limits of a study that sets no generations, solves or hours."""
        return BudgetTable(generations=DEFAULT_GENERATIONS)

    def build_verification(self, run_directory: Path) -> dict[str, tuple[Evaluator, str]]:
        """Build the second evaluator that `search.verify` names, at the same operating points.

        Args:
            run_directory: The run's directory.

        Returns:
            The evaluator and its fidelity, by name; empty if the study asks for no verification.

        Raises:
            InputError: If the evaluator is not another of this problem's, or is not installed.
        """
        from shapeopt.problems.evaluation import find_fidelity

        name, table = self.study.search.verify, self.study.evaluator
        if name is None:
            return {}
        if name not in self.evaluator_names:
            raise make_unknown_name_error("evaluator for `verify`", name, self.evaluator_names)
        if name == self.get_evaluator_name():
            raise InputError(f"`verify={name}` is the search's own evaluator: name another")

        def select_shared(options: Mapping[str, Any]) -> dict[str, Any]:
            return {key: options[key] for key in self.shared_evaluator_keys if key in options}

        second_table = type(table)(
            name=name,
            points=tuple(map(select_shared, table.points)),
            **select_shared(table.get_options()),
            **self.get_verification_options(run_directory),
        )
        study = self.study.model_copy(update={"evaluator": second_table})
        evaluator = type(self)(study, self.directory, self.family).build_evaluator()
        for point in getattr(evaluator, "points", [evaluator]):
            getattr(point, "check_available", lambda: None)()
        return {name: (evaluator, find_fidelity(evaluator, None))}

    def get_verification_options(self, run_directory: Path) -> dict[str, Any]:
        """Return further options for the evaluator that `search.verify` names."""
        return {}

    # Design space and geometry

    def get_symmetry_order(self) -> int:
        """Return the order of the rotational symmetry of the study's designs; 1 for none.

        By default it is `geometry.symmetry`, or else that of a study's only drawing.
        """
        from shapeopt.problems.drawings import detect_drawn_symmetry

        return self.study.geometry.symmetry or detect_drawn_symmetry(self)

    def get_default_encoder(self) -> Path | None:
        """Return the model for a study that names no shapes and has no encoder beside it."""
        return None

    @classmethod
    def get_default_family(cls, encoding_kind: str) -> str | None:
        """Return the family of a study that names no shapes, for an `encoding.kind`."""
        return None

    def get_dataset_recipe(self) -> DatasetRecipe | None:
        """Return how to make the training shapes; None if they come from a family or dataset."""
        from shapeopt.problems.drawings import build_default_recipe

        return build_default_recipe(self) if self.study.shapes.drawings else None

    def get_training_options(self) -> Mapping[str, Any]:
        """Return keywords of `train_encoder`, as JSON data. `[encoding]` overrides them."""
        return {}

    def build_design_space(
        self, context: BuildContext, build_default: Callable[[Study], DesignSpace]
    ) -> DesignSpace:
        """Build the design space. Override it to replace or wrap the encoding.

        Args:
            context: Where to keep what is built.
            build_default: Builds the space that `[shapes]` and `[encoding]` of a study describe.
        """
        return build_default(self.study)

    def build_geometry(self, space: DesignSpace) -> GeometrySetup:
        """Build the repair, the geometric constraints and the baseline.

        By default the repair removes only the artefacts of rasterisation, besides what
        `[geometry]` asks for. To supply a baseline, call this method and replace that field.
        """
        from shapeopt.problems.geometry import build_default_geometry

        return build_default_geometry(self, space)

    def adapt_plan(self, plan: Plan, space: DesignSpace, context: BuildContext) -> Plan:
        """Return the plan that is run. Use `dataclasses.replace` to change any part of it.

        This is where a problem sets `Plan.refiner` for a final refinement, a pretrained predictor
        in `Plan.search_config`, or further `Plan.starts`.
        """
        return plan

    # Results of a run

    def get_metadata(self) -> Mapping[str, Any]:
        """Return JSON data that the run stores, for a report made without the study's files."""
        return {}

    def write_outputs(self, outcome: Outcome, plan: Plan, outputs: OutputDirectory) -> None:
        """Write further files of a run. By default: the bending files of a sheet design."""
        from shapeopt.problems.sheet_files import write_sheet_files

        if outcome.best and plan.problem.repair.sheet:
            write_sheet_files(outcome, plan.problem.repair, outputs)

    def build_report_sections(self, outcome: Outcome, journal: Journal) -> Sequence[ReportSection]:
        """Build the sections that this problem adds to a run's report.

        The study may have been restored from the journal, so the files that it names may be absent.
        """
        return ()

    def format_summary(self, outcome: Outcome) -> Sequence[str | TextTable]:
        """Return further lines and tables for the summary that `shapeopt evolve` prints."""
        return ()

    # `evaluate`

    def read_solved_case(self, path: Path) -> ShapeEvaluation | None:
        """Read a case that was solved elsewhere; None if `path` is no such case."""
        return None

    def plan_evaluation(self, request: EvaluationRequest) -> list[EvaluationTask]:
        """Plan the solves for one shape. Raise every InputError here, before any solve starts."""
        from shapeopt.problems.evaluation import plan_single_solve

        return [plan_single_solve(self, request)]

    def list_evaluation_outputs(self) -> Mapping[Path, FileWriter]:
        """Return the files that `evaluate` writes, such as the one that `evaluate.picture` names.

        Returns:
            For each path, a function that takes all evaluations and the temporary path to write.
            The paths are checked before solving.
        """
        if self.study.evaluate.picture:
            raise InputError(f"`picture`: the problem {self.get_name()} has no plot of a solution")
        return {}

    def format_evaluations(self, group: Sequence[ShapeEvaluation]) -> Sequence[str | TextTable]:
        """Return the lines and tables that `shapeopt evaluate` prints for one shape."""
        from shapeopt.problems.evaluation import format_metrics

        return [block for evaluation in group for block in format_metrics(evaluation)]

    def serialise_evaluations(self, group: Sequence[ShapeEvaluation]) -> list[dict[str, Any]]:
        """Return the entries that `shapeopt evaluate --json` prints for one shape."""
        return [evaluation.to_json() for evaluation in group]
