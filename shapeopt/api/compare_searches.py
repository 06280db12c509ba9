"""Running one study with several encodings and strategies, for `compare search`."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from shapeopt.api.evolve import evolve
from shapeopt.api.running import list_input_files
from shapeopt.compare.search import (
    BenchmarkSummary,
    Trace,
    check_comparison_outputs,
    summarise_traces,
    write_comparison,
)
from shapeopt.errors import InputError, RunError, make_unknown_name_error
from shapeopt.outputs import OutputDirectory
from shapeopt.planning.overrides import StudyLike, load_problem
from shapeopt.problems import ProblemDefinition
from shapeopt.protocols import ProgressCallback
from shapeopt.study.journal import read_journal
from shapeopt.study.outcome import Outcome, read_outcome

SEARCHES: dict[str, Mapping[str, Any]] = {
    "rrae": {"encoding": "rrae"},
    "rrae-plain": {"encoding": "rrae", "surrogate": False},
    "vsvae": {"encoding": "vsvae", "surrogate": False},
    "dct": {"encoding": "dct", "surrogate": False},
    "dct-distance": {"encoding": "dct", "field": "distance", "surrogate": False},
    "pca": {"encoding": "pca", "field": "distance", "surrogate": False},
    "parametric": {"encoding": "parametric", "surrogate": False},
    "cma": {"encoding": "parametric", "strategy": "cma", "surrogate": False},
    "random": {"encoding": "parametric", "strategy": "random", "surrogate": False},
}
"""The keywords of `evolve` for each search. `rrae-plain` isolates the effect of the encoding."""


def compare_searches(
    folder: Path | str,
    study: StudyLike = None,
    *,
    searches: Sequence[str] = (),
    rivals_family: str | None = None,
    vsvae: Path | str | None = None,
    seeds: int = 5,
    progress: ProgressCallback | None = None,
    **options: Any,
) -> list[BenchmarkSummary]:
    """Run a study with several searches on equal budgets. The same call again resumes.

    Args:
        folder: Receives `search.csv`, `search.png` and a directory `<search>-<seed>` per run.
        study: A study file, its tables as a mapping, or None for the default problem.
        searches: Names from `SEARCHES`. The default is all that the study's shapes allow.
        rivals_family: The family of the searches without a trained encoder. The default is the
            study's own shapes, or else its problem's default family, or else its encoder's.
        vsvae: A trained model of that kind, which the search `vsvae` needs.
        seeds: Number of runs of each search.
        progress: Is called with the completed fraction and the name of the next run.
        **options: As for `evolve`.

    Returns:
        One summary per search, in the order of `searches`.

    Raises:
        InputError: If an argument is invalid, or an output would replace a foreign file.
        RunError: If the evaluator seems broken.
    """
    if seeds < 1:
        raise InputError(f"`seeds` must be at least 1, not {seeds}")
    definition = load_problem(study, options)
    family = rivals_family or _select_family(definition)
    keywords = {
        name: _build_keywords(SEARCHES[name], options, family, vsvae)
        for name in _select_searches(searches, definition, family, vsvae)
    }
    outputs = OutputDirectory(folder, inputs=list_input_files(definition))
    check_comparison_outputs(outputs)
    traces: dict[str, list[Trace]] = {name: [] for name in keywords}
    for index, (seed, name) in enumerate(itertools.product(range(seeds), keywords)):
        if progress:
            progress(index / (seeds * len(keywords)), f"{name}, seed {seed}")
        run_keywords = keywords[name] | {"seed": seed, "output": outputs.path / f"{name}-{seed}"}
        outcome = _run_search(study, run_keywords)
        traces[name].append(Trace.read_outcome(outcome))
    objective = outcome.objective_spec.objectives[0]
    sign = 1 if objective.maximize else -1
    write_comparison(traces, sign, outcome.get_metric(objective.metric), outputs)
    return summarise_traces(traces, sign)


def _select_family(definition: ProblemDefinition[Any]) -> str | None:
    """Return the family for the searches without an encoder; None for the study's own shapes."""
    shapes = definition.study.shapes
    if shapes.drawings or shapes.dataset:
        return None
    if shapes.family:
        return "+".join(shapes.family)
    is_problem_family = definition.owns_family(definition.family)
    return definition.get_default_family("dct") if is_problem_family else definition.family


def _select_searches(
    requested: Sequence[str],
    definition: ProblemDefinition[Any],
    family: str | None,
    vsvae: Path | str | None,
) -> list[str]:
    shapes = definition.study.shapes
    has_shapes = bool(
        family or shapes.drawings or shapes.dataset or definition.get_dataset_recipe()
    )

    def find_missing_input(name: str) -> str | None:
        encoding = SEARCHES[name]["encoding"]
        if encoding == "vsvae" and not vsvae:
            return "`vsvae`, a model that `train-encoder --model vsvae` wrote"
        if encoding == "parametric" and not family:
            return "a family of shapes: set `rivals_family`"
        if encoding in ("dct", "pca") and not has_shapes:
            return "shapes to learn from: set `rivals_family`, or name them in the study"
        return None

    names = list(dict.fromkeys(name.lower() for name in requested))
    for name in names:
        if name not in SEARCHES:
            raise make_unknown_name_error("search", name, SEARCHES)
        if missing := find_missing_input(name):
            raise InputError(f"the search {name} needs {missing}")
    return names or [name for name in SEARCHES if not find_missing_input(name)]


def _build_keywords(
    search: Mapping[str, Any],
    options: Mapping[str, Any],
    family: str | None,
    vsvae: Path | str | None,
) -> dict[str, Any]:
    """Return the keywords of `evolve`. Only the rrae searches use the study's own encoder."""
    keywords = {**options, **search}
    if search["encoding"] == "rrae":
        return keywords
    keywords |= {"encoder": None, "model": None}
    assignments: dict[str, object] = {"encoding.encoder": None, "encoding.model": None}
    if search["encoding"] == "vsvae":
        keywords["encoder"] = vsvae
    elif family := search.get("family", family):
        keywords["family"] = family
        assignments |= {"shapes.drawings": (), "shapes.dataset": None}
    return keywords | {"set": assignments}


def _run_search(study: StudyLike, keywords: Mapping[str, Any]) -> Outcome:
    try:
        return evolve(study, report=False, **keywords)
    except RunError:
        # A search that finished without a feasible design still has a row in the table.
        with read_journal(keywords["output"]) as journal:
            outcome = read_outcome(journal, keywords["output"])
        if not outcome.finished:
            raise
        return outcome
