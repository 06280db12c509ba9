"""Builds the plan of a run from a problem: resolves every default and reads every file."""

import logging
import math
from importlib.metadata import version
from typing import Any

from shapeopt.errors import InputError
from shapeopt.planning.design_space import build_design_space
from shapeopt.planning.initial_population import build_starts
from shapeopt.problems.base import ProblemDefinition
from shapeopt.problems.records import BuildContext, DesignSpace, GeometrySetup
from shapeopt.search.config import SearchConfig
from shapeopt.search.objectives import ObjectiveSpec
from shapeopt.study.config import Study, serialise_study
from shapeopt.study.journal import read_journal
from shapeopt.study.plan import Budget, ExportTransform, Plan, Problem, RunMetadata
from shapeopt.units import parse_positive_length

MIN_DEFAULT_POPULATION = 4
MIN_GENERATIONS_PER_BUDGET = 30
EXPLORATION_SAMPLES_PER_GENE = 8
MAX_EXPLORATION_SAMPLES = 192
MAX_EXPLORATION_FRACTION = 1 / 6
RECORDED_DISTRIBUTIONS = (
    "shapeopt",
    "numpy",
    "scipy",
    "shapely",
    "numba",
    "deap",
    "scikit-learn",
    "torch",
)

log = logging.getLogger(__name__)


def build_plan(
    definition: ProblemDefinition[Any],
    context: BuildContext,
    resumed: SearchConfig | None,
) -> Plan:
    """Build the plan of a run, and any dataset and encoder that it needs.

    Args:
        definition: The problem, bound to its study.
        context: Where built files are kept.
        resumed: The search settings of the run that is resumed, if any. Defaults that depend on
            the budget keep their values when a run is extended.

    Raises:
        InputError: If the study is inconsistent, or one of its files cannot be used.
    """
    study = definition.study
    evaluator = definition.build_evaluator()
    fidelities = definition.select_fidelities(evaluator)
    objective_spec = definition.build_objective_spec()
    space = build_design_space(definition, context)
    log.info("Searching %d design variables: %s.", space.encoding.dimension, space.description)
    geometry = definition.build_geometry(space)
    problem = Problem(
        name=definition.get_name(),
        evaluator=evaluator,
        fidelities=fidelities,
        objective_spec=objective_spec,
        repair=geometry.repair,
        geometric_constraints=geometry.constraints,
        baseline=geometry.baseline,
    )
    budget = _build_budget(definition)
    # A run that was stored without a correction continues without one.
    is_uncorrected = (
        resumed is not None and _read_encoder_identity(context) == space.encoding.identity
    )
    encoding, starts = build_starts(
        definition, problem, space, geometry, corrects_encoding=not is_uncorrected
    )
    plan = Plan(
        problem=problem,
        encoding=encoding,
        search_config=_build_search_config(
            definition, objective_spec, budget, space.encoding.dimension, resumed
        ),
        budget=budget,
        starts=starts,
        metadata=RunMetadata(
            problem=problem.name,
            design_space=space.description,
            family=space.attributes.get("family"),
            study=serialise_study(study, definition.directory),
            versions={name: version(name) for name in RECORDED_DISTRIBUTIONS},
            problem_metadata=dict(definition.get_metadata()) or None,
        ),
        export_transform=geometry.export_transform or ExportTransform(),
        arc_tolerance=_get_arc_tolerance(study, space, geometry),
    )
    return definition.adapt_plan(plan, space, context)


def _get_arc_tolerance(study: Study, space: DesignSpace, geometry: GeometrySetup) -> float | None:
    """Return the tolerance in the designs' units. One that is too small fails before the search."""
    if (length := study.export.arc_tolerance) is None:
        return None
    from shapeopt.cad.fitting.lines_and_arcs import MIN_TOLERANCE_FRACTION

    tolerance = parse_positive_length("export.arc_tolerance", length, geometry.units)
    example = geometry.baseline or geometry.repair(space.decode_example())
    if tolerance < (minimum := MIN_TOLERANCE_FRACTION * example.extent):
        raise InputError(
            f"export.arc_tolerance = {length!r}: expected at least {minimum:.3g} {geometry.units}"
        )
    return tolerance


def _read_encoder_identity(context: BuildContext) -> object:
    with read_journal(context.run_directory) as journal:
        return journal.get_identity()["encoder"]


def _build_budget(definition: ProblemDefinition[Any]) -> Budget:
    table = definition.study.budget
    has_limit = table.generations or table.solves or table.hours
    limits = table if has_limit else definition.get_default_budget()
    return Budget(
        generations=limits.generations,
        solves=limits.solves,
        hours=limits.hours,
        failures_in_a_row=table.failures_in_a_row,
    )


def _build_search_config(
    definition: ProblemDefinition[Any],
    objective_spec: ObjectiveSpec,
    budget: Budget,
    dimension: int,
    resumed: SearchConfig | None,
) -> SearchConfig:
    table, solve_count = definition.study.search, budget.solves or math.inf
    strategy = table.strategy or ("nsga2" if len(objective_spec.objectives) > 1 else "ga")
    affordable = int(min(definition.default_population, solve_count / MIN_GENERATIONS_PER_BUDGET))
    default_population = resumed.population if resumed else max(affordable, MIN_DEFAULT_POPULATION)
    population = table.population or default_population
    sample_count = min(
        EXPLORATION_SAMPLES_PER_GENE * dimension,
        MAX_EXPLORATION_SAMPLES,
        solve_count * MAX_EXPLORATION_FRACTION,
    )
    exploration = 0 if definition.study.shapes.start else math.ceil(sample_count / population)
    return SearchConfig(
        strategy=strategy,
        population=population,
        exploration=resumed.exploration
        if resumed and resumed.population == population
        else exploration,
        surrogate=table.surrogate,
        seed=table.seed,
        predictor=table.predictor,
    )
