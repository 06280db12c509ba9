"""The repair, baseline and training shapes of a rotor study."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from shapeopt.errors import InputError
from shapeopt.geometry.repair import Repair
from shapeopt.geometry.shape import Shape
from shapeopt.problems.drawings import build_drawings_recipe, make_symmetry_error
from shapeopt.problems.geometry import build_constraints, build_repair, get_piece_count
from shapeopt.problems.records import DatasetRecipe, DesignSpace, GeometrySetup
from shapeopt.problems.rotor import DEFAULT_DIAMETER, DEFAULT_SYMMETRY, rotor_repair
from shapeopt.problems.rotor.alignment import (
    CLOCKWISE,
    RotorAlignment,
    detect_symmetry_order,
    list_encoder_poses,
    scale_rotor,
)
from shapeopt.problems.rotor.definition import RotorProblem
from shapeopt.protocols import InvertibleEncoding
from shapeopt.study.plan import ExportTransform
from shapeopt.units import METRES_PER_UNIT, parse_length
from shapeopt_generators.blades import WALL
from shapeopt_generators.classic import sandia_rotor

MAX_WALL = 0.1
"""Wall thickness over diameter above which the default baseline is no rotor."""


def find_user_rotor(problem: RotorProblem, *, includes_starts: bool) -> RotorAlignment | None:
    """Align the user's own rotor: the baseline, else the first drawing, else the first start."""
    if problem.reference_drawing:
        return problem.find_alignment(problem.reference_drawing)
    shapes = problem.study.shapes
    sources: list[Path | Shape] = []
    for source in shapes.drawings:
        is_directory = isinstance(source, Path) and source.is_dir()
        sources += sorted(Path(str(source)).rglob("*")) if is_directory else [source]
    for source in (*sources, *(shapes.start if includes_starts else ())):
        with suppress(InputError):  # It is reported where the dataset or the starts are built.
            return problem.find_alignment(problem.read_shape(source))
    return None


def get_rotor_diameter(problem: RotorProblem) -> float:
    """Return the swept diameter in metres: the study's, else that of the user's rotor, else 1."""
    if problem.study.geometry.diameter:
        return parse_length(problem.study.geometry.diameter)
    alignment = None if problem.is_custom else find_user_rotor(problem, includes_starts=False)
    if alignment is None or alignment.rotor.units not in METRES_PER_UNIT:
        return DEFAULT_DIAMETER
    # Flattened arcs fall slightly short of the drawn circle.
    return float(f"{alignment.diameter * METRES_PER_UNIT[alignment.rotor.units]:.4g}")


def get_rotor_symmetry(problem: RotorProblem) -> int:
    """Return the order of symmetry: the study's, else that of the user's rotor, else 2.

    The rotors of a family are two-fold, whatever they are compared with.
    """
    study = problem.study
    if study.geometry.symmetry or study.shapes.family or study.encoding.kind == "parametric":
        return study.geometry.symmetry or DEFAULT_SYMMETRY
    alignment = find_user_rotor(problem, includes_starts=True)
    order = detect_symmetry_order(alignment.rotor) if alignment else DEFAULT_SYMMETRY
    is_single_blade = order == 1 and study.shapes.baseline is None
    return DEFAULT_SYMMETRY if is_single_blade else order


def build_rotor_geometry(problem: RotorProblem, space: DesignSpace) -> GeometrySetup:
    """Build the geometry of rotors that sweep the study's diameter, in metres."""
    study = problem.study
    if study.shapes.fixed_layers:
        raise InputError(
            'shapes.fixed_layers requires problem = "custom", because a rotor is rescaled'
        )
    defaults = rotor_repair(problem.diameter, problem.get_symmetry_order())
    repair = build_repair(study.geometry, "m", defaults)
    if study.shapes.baseline is not None and problem.reference_drawing:
        name = getattr(study.shapes.baseline, "name", "The baseline")
        baseline = problem.align_drawing(name, problem.reference_drawing, "m")
        if isinstance(space.encoding, InvertibleEncoding):
            _check_baseline_symmetry(problem)
    else:
        baseline = build_default_baseline(repair)
    piece_count = None
    if problem.reference_drawing:
        part = replace(problem.find_alignment(problem.reference_drawing).rotor, units="m")
        piece_count = get_piece_count(problem, space, repair, part)
    example = space.decode_example()
    if radius := space.attributes.get("swept_radius"):  # Variations of a drawing differ in size.
        example = example.scaled(radius / example.swept_radius)
    return GeometrySetup(
        units="m",
        repair=repair,
        constraints=build_constraints(problem, repair, "m", piece_count=piece_count),
        baseline=baseline,
        list_poses=partial(list_encoder_poses, example=example, symmetry=repair.symmetry),
        export_transform=_build_export_transform(problem),
    )


def _build_export_transform(problem: RotorProblem) -> ExportTransform | None:
    """Build the transform to the direction and units of the user's rotor, about the origin."""
    alignment = find_user_rotor(problem, includes_starts=True)
    if alignment is None:
        return None
    units = alignment.rotor.units if alignment.rotor.units in METRES_PER_UNIT else "m"
    return ExportTransform(
        mirrored=alignment.sense == CLOCKWISE, scale=1 / METRES_PER_UNIT[units], units=units
    )


def _check_baseline_symmetry(problem: RotorProblem) -> None:
    if problem.study.shapes.baseline is not None and problem.reference_drawing:
        order = detect_symmetry_order(problem.find_alignment(problem.reference_drawing).rotor)
        if order % problem.get_symmetry_order():
            raise make_symmetry_error(problem.get_symmetry_order(), order)


def build_default_baseline(repair: Repair) -> Shape:
    """Build the Sandia rotor with the diameter, wall thickness and shaft of the designs."""
    wall = (repair.sheet or repair.min_wall) / repair.diameter or WALL
    if wall > MAX_WALL:
        raise InputError(f"a wall of {wall:.2g} diameters leaves no rotor: check its units")
    return repair.add_shaft(sandia_rotor(wall=wall).scaled(repair.diameter))


def build_rotor_recipe(problem: RotorProblem) -> DatasetRecipe:
    """Build the recipe for variations of drawn rotors, aligned and with walls that pixels hold."""
    symmetry = problem.get_symmetry_order()
    _check_baseline_symmetry(problem)
    repair = rotor_repair(DEFAULT_DIAMETER, symmetry)

    def prepare(name: str, drawing: Shape) -> Shape:
        alignment = problem.find_alignment(drawing)
        order = detect_symmetry_order(alignment.rotor)
        if order > 1 and order % symmetry:
            raise InputError(f"it has {order}-fold symmetry, and the study {symmetry}-fold")
        return repair(scale_rotor(name, alignment, DEFAULT_DIAMETER))

    return build_drawings_recipe(problem, symmetry=symmetry, datum="origin", prepare=prepare)
