"""The records that pass between a problem definition and the generic code."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from shapeopt.geometry.constraints import GeometricConstraints
    from shapeopt.geometry.repair import Repair
    from shapeopt.geometry.shape import Shape
    from shapeopt.problems.scores import ShapeEvaluation
    from shapeopt.protocols import Encoding, ProgressCallback, Result
    from shapeopt.study.plan import ExportTransform
    from shapeopt.workers.batch import Solve

EXAMPLE_CANDIDATE_COUNT = 8


@dataclass(frozen=True, kw_only=True)
class BuildContext:
    """Where a study keeps the dataset and encoder that it builds.

    Attributes:
        run_directory: The run's directory.
        before_building: Call it before building a file that is not in `run_directory` yet. It
            raises InputError if the directory holds a run that was made without that file.
        report_progress: Receives the progress of long work.
    """

    run_directory: Path
    before_building: Callable[[], None]
    report_progress: ProgressCallback


@dataclass(frozen=True, kw_only=True)
class DatasetRecipe:
    """How to write the training shapes of a study, once for each distinct recipe.

    Attributes:
        settings: JSON data that holds every setting that affects the dataset.
        sources: Files, directories and shapes whose content affects the dataset.
        write: Writes the dataset to a path, and reports its progress.
    """

    settings: object
    sources: Sequence[Path | Shape] = ()
    write: Callable[[Path, ProgressCallback], object]


@dataclass(frozen=True, kw_only=True)
class DesignSpace:
    """An encoding, with what is known of the shapes behind it.

    Attributes:
        encoding: Maps genomes to shapes.
        description: A noun phrase for messages and the report.
        attributes: Those of the encoding's dataset, such as `family` and `datum`.
        pixel_size: Resolution of the decoded shapes in their units; 0 if they are exact.
        is_trained: Whether the study itself trained the encoder.
    """

    encoding: Encoding
    description: str
    attributes: Mapping[str, Any] = field(default_factory=dict)
    pixel_size: float = 0.0
    is_trained: bool = False

    def decode_example(self) -> Shape:
        """Decode a shape that has the typical size and units."""
        shapes = self.encoding.decode(self.encoding.examples[:EXAMPLE_CANDIDATE_COUNT])
        return max(shapes, key=lambda shape: shape.area)


@dataclass(frozen=True, kw_only=True)
class GeometrySetup:
    """The geometry of a study.

    Attributes:
        units: Length unit of the shapes that are scored.
        repair: Applied to every decoded shape. It may be of a subclass of `Repair`.
        constraints: Checked after the repair and before a solve.
        baseline: The design to beat, as it is scored.
        list_poses: Maps a shape as it is scored to candidate placements in the encoder's frame.
        encodes_baseline: Whether a baseline that the study names joins the first generation. The
            encoding must then be able to reproduce it.
        export_transform: Maps a scored shape to the direction and units of the user's drawing.
    """

    units: str
    repair: Repair
    constraints: GeometricConstraints
    baseline: Shape | None
    list_poses: Callable[[Shape], list[Shape]]
    encodes_baseline: bool = True
    export_transform: ExportTransform | None = None


@dataclass(frozen=True, kw_only=True)
class EvaluationRequest:
    """One shape that `evaluate` has read.

    Attributes:
        name: The file's path, or `shape N` for an object.
        shape: The shape as drawn.
        notes: What was assumed or omitted in reading the file.
        study_units: Length unit of the study's designs if the shape is to be scored as that study
            would score it; None without a study.
        keeps_solver_files: Whether a solver's case is kept by default, as on the command line.
    """

    name: str
    shape: Shape
    notes: tuple[str, ...] = ()
    study_units: str | None = None
    keeps_solver_files: bool = False


@dataclass(frozen=True, kw_only=True)
class EvaluationTask:
    """The solves behind one entry of `evaluate`. The solves of all tasks run concurrently.

    Attributes:
        solves: Each holds an evaluator, a shape and a fidelity.
        finish: Combines their results, in the same order, into the entry.
        label: Distinguishes the task among those of one shape; usable in a file name.
    """

    solves: Sequence[Solve]
    finish: Callable[[Sequence[Result]], ShapeEvaluation]
    label: str = ""


@dataclass(frozen=True)
class TextTable:
    """A table for the terminal.

    Attributes:
        rows: Each row is a name followed by one value, or None, for each column.
        columns: Format specification of each value column, by heading.
        title: Heading of the name column.
    """

    rows: Sequence[Sequence[object]]
    columns: Mapping[str, str]
    title: str = ""
