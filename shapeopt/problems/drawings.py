"""A study's own drawings: their units, and the dataset that is made from them."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from shapeopt.errors import InputError
from shapeopt.geometry.shape import Shape
from shapeopt.geometry.symmetry import MAX_ORDER, detect_symmetry, find_symmetry_centre
from shapeopt.problems.base import ProblemDefinition
from shapeopt.problems.records import DatasetRecipe
from shapeopt.protocols import ProgressCallback
from shapeopt.units import METRES_PER_UNIT, UNSPECIFIED

log = logging.getLogger(__name__)


def convert_units(shape: Shape, units: str) -> Shape:
    """Convert a drawing to `units`. One that declares no units is taken to be in them already."""
    if shape.units in METRES_PER_UNIT and units in METRES_PER_UNIT:
        return shape.in_units(units)
    if shape.units not in (units, UNSPECIFIED):
        log.warning("A drawing in %s is taken to be in %s units.", shape.units, units)
    return replace(shape, units=units)


def detect_drawn_symmetry(problem: ProblemDefinition[Any]) -> int:
    """Return the order of symmetry of the study's own part, if that is its only drawing, else 1.

    Further drawings may differ on purpose, and a circular part has no order to keep.
    """
    shapes = problem.study.shapes
    if len(shapes.drawings) != 1 or shapes.baseline not in (None, shapes.drawings[0]):
        return 1
    order = detect_symmetry(problem.reference_drawing).order if problem.reference_drawing else 1
    return 1 if order == MAX_ORDER else order


def find_drawn_centre(
    problem: ProblemDefinition[Any], part: Shape | None, order: int
) -> tuple[float, float] | None:
    """Find the centre of the study's symmetry in the drawing of its own part.

    Args:
        problem: Supplies the study.
        part: The baseline or the only drawing.
        order: The order of the study's symmetry.

    Returns:
        The centre; None if there is no symmetry or part, or if a drawing that is not the
        baseline is only one sector of the pattern.

    Raises:
        InputError: If the baseline lacks that symmetry, so that repair would change it.
    """
    if order == 1 or part is None:
        return None
    centre = find_symmetry_centre(part, order)
    if centre is None and problem.study.shapes.baseline is not None:
        raise make_symmetry_error(order, detect_symmetry(replace(part, marks=())).order)
    return centre


def make_symmetry_error(order: int, baseline_order: int) -> InputError:
    """Build the error for a study whose symmetry its baseline lacks."""
    actual = f"{baseline_order}-fold" if baseline_order > 1 else "no rotational"
    return InputError(
        f"geometry.symmetry = {order}, but the baseline has {actual} symmetry, so repair would "
        "turn it into another part: correct or remove the key"
    )


def build_default_recipe(problem: ProblemDefinition[Any]) -> DatasetRecipe:
    """Build the recipe for variations of the study's drawings that keep its symmetry."""
    order = problem.get_symmetry_order()
    centre = find_drawn_centre(problem, problem.reference_drawing, order)
    # Variations are symmetric about the datum, and every symmetry leaves the centroid fixed.
    datum = "centroid" if centre and any(centre) else "auto"
    return build_drawings_recipe(problem, symmetry=order, datum=datum)


def build_drawings_recipe(
    problem: ProblemDefinition[Any],
    *,
    symmetry: int,
    datum: str = "auto",
    prepare: Callable[[str, Shape], Shape] | None = None,
) -> DatasetRecipe:
    """Build the recipe for a dataset of the baseline, the drawings and variations of them.

    Args:
        problem: Supplies the study and how its drawings are read.
        symmetry: Order of the rotational symmetry about the datum that variations keep.
        datum: The point of each drawing that is moved to the origin.
        prepare: Maps each drawing's name and shape to the shape that is rasterised.
    """
    shapes, reading = problem.study.shapes, problem.get_read_config()
    sources = list(filter(None, (shapes.baseline, *shapes.drawings)))

    def write_dataset(path: Path, report_progress: ProgressCallback) -> None:
        from shapeopt.dataset.drawings import format_dataset_summary, write_drawings_dataset

        dataset = write_drawings_dataset(
            path,
            list(dict.fromkeys(sources)),
            count=shapes.count,
            symmetry=symmetry,
            datum=datum,
            reading=reading,
            prepare=prepare,
            progress=report_progress,
        )
        for line in format_dataset_summary(dataset):
            log.info("%s", line)

    settings = list_dataset_settings(problem, symmetry, is_aligned=prepare is not None)
    if datum != "auto" and prepare is None:
        settings.append(datum)
    return DatasetRecipe(settings=settings, sources=sources, write=write_dataset)


def list_dataset_settings(
    problem: ProblemDefinition[Any], symmetry: int, *, is_aligned: bool
) -> list[object]:
    """List the settings whose hash names a run's dataset.

    The layout is part of the run format: a stored run finds its dataset by that name.

    Args:
        problem: Supplies the study and how its drawings are read.
        symmetry: Order of the rotational symmetry of the dataset's shapes.
        is_aligned: Whether the problem moves or scales drawings before they are rasterised.
    """
    shapes, config = problem.study.shapes, problem.get_read_config()
    reading = {key: getattr(config, key) for key in ("default_units", "layers", "marks", "wall")}
    reading |= config.model_dump(exclude_defaults=True)
    families = [name if isinstance(name, str) else repr(name.parameters) for name in shapes.family]
    return [families, shapes.count, reading, symmetry, is_aligned]
