"""The sections of a rotor's report: a first screen for a client, then energy, loads and flow."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from shapeopt.errors import InputError
from shapeopt.outputs import OutputDirectory
from shapeopt.problems.rotor import charts
from shapeopt.problems.rotor.definition import RotorProblem
from shapeopt.problems.rotor.diagnostics import (
    PARKED_FIDELITY,
    RotorDiagnostics,
    get_azimuth_curve,
    run_diagnostics,
)
from shapeopt.problems.rotor.drawing import build_rotor_drawing
from shapeopt.problems.rotor.solvers import build_operating_point
from shapeopt.problems.rotor.turbine import sections as turbine_sections
from shapeopt.problems.rotor.turbine.characteristics import TorqueCharacteristic
from shapeopt.problems.rotor.turbine.specification import TurbineSpecification
from shapeopt.problems.rotor.turbine.summary import format_site
from shapeopt.protocols import Result, get_point_values
from shapeopt.report.charts import list_compared_designs
from shapeopt.report.metrics import format_metric_heading, format_number
from shapeopt.report.sections import Block, KeyFigure, ReportSection, Table, TextList
from shapeopt.report.summary import build_constraint_table, format_gain, list_regressions
from shapeopt.study.journal import Journal
from shapeopt.study.outcome import Outcome
from shapeopt.units import parse_length
from shapeopt_surrogates.flow import VALIDATED_TSR, FlowEvaluator

SOLVER_METRICS = frozenset({"cp", "tsr", "reynolds", "cells"})
"""Both built-in flow solvers return these."""
MAX_CHARTED_TSR = 1.4
CLIENT_WARNING_CODES = frozenset(
    {
        "generator_stall",
        "generator_overspeed",
        "torque_curve_extrapolated",
        "no_end_loss_data",
        "runaway_not_reached",
    }
)
"""The warnings that the first screen shows. All warnings appear with the optimisation result."""


def build_rotor_sections(
    problem: RotorProblem, outcome: Outcome, journal: Journal
) -> list[ReportSection]:
    """Build the sections of a run that a built-in flow solver scored; none for any other run."""
    solver = _find_design_solver(problem, outcome)
    if not (solver and outcome.best):
        return []
    metadata = outcome.metadata.problem_metadata
    specification = None
    if isinstance(metadata, dict) and "turbine" in metadata:
        specification = TurbineSpecification.model_validate(metadata["turbine"])
    fidelity = "standard" if outcome.best.fidelity in ("standard", "fine") else "draft"
    diagnostics, characteristics = {}, {}
    for label, _, design in list_compared_designs(outcome):
        stored = journal.get_result(design.design.digest, design.fidelity, arrays=True)
        assert stored
        solved = run_diagnostics(
            design.scored_shape,
            solver,
            fidelity,
            OutputDirectory(outcome.folder),
            includes_curves=not specification,
        )
        diagnostics[label] = _prefer_stored_curves(solved, stored)
        if specification:
            characteristics[label] = TorqueCharacteristic.from_arrays(stored.arrays)
    sections = [_build_aerodynamics_section(outcome, diagnostics, solver, fidelity, specification)]
    if specification:
        key_figures = turbine_sections.build_key_figures(outcome, characteristics, specification)
        sections[:0] = [
            turbine_sections.build_energy_section(outcome, characteristics, specification),
            turbine_sections.build_loads_section(outcome, specification),
        ]
    else:
        key_figures = _build_point_figures(problem, outcome)
    losses = charts.list_aerodynamic_losses(diagnostics)
    if problem.is_custom:  # Its shapes have no known size, so the generic first screen stays.
        aerodynamics = sections[-1]
        blocks = [*aerodynamics.blocks, *_build_loss_list(outcome, losses)]
        return [replace(aerodynamics, blocks=blocks)]
    return [_build_first_screen(problem, outcome, key_figures, losses, specification), *sections]


def _find_design_solver(problem: RotorProblem, outcome: Outcome) -> FlowEvaluator | None:
    """Return the flow solver at the run's first running point; None if it cannot solve that."""
    best = outcome.best
    if not (best and problem.owns_evaluator() and best.metrics.keys() >= SOLVER_METRICS):
        return None
    count = outcome.objective_spec.point_count
    ratios, reynolds_numbers = (
        get_point_values(best.metrics, n, count) for n in ("tsr", "reynolds")
    )
    points = [point for point in zip(ratios, reynolds_numbers, strict=False) if point[0]]
    try:
        return FlowEvaluator(*points[0]) if points else None
    except InputError:
        return None


def _prefer_stored_curves(diagnostics: RotorDiagnostics, stored: Result) -> RotorDiagnostics:
    """Use the curves of the evaluation that scored the design, where it has them."""
    updates = {"running_torque": get_azimuth_curve(stored) or diagnostics.running_torque}
    arrays = {name: list(map(float, array)) for name, array in stored.arrays.items()}
    if "sweep_tsr" in arrays:
        points = zip(arrays["sweep_tsr"], arrays["sweep_ct"], strict=True)
        updates["power"] = [(tsr, tsr * ct) for tsr, ct in points if tsr <= MAX_CHARTED_TSR]
    if "static_ct" in arrays:
        updates["static_torque"] = list(
            zip(arrays["static_angle"], arrays["static_ct"], strict=True)
        )
    return diagnostics.model_copy(update=updates)


def _build_aerodynamics_section(
    outcome: Outcome,
    diagnostics: Mapping[str, RotorDiagnostics],
    solver: FlowEvaluator,
    fidelity: str,
    specification: TurbineSpecification | None,
) -> ReportSection:
    assert outcome.best
    method = f"Solved for this report with flow at {fidelity}."
    power_method, subject = method, f"Solved for this report with flow at {PARKED_FIDELITY}."
    if specification:
        power_method = "From the solves that scored the rotors."
        count = specification.stage_count
        subject = f"The mean of the {count} stages." if count > 1 else "The parked rotor."
    is_mirrored = outcome.export_transform.mirrored
    blocks = [
        *charts.build_flow_figures(outcome.best.scored_shape, solver, fidelity, is_mirrored),
        charts.build_power_chart(diagnostics, power_method),
        charts.build_running_torque_chart(diagnostics, solver.tsr),
        charts.build_forming_chart(diagnostics, method),
    ]
    if diagnostics["best"].static_torque:
        blocks.insert(-1, charts.build_static_torque_chart(diagnostics, subject))
    text = (
        f"Two-dimensional URANS at a Reynolds number of {format_number(solver.reynolds, 3)}. Cp is "
        "shaft power over the stream's power through the swept area, and the tip-speed ratio (TSR) "
        "is the tip's speed over the stream's."
    )
    return ReportSection(title="Aerodynamics", text=text, blocks=blocks)


def _build_point_figures(problem: RotorProblem, outcome: Outcome) -> list[KeyFigure]:
    """Return Cp, and for a single operating point its power and rpm, of a run without a site."""
    assert outcome.best
    tsr, point_count = outcome.best.metrics["tsr"], outcome.objective_spec.point_count

    def build_figure(label: str, factor: float, unit: str) -> KeyFigure:
        texts = {
            name: f"{format_number(factor * design.metrics['cp'], 3)}{unit}"
            for name, _, design in list_compared_designs(outcome)
        }
        detail = f"baseline {texts['baseline']}" if "baseline" in texts else ""
        return KeyFigure(label, texts["best"], detail)

    if point_count > 1:
        return [build_figure(f"Power coefficient Cp, mean of {point_count} points", 1, "")]
    figures = [build_figure(f"Power coefficient Cp at TSR {tsr:g}", 1, "")]
    # The baseline file, which may have set the diameter, need not exist any more.
    options, diameter = (
        problem.study.evaluator.get_options(),
        2 * outcome.best.scored_shape.swept_radius,
    )
    if point := build_operating_point(problem, options, diameter):
        label = f"Shaft power in {point.fluid} at {point.speed:g} m/s, {point.height:g} m tall"
        figures.append(build_figure(label, point.compute_power(1.0), " W"))
        figures.append(KeyFigure("Rotor speed", f"{format_number(point.compute_rpm(tsr), 3)} rpm"))
    return figures


def _build_loss_list(outcome: Outcome, losses: Sequence[str]) -> list[TextList]:
    if not outcome.baseline:
        return []
    nowhere = "At none of the solved tip-speed ratios, and not in starting."
    return [TextList("Where the baseline is better", list(losses) or [nowhere])]


def _restore_start_speed_row(table: Table, problem: RotorProblem, outcome: Outcome) -> Table:
    """Show a constraint on `start_speed` as the study states it, and not as its `starting_ct`."""
    constraints = problem.study.constraints
    if "start_speed" not in constraints or not (limit := constraints["start_speed"].max):
        return table
    row = [format_metric_heading(outcome, "start_speed"), f"\N{LESS-THAN OR EQUAL TO} {limit:g}"]
    for *_, design in list_compared_designs(outcome)[::-1]:
        speed = design.metrics.get("start_speed")
        is_met = speed is not None and speed <= limit
        row.append(
            f"{'none' if speed is None else f'{speed:.2f}'}: {'met' if is_met else 'not met'}"
        )
    index = list(constraints).index("start_speed")
    return replace(table, rows=[*table.rows[:index], row, *table.rows[index + 1 :]])


def _build_first_screen(
    problem: RotorProblem,
    outcome: Outcome,
    key_figures: Sequence[KeyFigure],
    losses: Sequence[str],
    specification: TurbineSpecification | None,
) -> ReportSection:
    assert outcome.best
    study, rotor = problem.study, outcome.best.scored_shape
    height = None if study.geometry.height is None else parse_length(study.geometry.height)
    height = specification.height if specification else height
    is_air = (study.evaluator.fluid or "air") == "air"
    title = f"{'Wind' if is_air else 'Water'} rotor, {2 * rotor.swept_radius:.3g} m across"
    title += f" and {height:.3g} m tall" if height else ""
    baseline_name = "Sandia's two-bucket Savonius rotor of the same size"
    if study.shapes.baseline is not None:
        is_file = isinstance(study.shapes.baseline, Path)
        baseline_name = getattr(study.shapes.baseline, "name", "") if is_file else "the given shape"
    sentences = [format_site(specification)] if specification else []
    if outcome.baseline:
        sentences += [format_gain(outcome), f"The baseline is {baseline_name}."]
    limits = [
        "This is a 2D simulation, not a measurement. Published gains shrank in the wind tunnel.",
        f"2D overpredicts static torque, and power above TSR {VALIDATED_TSR[1]:g}."
        + ("" if specification else " Losses at the rotor's ends are not included."),
    ]
    if specification:
        limits.append("The loads are a first check, not a certification.")
    drawing = build_rotor_drawing(
        rotor,
        outcome.baseline.scored_shape if outcome.baseline else None,
        is_mirrored=outcome.export_transform.mirrored,
        stream="wind" if is_air else "water",
        height=height,
        stage_count=study.turbine.stages,
    )
    blocks: list[Block] = [drawing]
    if constraints := build_constraint_table(outcome):
        blocks.append(_restore_start_speed_row(constraints, problem, outcome))
    if warnings := [w.message for w in outcome.best.warnings if w.code in CLIENT_WARNING_CODES]:
        blocks.append(TextList("Warnings", [f"{text[0].upper()}{text[1:]}." for text in warnings]))
    blocks += _build_loss_list(outcome, [*list_regressions(outcome), *losses])
    blocks.append(TextList("Limits of this result", limits))
    return ReportSection(
        title=title,
        text=" ".join(sentences),
        key_figures=key_figures,
        blocks=blocks,
        is_first_screen=True,
    )
