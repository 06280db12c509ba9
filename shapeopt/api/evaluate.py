"""Scores drawings: the function behind `shapeopt evaluate`."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from shapeopt.cad import ReadConfig
from shapeopt.geometry.shape import Shape
from shapeopt.planning.evaluation import BatchEvaluation, Source
from shapeopt.planning.overrides import Assignments, StudyLike, load_problem
from shapeopt.problems.scores import ShapeEvaluation
from shapeopt.protocols import ProgressCallback


def evaluate(
    shapes: Source | Sequence[Source],
    evaluator: object = None,
    fidelity: str | None = None,
    *,
    study: StudyLike = None,
    set: Assignments = (),
    options: Mapping[str, object] | None = None,
    reading: ReadConfig | Mapping[str, Any] | None = None,
    force: bool = False,
    progress: ProgressCallback | None = None,
    **keywords: object,
) -> list[ShapeEvaluation]:
    """Score shapes or CAD files.

    Args:
        shapes: Shapes, CAD files, or directories of cases that were solved elsewhere.
        evaluator: A name, `file.py:name`, a function of a Shape, or an Evaluator. The default is
            the study's, else `flow`.
        fidelity: The default is `standard`, or the finest level if the evaluator has no such
            level or a study is given.
        study: A study file or its tables. Each shape is then scored as that study would score it:
            with its layers, units, evaluator and operating points.
        set: Values for any study key, as `TABLE.KEY=VALUE` strings or by dotted key.
        options: The evaluator's own options.
        reading: How files are read. Its fields, such as `units`, are also accepted as keywords.
        force: Whether an existing output file, such as the `picture`, may be replaced.
        progress: Receives the completed fraction and a line of detail.
        **keywords: The options of `shapeopt evaluate`, such as `tsr`, `speed` and `workers`.

    Returns:
        One entry for each shape and operating point. A failed solve is an entry whose `result`
        is not `ok`. With `write_case`, nothing is solved and the list is empty.

    Raises:
        InputError: If a file, keyword or value is invalid. Nothing has been solved then.
    """
    read_keywords = {key: keywords.pop(key) for key in ReadConfig.model_fields if key in keywords}
    if isinstance(reading, ReadConfig):
        reading = reading.model_dump(exclude_defaults=True)
    problem = load_problem(
        study,
        {**keywords, "evaluator": evaluator, "fidelity": fidelity},
        set,
        command="evaluate",
        evaluator_options=options,
    )
    batch = BatchEvaluation(
        problem,
        [shapes] if isinstance(shapes, Shape | str | os.PathLike) else list(shapes),
        reading=ReadConfig.from_keywords(**{**(reading or {}), **read_keywords}),
        follows_study=study is not None,
    )
    if directory := problem.study.evaluate.write_case:
        batch.write_cases(Path(directory))
        return []
    return batch.solve_shapes(force=force, report_progress=progress)
