"""The result files of a run."""

import json

import numpy as np

from shapeopt.cad import write_shape
from shapeopt.geometry.shape import Shape
from shapeopt.outputs import RUN_OUTPUT_PATTERNS, OutputDirectory
from shapeopt.study.outcome import Outcome, format_warning_codes

BEST_SUFFIXES, FRONT_SUFFIXES = ("wkt", "dxf", "svg"), ("wkt", "dxf")
METRICS_NAME = "metric-definitions.csv"
OUTPUT_PATTERNS = (
    *RUN_OUTPUT_PATTERNS,
    METRICS_NAME,
    *(f"best-fitted.{suffix}" for suffix in BEST_SUFFIXES),
)
"""Glob patterns of the files that a run may write."""
MAX_GENES_IN_HISTORY = 64
MAX_FRONT_FILES = 50


def write_results(outcome: Outcome, outputs: OutputDirectory) -> None:
    """Write `result.json`, the tables and the CAD files, and remove those that are out of date.

    Raises:
        InputError: If a file would replace an input, or one that shapeopt did not write.
    """
    outputs.write_text("result.json", json.dumps(outcome.to_json(), indent=2) + "\n")
    outputs.write_table("history.csv", _build_history_rows(outcome))
    metrics = outcome.list_metrics()
    rows = [{"name": metric.name, "label": metric.label, "unit": metric.unit} for metric in metrics]
    outputs.write_table(METRICS_NAME, rows)
    if outcome.front:
        front = [{"design": member.design.id, **member.metrics} for member in outcome.front]
        outputs.write_table("front.csv", front)
    else:
        outputs.remove_files("front.csv")
    shapes = _collect_shapes(outcome)
    with outputs.stage_files() as staging_directory:
        for name, shape in shapes.items():
            write_shape(shape, staging_directory / name)
    for pattern in ("best*", "front/*"):  # A problem writes its own `best-*` files after this.
        outputs.remove_files(pattern, keep=shapes)


def _collect_shapes(outcome: Outcome) -> dict[str, Shape]:
    """Return the shapes to export, by file name."""
    shapes: dict[str, Shape] = {}
    for stem, design in (("best", outcome.best), ("best-fitted", outcome.fitted)):
        if design:
            shapes |= {f"{stem}.{suffix}": design.shape for suffix in BEST_SUFFIXES}
    count = min(len(outcome.front), MAX_FRONT_FILES)
    for index in np.linspace(0, len(outcome.front) - 1, count).round().astype(int):
        member = outcome.front[index]
        for suffix in FRONT_SUFFIXES:
            shapes[f"front/design-{member.design.id}.{suffix}"] = member.shape
    return shapes


def _build_history_rows(outcome: Outcome) -> list[dict[str, object]]:
    """The finalists' solves are left out, so that extending a run only appends generations."""
    history = [row for row in outcome.history if row.request.stage != "final"]
    has_warnings = any(row.result.warnings for row in history)
    rows = []
    for row in history:
        extra = {"warnings": format_warning_codes(row.result)} if has_warnings else {}
        genes = row.design.genome.tolist() if len(row.design.genome) <= MAX_GENES_IN_HISTORY else []
        rows.append(outcome.format_row(row, extra) | {f"gene_{i}": g for i, g in enumerate(genes)})
    return rows
