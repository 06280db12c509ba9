"""The messages that a pool, a runner and a worker exchange."""

from dataclasses import KW_ONLY, dataclass

from shapeopt.geometry.shape import Shape

LOG_NAME = "solver.log"
TRY_LATER_STATUS = 75  # EX_TEMPFAIL in sysexits.h.


@dataclass(frozen=True)
class Job:
    """One evaluation request.

    Attributes:
        name: Stem of the attempt directories `<name>.1`, `<name>.2` and so on.
        shape: The design.
        fidelity: One of the evaluator's fidelity levels.
        keep_directory: Whether a successful attempt also keeps its directory and reports its log.
        required_metrics: A result that lacks one of these has the status `crashed`.
        evaluator_index: Which evaluator to use, in a pool that was opened with several.
    """

    name: str
    shape: Shape
    fidelity: str
    _: KW_ONLY
    keep_directory: bool = False
    required_metrics: tuple[str, ...] = ()
    evaluator_index: int = 0


class TryLater(Exception):
    """Raised by an evaluator that is temporarily unavailable, as when no licence is free.

    The job is retried with exponential back-off. No failure is recorded for the design.
    """
