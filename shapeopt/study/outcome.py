"""The results of a run, read from its journal alone."""

import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from shapeopt.geometry.shape import Shape
from shapeopt.protocols import Metric, Result, ResultWarning
from shapeopt.search.config import SearchConfig
from shapeopt.search.objectives import ObjectiveSpec
from shapeopt.study import serialization
from shapeopt.study.journal import Journal
from shapeopt.study.plan import ExportTransform, RunMetadata
from shapeopt.study.records import BASELINE_NAME, Design, HistoryRow
from shapeopt.study.serialization import JsonObject
from shapeopt.units import UNSPECIFIED

if TYPE_CHECKING:
    import pandas

AREA_METRIC = Metric("area", "Area", "{length}^2")
MAX_METRICS_IN_REPR = 4


@dataclass(frozen=True, kw_only=True, repr=False)
class EvaluatedDesign:
    """A design with the evaluator's figures for it.

    Attributes:
        design: Its id, generation and genome.
        shape: Its shape in the direction and units of the user's drawing, as it is exported.
        scored_shape: The same shape as the evaluator received it. Metrics refer to this one.
        fidelity: The fidelity of `metrics`.
        metrics: The evaluator's metrics, and `area`.
        message: Free text from the evaluator.
        warnings: Caveats on the metrics.
        verified: The results of the verification evaluators, by name.
    """

    design: Design
    shape: Shape
    scored_shape: Shape
    fidelity: str
    metrics: Mapping[str, float]
    message: str
    warnings: tuple[ResultWarning, ...]
    verified: Mapping[str, Result]

    def __repr__(self) -> str:
        values = [f"{name}={value:.4g}" for name, value in self.metrics.items()]
        shown = values[:MAX_METRICS_IN_REPR] + ["..."] * (len(values) > MAX_METRICS_IN_REPR)
        return f"<EvaluatedDesign {self.design.id} at {self.fidelity}: {', '.join(shown)}>"

    def to_json(self) -> JsonObject:
        """Return its entry in `result.json`."""
        return {
            "design": self.design.id,
            "generation": self.design.generation,
            "fidelity": self.fidelity,
            "metrics": dict(self.metrics),
            "message": serialization.format_message(self.message, self.warnings),
            "warnings": serialization.serialise_warnings(self.warnings),
            "units": self.shape.units,
            "genome": self.design.genome.tolist(),
            "verified": {n: serialization.serialise_result(r) for n, r in self.verified.items()},
        }


@dataclass(frozen=True, kw_only=True)
class FittedDesign:
    """The best design, approximated by lines and arcs and then scored again.

    Attributes:
        shape: The fitted shape, as it is exported.
        tolerance: The requested maximum deviation, in the exported units.
        line_count: Number of straight segments.
        arc_count: Number of circular arcs.
        deviation: The actual maximum deviation, in the exported units.
        result: Its result at the best design's fidelity. The metrics include `area`.
        feasible: Whether it satisfies every constraint, the geometric ones included.
    """

    shape: Shape = dataclasses.field(repr=False)
    tolerance: float
    line_count: int
    arc_count: int
    deviation: float
    result: Result = dataclasses.field(repr=False)
    feasible: bool

    def to_json(self) -> JsonObject:
        """Return its entry in `result.json`."""
        return {
            "tolerance": self.tolerance,
            "line_count": self.line_count,
            "arc_count": self.arc_count,
            "deviation": self.deviation,
            **serialization.serialise_result(self.result),
            "feasible": self.feasible,
        }


@dataclass(frozen=True, kw_only=True, repr=False)
class Outcome:
    """The results of a run.

    Attributes:
        folder: The run's directory.
        best: The best feasible design at the finest fidelity that has one, or None.
        baseline: The baseline at the same fidelity, or None.
        starts: The starting designs at the same fidelity, by name.
        front: With several objectives, the Pareto front, sorted by the first. Otherwise empty.
        fitted: The best design as lines and arcs, if the study sets `export.arc_tolerance`.
        history: Every request that has a result, in the order of the requests.
        objective_spec: The objectives and constraints.
        fidelities: The fidelities' names, cheapest first.
        generations: Number of generations.
        seconds: Wall time of the search.
        finished: Whether the search has reached the end of its budget.
        metadata: The problem's name, the study's settings and the library versions.
        search_config: The search's settings.
        encoder_identity: `Encoding.identity`.
        metric_definitions: Label and unit, by name, of the metrics that the evaluator describes.
        export_transform: Maps a scored shape to the user's direction and units.
    """

    folder: Path
    best: EvaluatedDesign | None
    baseline: EvaluatedDesign | None
    starts: Mapping[str, EvaluatedDesign]
    front: Sequence[EvaluatedDesign]
    fitted: FittedDesign | None
    history: Sequence[HistoryRow]
    objective_spec: ObjectiveSpec
    fidelities: tuple[str, ...]
    generations: int
    seconds: float
    finished: bool
    metadata: RunMetadata
    search_config: SearchConfig
    encoder_identity: str
    metric_definitions: Mapping[str, Metric]
    export_transform: ExportTransform

    def __repr__(self) -> str:
        best = "no feasible design"
        if self.best:
            names = (objective.metric for objective in self.objective_spec.objectives)
            best = "best " + ", ".join(f"{name}={self.best.metrics[name]:.4g}" for name in names)
        counts = f"{self.generations} generations, {len(self.solves)} solves"
        return f"<Outcome {self.folder.name!r}: {counts}, {best}>"

    @property
    def solves(self) -> list[Result]:
        """One result for each distinct shape and fidelity that the evaluator received."""
        solved = (row for row in self.history if not row.design.geometry_violation)
        return list(
            {(r.design.digest, r.request.fidelity_index): r.result for r in solved}.values()
        )

    def get_metric(self, name: str) -> Metric:
        """Return a metric's label and unit. An undescribed metric is labelled with its name."""
        return self.metric_definitions.get(name, Metric(name, name))

    def list_metrics(self) -> list[Metric]:
        """Return the definition of every metric that occurs in the history."""
        names = {name: None for row in self.history for name in row.metrics}
        return [self.get_metric(name) for name in names]

    def format_row(self, row: HistoryRow, extra: Mapping[str, object]) -> dict[str, object]:
        """Return a table row without genes: the fixed columns, then `extra`, then the metrics.

        A metric that has the name of an earlier column is prefixed with `metric_`.
        """
        request, design, result = row
        message = serialization.format_message(result.message.partition("\n")[0], result.warnings)
        columns = {
            "design": design.id,
            "generation": design.generation,
            "name": design.name,
            "fidelity": self.fidelities[request.fidelity_index],
            "status": result.status,
            "cpu_seconds": round(result.cpu_seconds, 4),
            "message": message,
            **extra,
        }
        metrics = row.metrics.items()
        return columns | {f"metric_{k}" if k in columns else k: value for k, value in metrics}

    def to_dataframe(self) -> pandas.DataFrame:
        """Return the history, with one row per design and fidelity.

        Returns:
            The columns of `history.csv`, and `stage`, `feasible` and `warnings` (codes, separated
            by spaces). Unlike the file, it includes the finalists' solves and genomes of any
            length. A failure's metrics are NaN. `attrs["metrics"]` holds labels and units.
        """
        import pandas

        rows = []
        for row in self.history:
            extra = {
                "stage": row.request.stage,
                "feasible": row.is_feasible(self.objective_spec),
                "warnings": format_warning_codes(row.result),
            }
            rows.append(self.format_row(row, extra))
        genomes = [row.design.genome for row in self.history]
        genes = np.full((len(genomes), max(map(len, genomes), default=0)), np.nan)
        for index, genome in enumerate(genomes):
            genes[index, : len(genome)] = genome
        frame = pandas.DataFrame(rows).join(pandas.DataFrame(genes).add_prefix("gene_"))
        frame.attrs["metrics"] = serialization.serialise_metrics(self.list_metrics())
        return frame

    def to_json(self) -> JsonObject:
        """Return the contents of `result.json`."""
        solves = self.solves
        return {
            "best": self.best and self.best.to_json(),
            "baseline": self.baseline and self.baseline.to_json(),
            "starts": {name: start.to_json() for name, start in self.starts.items()},
            "front": [member.to_json() for member in self.front],
            "fitted": self.fitted and self.fitted.to_json(),
            "objectives": serialization.serialise_objectives(self.objective_spec),
            "metric_definitions": serialization.serialise_metrics(self.list_metrics()),
            "export_transform": serialization.serialise_export_transform(self.export_transform),
            "evaluations": len(solves),
            "statuses": dict(Counter(row.result.status for row in self.history)),
            "generations": self.generations,
            "cpu_seconds": sum(result.cpu_seconds for result in solves),
            "wall_seconds": self.seconds,
            **serialization.serialise_run_metadata(self.metadata),
        }


def format_warning_codes(result: Result) -> str:
    """Return the distinct codes of a result's warnings, separated by spaces."""
    return " ".join(dict.fromkeys(warning.code for warning in result.warnings))


def read_outcome(journal: Journal, directory: Path) -> Outcome:
    """Return the results of a finished or running run.

    Args:
        journal: The run's journal.
        directory: The run's directory.
    """
    identity, progress = journal.get_identity(), journal.get_progress()
    spec = serialization.parse_objective_spec(identity, journal.get_point_count())
    fidelities, history = tuple(identity["fidelities"]), journal.read_history()
    transform = serialization.parse_export_transform(journal.get_metadata("export"))
    verification_keys = journal.get_metadata("verified") or ()

    def load_design(row: HistoryRow) -> EvaluatedDesign:
        shape = journal.get_shape(row.design.digest)
        verified = {key: journal.get_result(row.design.digest, key) for key in verification_keys}
        return EvaluatedDesign(
            design=row.design,
            shape=transform(shape),
            scored_shape=shape,
            fidelity=fidelities[row.request.fidelity_index],
            metrics=row.metrics,
            message=row.result.message,
            warnings=row.result.warnings,
            verified={key.partition(":")[0]: r for key, r in verified.items() if r},
        )

    feasible = [row for row in _select_finest_rows(history) if row.is_feasible(spec)]
    finest = max((row.request.fidelity_index for row in feasible), default=len(fidelities) - 1)
    contenders = [row for row in feasible if row.request.fidelity_index == finest]
    front = [load_design(row) for row in _find_pareto_front(contenders, spec)]
    references = {
        row.design.name: load_design(row)
        for row in history
        if row.design.name and row.result.ok and row.request.fidelity_index == finest
    }
    finished = bool(journal.get_metadata("finished"))
    external_generations = (
        r.design.generation + 1 for r in history if r.request.stage == "external"
    )
    return Outcome(
        folder=directory,
        best=front[0] if front else None,
        baseline=references.pop(BASELINE_NAME, None),
        starts=references,
        front=front if len(spec.objectives) > 1 else [],
        fitted=_read_fitted_design(journal, front[0], spec, transform) if front else None,
        history=history,
        objective_spec=spec,
        fidelities=fidelities,
        generations=max(progress.generation, max(external_generations, default=0)),
        seconds=journal.get_metadata("seconds") if finished else progress.seconds,
        finished=finished,
        metadata=serialization.parse_run_metadata(journal.get_metadata("about")),
        search_config=serialization.parse_search_config(identity),
        encoder_identity=identity["encoder"],
        metric_definitions=_read_metric_definitions(journal),
        export_transform=transform,
    )


def _select_finest_rows(history: Sequence[HistoryRow]) -> list[HistoryRow]:
    """Return each proposed shape's row at its finest fidelity, so that a failure there counts."""
    finest: dict[str, HistoryRow] = {}
    for row in history:
        if not row.design.name and not row.design.geometry_violation:
            held = finest.setdefault(row.design.digest, row)
            rank = row.request.fidelity_index, -row.design.id
            if rank > (held.request.fidelity_index, -held.design.id):
                finest[row.design.digest] = row
    return list(finest.values())


def _find_pareto_front(rows: list[HistoryRow], spec: ObjectiveSpec) -> list[HistoryRow]:
    """Return the rows that no other weakly dominates, sorted by the first objective."""
    scores = np.array([spec.compute_scores(spec.extract_values(row.metrics)) for row in rows])
    remaining = np.lexsort(-scores.T[::-1]) if rows else np.empty(0, int)
    front = []
    while len(remaining):
        front.append(rows[remaining[0]])
        remaining = remaining[(scores[remaining] > scores[remaining[0]]).any(axis=1)]
    return front


def _read_metric_definitions(journal: Journal) -> dict[str, Metric]:
    length_unit = journal.get_length_unit() or UNSPECIFIED
    definitions = {}
    stored = serialization.parse_metrics(journal.get_metadata("metrics") or {})
    for metric in (AREA_METRIC, *stored):
        is_unitless = length_unit == UNSPECIFIED and "{length}" in metric.unit
        unit = "" if is_unitless else metric.format_unit(length_unit)
        definitions[metric.name] = dataclasses.replace(metric, unit=unit)
    return definitions


def _read_fitted_design(
    journal: Journal, best: EvaluatedDesign, spec: ObjectiveSpec, transform: ExportTransform
) -> FittedDesign | None:
    stored = journal.get_metadata("fitted")
    if not stored or stored["source"] != best.design.digest:
        return None
    if (result := journal.get_result(stored["digest"], best.fidelity)) is None:
        return None
    shape = journal.get_shape(stored["digest"])
    result = dataclasses.replace(result, metrics={"area": shape.area, **result.metrics})
    is_valid = result.ok and not stored["geometry_violations"]
    return FittedDesign(
        shape=transform(shape),
        tolerance=stored["tolerance"] * transform.scale,
        line_count=stored["line_count"],
        arc_count=stored["arc_count"],
        deviation=stored["deviation"] * transform.scale,
        result=result,
        feasible=is_valid and not spec.compute_violation(spec.extract_values(result.metrics)),
    )
