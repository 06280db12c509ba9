"""A run that the caller drives: by ask and tell, or with an outside optimiser."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from shapeopt.arrays import FloatArray
from shapeopt.errors import InputError, make_unknown_name_error
from shapeopt.evaluators.result_parser import parse_result
from shapeopt.geometry.shape import Shape
from shapeopt.protocols import Encoding, Result
from shapeopt.study.evaluation_cache import EvaluationCache
from shapeopt.study.journal import Journal
from shapeopt.study.loop import Loop
from shapeopt.study.outcome import Outcome, read_outcome
from shapeopt.study.plan import Plan
from shapeopt.study.records import Design, Request
from shapeopt.study.refinement import add_area


@dataclass(frozen=True)
class ExternalEvaluator:
    """Stands in for the evaluator of a study whose results all arrive through `tell`."""

    fidelities: tuple[str, ...] = ("standard",)

    def evaluate(self, shape: Shape, fidelity: str) -> Result:
        """Refuse: only the caller can score a shape."""
        raise InputError("the study has no `evaluator`: give its results to `tell`")


@dataclass(frozen=True, kw_only=True, eq=False)
class DesignCandidate:
    """A shape that awaits its result.

    Attributes:
        id: The design's number in the run's history.
        name: `baseline` or a starting design's name for a reference shape, or else empty.
        fidelity: The fidelity at which to evaluate it.
        shape: The repaired shape.
        genome: (dimension,) genes. It is empty for a reference shape.
    """

    id: int
    name: str
    fidelity: str
    shape: Shape = field(repr=False)
    genome: FloatArray = field(repr=False)


class StudySession:
    """An open run. `shapeopt.open_study` makes one.

    Every result is journalled at once, so the same call resumes the run after any interruption.

    Attributes:
        encoding: Maps genomes to unrepaired shapes.
        fidelities: The fidelities' names, cheapest first.
        directory: The run's directory.
    """

    def __init__(
        self,
        plan: Plan,
        journal: Journal,
        directory: Path,
        get_cache: Callable[[], EvaluationCache] | None,
    ) -> None:
        # A refiner calls the evaluator itself, which ask and tell cannot express.
        self._plan, self._journal = dataclasses.replace(plan, refiner=None), journal
        self._get_cache = get_cache
        self._loop = Loop(self._plan, journal, EvaluationCache(journal, None), lambda *_: None)
        self._steps: Iterator[None] | None = None
        self._asked: set[tuple[str, str]] = set()
        self._final_outcome: Outcome | None = None
        self.encoding: Encoding = plan.encoding
        self.fidelities = plan.problem.fidelities
        self.directory = directory

    def __repr__(self) -> str:
        counts = f"{self.dimension} genes, {self._loop.progress.solve_count} solves"
        return f"<StudySession {self.directory.name!r}: {counts}>"

    @property
    def dimension(self) -> int:
        """Length of a genome."""
        return self.encoding.dimension

    @property
    def examples(self) -> FloatArray:
        """(n, dimension) genomes that decode well, as initial points for an outside optimiser."""
        return np.array(self.encoding.examples, dtype=float)

    @property
    def bounds(self) -> tuple[FloatArray, FloatArray]:
        """The (dimension,) lower and upper bounds of each gene among the examples."""
        return self.examples.min(axis=0), self.examples.max(axis=0)

    @property
    def outcome(self) -> Outcome:
        """The results so far. It stays available after the `with` block."""
        return self._final_outcome or read_outcome(self._journal, self.directory)

    def ask(self) -> list[DesignCandidate]:
        """Return the shapes to evaluate next.

        Candidates that have not been told are returned again, also after a resume. Once all have
        been told, the search advances. Repeated shapes, and shapes that violate a geometric
        constraint, are never returned, so the number of candidates varies.

        Returns:
            The candidates, or an empty list when the budget is spent.

        Raises:
            RunError: If the results told so far are almost all failures.
        """
        self._require_open()
        with threadpool_limits(1):
            if self._steps is None:
                self._loop.start_search()
                self._steps = self._loop.iter_steps()
                # The reference shapes go out with the first generation, unless it depends on them.
                if not self._loop.progress.generation and all(r.due for r in self._loop.pending):
                    next(self._steps)
            candidates = self._list_untold_candidates()
            while not candidates and next(self._steps, False) is None:
                candidates = self._list_untold_candidates()
        self._journal.commit()
        self._asked = {(candidate.shape.digest, candidate.fidelity) for candidate in candidates}
        return candidates

    def tell(self, candidate: DesignCandidate, result: Mapping[str, object] | Result) -> None:
        """Journal a candidate's result.

        Args:
            candidate: One of those that the latest `ask` returned.
            result: Its metrics by name, or a Result. A failure is `{"status": "diverged"}` or a
                failed Result; a metric that is NaN makes one too.

        Raises:
            InputError: If the candidate awaits no result, or a success lacks a metric that the
                objectives or constraints name.
        """
        self._require_open()
        if not isinstance(candidate, DesignCandidate):
            raise InputError(f"`candidate` must come from ask(), and it is {candidate!r:.60}")
        key = candidate.shape.digest, candidate.fidelity
        if key not in self._asked:
            raise InputError(f"{candidate!r} has been told already, or is from another study")
        if not isinstance(result, Mapping | Result):
            raise InputError(f"`result` must be metrics by name or a Result, not {result!r:.60}")
        parsed = parse_result(result, "`result`")
        required = self._plan.problem.objective_spec.metrics
        missing = [name for name in required if name not in ("area", *parsed.metrics)]
        if missing and parsed.ok:
            raise InputError(f"`result` has no metric {missing[0]!r}: it is {result!r:.200}")
        self._journal.add_result(*key, parsed)
        self._journal.commit()
        self._asked.remove(key)

    def decode_genomes(self, genomes: ArrayLike) -> list[Shape]:
        """Return the repaired shapes, exactly as they would be scored. Nothing is journalled.

        Args:
            genomes: (n, dimension) genes, or (dimension,) for one design.

        Raises:
            InputError: If the array has another shape, or a value that is not finite.
        """
        with threadpool_limits(1):
            return list(self._plan.decode_genomes(self._check_genomes(genomes)))

    def evaluate_genomes(self, genomes: ArrayLike, fidelity: str | None = None) -> list[Result]:
        """Decode, repair and solve genomes in parallel, and add them to the run's history.

        A shape that has been solved before is not solved again, so a seeded optimiser resumes by
        replaying its calls. The solves count towards the budget, which does not limit this method.

        Args:
            genomes: (n, dimension) genes, or (dimension,) for one design.
            fidelity: One of `fidelities`. The default is the cheapest.

        Returns:
            One result per genome. The metrics of a success include `area`. A shape that violates
            a geometric constraint is `invalid`.

        Raises:
            InputError: If the study has no evaluator, or an argument is invalid.
        """
        self._require_open()
        if self._get_cache is None:
            raise InputError("evaluate_genomes needs an `evaluator`: name one in open_study")
        fidelity = fidelity or self.fidelities[0]
        if fidelity not in self.fidelities:
            raise make_unknown_name_error("fidelity", fidelity, self.fidelities)
        index, rows = self.fidelities.index(fidelity), self._check_genomes(genomes)
        self._loop.request_references()
        designs = self._record_external_designs(rows, index)
        references = self._journal.list_reference_designs()
        awaited = [d for d in references if self._journal.has_request(d.id, index)] + designs
        cache = self._get_cache()
        for design in awaited:
            cache.submit_design(design, fidelity)
        results = [add_area(design, cache.wait_for_result(design, fidelity)) for design in awaited]
        self._journal.commit()
        return results[len(awaited) - len(designs) :]

    def close(self) -> Outcome:
        """Keep the outcome, and refuse further work. `open_study` calls this on exit."""
        self._final_outcome = self.outcome
        return self._final_outcome

    def _require_open(self) -> None:
        if self._final_outcome:
            raise InputError("the study is closed: use it inside the `with` block of open_study")

    def _list_untold_candidates(self) -> list[DesignCandidate]:
        candidates: dict[tuple[str, str], DesignCandidate] = {}
        for request in self._loop.pending:
            design = self._journal.get_design(request.design)
            key = design.digest, self.fidelities[request.fidelity_index]
            if not (
                design.geometry_violation or key in candidates or self._journal.get_result(*key)
            ):
                candidates[key] = DesignCandidate(
                    id=design.id,
                    name=design.name,
                    fidelity=key[1],
                    shape=self._journal.get_shape(design.digest),
                    genome=design.genome.copy(),
                )
        return list(candidates.values())

    def _check_genomes(self, genomes: ArrayLike) -> FloatArray:
        expected = f"`genomes` must be an (n, {self.dimension}) array of finite numbers"
        try:
            rows = np.atleast_2d(np.asarray(genomes, dtype=float))
        except (TypeError, ValueError) as error:
            raise InputError(f"{expected}: {error}") from None
        if rows.ndim != 2 or rows.shape[1] != self.dimension or not len(rows):
            raise InputError(f"{expected}, and its shape is {np.shape(genomes)}")
        if not np.isfinite(rows).all():
            raise InputError(f"{expected}, and it holds {rows[~np.isfinite(rows)][0]}")
        return rows

    def _record_external_designs(self, genomes: FloatArray, fidelity_index: int) -> list[Design]:
        """Journal a batch as one generation. A genome that was given before keeps its design."""
        journal, progress = self._journal, self._loop.progress
        shapes, designs = self.decode_genomes(genomes), []
        generation = journal.get_metadata("external generations") or 0
        with journal.open_transaction():
            for genome, shape in zip(genomes, shapes, strict=True):
                design_id = journal.get_next_design_id()
                design = self._plan.problem.build_design(shape, design_id, generation, genome)
                if stored := journal.find_external_design(design):
                    design = stored
                else:
                    journal.add_design(design, shape)
                    journal.set_metadata("external generations", generation + 1)
                    progress.design_count = design_id + 1
                if not journal.has_request(design.id, fidelity_index):
                    request = Request(
                        design=design.id, fidelity_index=fidelity_index, stage="external"
                    )
                    progress.solve_count += self._loop.add_requests([request])
                designs.append(design)
            progress.seconds = self._loop.elapsed_seconds
            journal.set_progress(progress)
        return designs
