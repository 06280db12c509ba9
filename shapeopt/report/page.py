"""Assembly of `report.html`, a single file that loads no other resource."""

import json
from collections.abc import Sequence
from pathlib import Path

import jinja2

from shapeopt.outputs import OutputDirectory
from shapeopt.report.animation import build_evolution_animation
from shapeopt.report.charts import build_convergence_chart, build_overlay_chart
from shapeopt.report.design_map import write_design_map
from shapeopt.report.figure_files import FigureWriter
from shapeopt.report.gallery import VIEWBOX_SIZE, build_gallery, list_ranked_designs
from shapeopt.report.metrics import format_number
from shapeopt.report.sections import Block, ReportSection, TextList
from shapeopt.report.summary import (
    build_constraint_table,
    build_failure_table,
    build_metric_table,
    format_gain,
    format_uncertainty,
    list_regressions,
)
from shapeopt.study.journal import Journal
from shapeopt.study.outcome import Outcome

REPORT_NAME = "report.html"


def write_report(
    outcome: Outcome, journal: Journal, problem_sections: Sequence[ReportSection] = ()
) -> Path:
    """Write a run's report and its figures into the run directory.

    Args:
        outcome: The run's results.
        journal: The run's journal, from which shapes are read.
        problem_sections: The sections that the run's problem adds. If one is a first screen, all
            of them precede the generic comparison with the baseline; otherwise they follow it.

    Returns:
        The path of `report.html`.

    Raises:
        InputError: If `report.html` exists and shapeopt did not write it.
    """
    outputs = OutputDirectory(outcome.folder)
    outputs.check_writable([REPORT_NAME])
    writer = FigureWriter(outputs)
    sections = sorted(problem_sections, key=lambda section: not section.is_first_screen)
    if sections and sections[0].is_first_screen:
        sections.append(_build_result_section(outcome, "Optimisation result", False))
    else:
        title = f"Shape optimisation: {outcome.folder.name}"
        sections.insert(0, _build_result_section(outcome, title, True))
    sections.append(_build_search_section(outcome, journal))
    has_map = bool(outcome.front or list_ranked_designs(outcome))
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("shapeopt.report", ""), autoescape=True, trim_blocks=True
    )
    environment.filters |= {
        "number": format_number,
        "kind": lambda block: type(block).__name__,
        "data_url": writer.write_figure,
    }
    page = environment.get_template("report.html.jinja").render(
        outcome=outcome,
        run_name=outcome.folder.name,
        sections=sections,
        map=write_design_map(outcome, journal, writer) if has_map else None,
        gallery=build_gallery(outcome, journal),
        viewbox_size=VIEWBOX_SIZE,
        failures=build_failure_table(outcome),
        study=json.dumps(outcome.metadata.study, indent=2, ensure_ascii=False),
    )
    path = outputs.write_text(REPORT_NAME, page)
    writer.remove_stale_files()
    return path


def _build_result_section(outcome: Outcome, title: str, is_first_screen: bool) -> ReportSection:
    """Compare the best design with the baseline."""
    best, constraints = outcome.best, build_constraint_table(outcome)
    if not best:
        text = "No design has met the constraints."
        return ReportSection(title=title, text=text, blocks=[constraints] if constraints else [])
    blocks: list[Block] = [build_overlay_chart(outcome), build_metric_table(outcome, best)]
    if is_first_screen and constraints:
        blocks.insert(1, constraints)
    if is_first_screen and (regressions := list_regressions(outcome)):
        blocks.append(TextList("Where the baseline is better", regressions))
    notes = [warning.message for warning in best.warnings]
    if notes := [note for note in dict.fromkeys([best.message, *notes]) if note]:
        blocks.append(TextList("Solver warnings", notes))
    fidelity = f"Scores are at the {best.fidelity} fidelity."
    text = " ".join(filter(None, [format_gain(outcome), fidelity, format_uncertainty(outcome)]))
    return ReportSection(title=title, text=text, blocks=blocks)


def _build_search_section(outcome: Outcome, journal: Journal) -> ReportSection:
    text = (
        f"{outcome.generations} generations and {len(outcome.solves)} evaluations in "
        f"{outcome.seconds / 60:.1f} minutes, over {outcome.metadata.design_space}."
    )
    blocks: list[Block] = []
    if best := outcome.best:
        blocks = [
            build_convergence_chart(outcome),
            build_evolution_animation(outcome, best, journal),
        ]
    return ReportSection(title="The search", text=text, blocks=blocks)
