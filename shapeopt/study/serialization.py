"""The JSON forms of a journal's metadata.

Every stored key is spelt out here, so that renaming a Python field cannot change a stored file.
"""

import dataclasses
import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import Any

from shapeopt.geometry.shape import Shape
from shapeopt.protocols import Metric, Result, ResultWarning
from shapeopt.search.config import DEFAULT_PREDICTOR, SearchConfig
from shapeopt.search.objectives import Constraint, Objective, ObjectiveSpec
from shapeopt.search.registry import get_component_name
from shapeopt.study.plan import ExportTransform, Plan, RunMetadata
from shapeopt.study.records import Progress

type JsonObject = dict[str, Any]

REPAIR_KEYS = {
    "symmetry": "symmetry",
    "diameter": "diameter",
    "min_wall": "min_wall",
    "min_gap": "min_gap",
    "min_island_size": "speck",
    "fairing": "fairing",
    "sheet": "sheet",
    "min_bend_radius": "min_bend_radius",
    "shaft": "shaft",
    "origin_offset": "place",
    "template": "template",
    "units": "units",
}
"""The stored key of each field of Repair that format 1 has. These are always stored."""
GEOMETRIC_CONSTRAINT_KEYS = {
    "min_wall": "min_wall",
    "min_gap": "min_gap",
    "min_area": "min_area",
    "max_area": "max_area",
    "connected": "connected",
    "keep_in": "keep_in",
    "keep_out": "keep_out",
}
"""The same for GeometricConstraints."""
OPTIONAL_KEYS = {
    "symmetry_centre": "symmetry_centre",
    "design_rules": "design_rules",
    "piece_count": "piece_count",
}
"""The stored keys of later fields. A default value is left out, so that older runs still match."""


def serialise_identity(plan: Plan) -> JsonObject:
    """Return the settings, apart from the evaluator, that a resumed run must match."""
    problem, config = plan.problem, plan.search_config
    spec = problem.objective_spec
    identity = {
        "encoder": plan.encoding.identity,
        "fidelities": list(problem.fidelities),
        "objectives": serialise_objectives(spec),
        "constraints": [
            {"metric": c.metric, "low": c.low, "high": c.high} for c in spec.constraints
        ],
        "repair": serialise_fields(problem.repair, REPAIR_KEYS),
        "geometry limits": serialise_fields(
            problem.geometric_constraints, GEOMETRIC_CONSTRAINT_KEYS
        ),
        "baseline": _serialise_value(problem.baseline),
        "starting designs": [shape.digest for shape in plan.starts.shapes.values()],
        "strategy": get_component_name(config.strategy),
        "population": config.population,
        "exploration": config.exploration,
        "surrogate": config.surrogate,
        "seed": config.seed,
    }
    predictor = get_component_name(config.predictor)
    optional = {
        "marked edges": hash_marks(problem.baseline),
        "predictor": predictor if predictor != DEFAULT_PREDICTOR else None,
        "refiner": plan.refiner.identity if plan.refiner else None,
    }
    identity |= {key: value for key, value in optional.items() if value is not None}
    return dict(json.loads(json.dumps(identity)))


def serialise_fields(record: Any, keys: Mapping[str, str]) -> JsonObject:
    """Return a dataclass's fields that `keys` maps, and any other that is not at its default."""
    stored = {}
    for field in dataclasses.fields(record):
        value = getattr(record, field.name)
        if field.name in keys:
            stored[keys[field.name]] = _serialise_value(value)
        elif field.compare and value != field.default:
            # A field without a key still counts: leaving it out would mix two problems' scores.
            stored[OPTIONAL_KEYS.get(field.name, field.name)] = _serialise_value(value)
    return stored


def _serialise_value(value: object) -> object:
    if isinstance(value, tuple):
        return [_serialise_value(item) for item in value]
    return getattr(value, "digest", value)


def hash_marks(shape: Shape | None) -> str | None:
    """Return a digest of a shape's marked edges, which `Shape.digest` omits, or None if none."""
    if shape is None or not shape.marks:
        return None
    marks = sorted((mark.layer, mark.line.wkb_hex) for mark in shape.marks)
    return hashlib.sha256(json.dumps(marks).encode()).hexdigest()[:32]


def serialise_objectives(spec: ObjectiveSpec) -> list[JsonObject]:
    """Return the objectives as the identity and `result.json` hold them."""
    return [{"metric": o.metric, "maximize": o.maximize} for o in spec.objectives]


def parse_objective_spec(identity: JsonObject, point_count: int) -> ObjectiveSpec:
    """Return the objectives and constraints of a stored identity."""
    return ObjectiveSpec(
        tuple(Objective(o["metric"], o["maximize"]) for o in identity["objectives"]),
        tuple(Constraint(c["metric"], c["low"], c["high"]) for c in identity["constraints"]),
        point_count,
    )


def parse_search_config(identity: JsonObject) -> SearchConfig:
    """Return the search settings of a stored identity. Strategy and predictor are names."""
    return SearchConfig(
        strategy=identity["strategy"],
        population=identity["population"],
        exploration=identity["exploration"],
        surrogate=identity["surrogate"],
        seed=identity["seed"],
        predictor=identity.get("predictor", DEFAULT_PREDICTOR),
    )


def serialise_progress(progress: Progress) -> JsonObject:
    """Return the stored form of a run's counters."""
    return {
        "generation": progress.generation,
        "designs": progress.design_count,
        "solves": progress.solve_count,
        "idle_generations": progress.idle_generations,
        "seconds": progress.seconds,
        "best": progress.best,
    }


def parse_progress(stored: JsonObject) -> Progress:
    """Invert `serialise_progress`."""
    return Progress(
        generation=stored["generation"],
        design_count=stored["designs"],
        solve_count=stored["solves"],
        idle_generations=stored["idle_generations"],
        seconds=stored["seconds"],
        best=stored["best"],
    )


def serialise_run_metadata(metadata: RunMetadata) -> JsonObject:
    """Return a run's description as the journal and `result.json` hold it."""
    return {
        "problem": metadata.problem,
        "design_space": metadata.design_space,
        "family": metadata.family,
        "study": dict(metadata.study),
        "versions": dict(metadata.versions),
        "problem_metadata": metadata.problem_metadata,
    }


def parse_run_metadata(stored: JsonObject) -> RunMetadata:
    """Invert `serialise_run_metadata`."""
    return RunMetadata(
        problem=stored["problem"],
        design_space=stored["design_space"],
        family=stored.get("family"),
        study=stored["study"],
        versions=stored["versions"],
        problem_metadata=stored.get("problem_metadata"),
    )


def serialise_export_transform(transform: ExportTransform) -> JsonObject:
    """Return the stored form of the map from scored to exported coordinates."""
    return {
        "mirrored": transform.mirrored,
        "scale": transform.scale,
        "offset": list(transform.offset),
        "units": transform.units,
    }


def parse_export_transform(stored: JsonObject | None) -> ExportTransform:
    """Invert `serialise_export_transform`. A format-1 run has none, and exports as it scores."""
    if stored is None:
        return ExportTransform()
    x, y = stored["offset"]
    return ExportTransform(
        mirrored=stored["mirrored"], scale=stored["scale"], offset=(x, y), units=stored["units"]
    )


def serialise_metrics(definitions: Iterable[Metric]) -> JsonObject:
    """Return the label and unit of each metric, by name."""
    return {metric.name: {"label": metric.label, "unit": metric.unit} for metric in definitions}


def parse_metrics(stored: JsonObject) -> list[Metric]:
    """Invert `serialise_metrics`."""
    return [Metric(name, entry["label"], entry["unit"]) for name, entry in stored.items()]


def serialise_warnings(warnings: Iterable[ResultWarning]) -> list[JsonObject]:
    """Return warnings as the journal and `result.json` hold them."""
    return [{"code": warning.code, "message": warning.message} for warning in warnings]


def parse_warnings(stored: Iterable[JsonObject]) -> tuple[ResultWarning, ...]:
    """Invert `serialise_warnings`."""
    return tuple(ResultWarning(entry["code"], entry["message"]) for entry in stored)


def serialise_result(result: Result) -> JsonObject:
    """Return a result's status, metrics, message and warnings, for `result.json`."""
    return {
        "status": result.status,
        "metrics": dict(result.metrics),
        "message": format_message(result.message, result.warnings),
        "warnings": serialise_warnings(result.warnings),
    }


def format_message(message: str, warnings: Iterable[ResultWarning]) -> str:
    """Return the `message` of an output file: the result's message, then those of its warnings."""
    return "; ".join(filter(None, [message, *(warning.message for warning in warnings)]))
