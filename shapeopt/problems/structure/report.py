"""The report's section on a part: mass saved, safety factor, and each load case's stress field."""

from functools import partial

from shapeopt.problems.structure.picture import draw_stress_field
from shapeopt.report.sections import Block, Chart, KeyFigure, ReportSection, Table, TextList
from shapeopt.report.summary import build_constraint_table, list_regressions
from shapeopt.study.outcome import EvaluatedDesign, Outcome
from shapeopt_surrogates.stress import StressEvaluator
from shapeopt_surrogates.stress.conditions import list_load_cases

PICTURE_FIDELITY = "standard"
MODEL_LIMITS = (
    "The analysis is linear, static and in the plane of the drawing.",
    "Buckling is not checked. Slender members in compression need that check, also out of plane.",
    "Fatigue, contact, bolt preload and the part's own weight are not modelled.",
)


def build_structure_section(outcome: Outcome, evaluator: StressEvaluator) -> list[ReportSection]:
    """Build the section for a run's best design; none if the run has no feasible design."""
    best, baseline = outcome.best, outcome.baseline
    if best is None:
        return []
    limit = next(
        (c.high for c in outcome.objective_spec.constraints if c.metric == "stress_max"), None
    )
    strength = evaluator.material.yield_strength or limit
    basis = "yield strength" if evaluator.material.yield_strength else "stress limit"
    peak = best.metrics["stress_max"]
    detail = f"baseline: {baseline.metrics['stress_max']:.4g} MPa" if baseline else ""
    figures = [KeyFigure("Peak stress", f"{peak:.4g} MPa", detail)]
    if baseline:
        figures.insert(0, _describe_mass_saving(best, baseline))
    if strength:
        detail = f"against the {basis} of {strength:g} MPa"
        figures.append(KeyFigure("Safety factor", f"{strength / peak:.2f}", detail))
    first_chart, *charts = _build_stress_charts(best, baseline, evaluator)
    blocks: list[Block] = [first_chart, _build_case_table(best, baseline, evaluator, strength)]
    if constraints := build_constraint_table(outcome):
        blocks.append(constraints)
    limits = [*list_fidelity_warnings(outcome), *list_regressions(outcome), *MODEL_LIMITS]
    blocks.append(TextList("Limits of this result", limits))
    text = f"Plane {evaluator.plane}, {evaluator.thickness:g} mm thick."
    return [
        ReportSection(
            title="Structural part",
            text=text,
            key_figures=figures,
            blocks=blocks,
            is_first_screen=True,
        ),
        ReportSection(title="Stress fields", blocks=charts),
    ]


def list_fidelity_warnings(outcome: Outcome) -> list[str]:
    """Return a warning if the best design meets the constraints only on a coarser mesh."""
    if not outcome.best or outcome.best.fidelity == outcome.fidelities[-1]:
        return []
    return [
        f"NOT VERIFIED: no design met the constraints at the fidelity {outcome.fidelities[-1]}. "
        f"The mesh at {outcome.best.fidelity} can underestimate the peak stress."
    ]


def format_mass_saving(best: EvaluatedDesign, baseline: EvaluatedDesign) -> str:
    """Return the fraction of the baseline's mass that the best design saves, as a percentage."""
    return f"{1 - best.metrics['area'] / baseline.metrics['area']:z.1%}"


def _describe_mass_saving(best: EvaluatedDesign, baseline: EvaluatedDesign) -> KeyFigure:
    name, unit = ("mass", "kg") if "mass" in best.metrics else ("area", f"{best.shape.units}²")
    detail = f"{best.metrics[name]:.5g} {unit}; baseline: {baseline.metrics[name]:.5g} {unit}"
    return KeyFigure("Mass saved", format_mass_saving(best, baseline), detail)


def _build_stress_charts(
    best: EvaluatedDesign, baseline: EvaluatedDesign | None, evaluator: StressEvaluator
) -> list[Chart]:
    designs = {"best": best} | ({"baseline": baseline} if baseline else {})
    solutions = {
        key: evaluator.solve_shape(design.scored_shape, PICTURE_FIDELITY)
        for key, design in designs.items()
    }
    max_stress = max(design.metrics["stress_max"] for design in designs.values())
    cases, charts = list_load_cases(evaluator.loads), []
    for index, case in enumerate(cases):
        for key, solution in solutions.items():
            title = "Stress in the best design" if key == "best" else "Stress in the baseline"
            draw = partial(
                draw_stress_field,
                solution=solution,
                case=index,
                max_stress=best.metrics["stress_max"] if key == "best" else max_stress,
                outline=baseline.scored_shape if baseline and key == "best" else None,
            )
            charts.append(
                Chart(
                    name=f"stress-{key}-{index + 1}",
                    title=f"{title}: {case}" if len(cases) > 1 else title,
                    draw=draw,
                    height=5.0,
                )
            )
    return charts


def _build_case_table(
    best: EvaluatedDesign,
    baseline: EvaluatedDesign | None,
    evaluator: StressEvaluator,
    strength: float | None,
) -> Table:
    cases, columns = list_load_cases(evaluator.loads), []
    for case in cases:
        suffix = f"_{case}" if len(cases) > 1 else ""
        stress = best.metrics[f"stress_max{suffix}"]
        columns.append(
            (
                stress,
                baseline.metrics[f"stress_max{suffix}"] if baseline else None,
                strength / stress if strength else None,
                best.metrics[f"displacement{suffix}"],
            )
        )
    displacement = f"Displacement ({best.scored_shape.units})"
    labels = ("Peak stress (MPa)", "In the baseline (MPa)", "Safety factor", displacement)
    return Table(
        title="Load cases",
        header=("", *(cases if len(cases) > 1 else ["All loads"])),
        rows=list(zip(labels, *columns, strict=True)),
        caption=f"Solved at the fidelity {best.fidelity}. The worst case governs.",
    )
