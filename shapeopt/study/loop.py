"""The loop of a run: tell, ask, decode, repair, solve.

A generation's results are told a fixed number of generations after it was asked for, in the order
asked. The workers therefore never wait for the slowest solve, and yet the history depends only on
the plan. Each generation is journalled in one transaction, with the state needed to resume.
"""

import dataclasses
import math
import time
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from shapeopt.arrays import FloatArray
from shapeopt.geometry.shape import Shape
from shapeopt.protocols import DescriptiveEncoding, ProgressCallback, Result
from shapeopt.search.candidates import seed_global_generators
from shapeopt.search.multifidelity import FidelityRecord
from shapeopt.search.search import Search
from shapeopt.search.space import SearchSpace
from shapeopt.study.budget import compute_spent_fraction, count_finalists, is_budget_spent
from shapeopt.study.evaluation_cache import EvaluationCache
from shapeopt.study.failures import (
    RECHECK_FAILURE_COUNT,
    ConsecutiveFailureCounter,
    SolverError,
    make_solver_error,
)
from shapeopt.study.journal import Journal
from shapeopt.study.plan import Plan
from shapeopt.study.records import BASELINE_NAME, Design, Request, get_metrics
from shapeopt.study.refinement import RefinementSession

EXTRA_LAG_PER_FIDELITY = 3  # Finer solves take longer, and get more generations to finish.

type NewDesigns = Mapping[int, tuple[Design, Shape]]


def build_search(plan: Plan) -> tuple[SearchSpace, Search]:
    """Return a plan's search space and a search at its first generation.

    Raises:
        InputError: If the strategy or predictor is unknown, or does not suit the problem.
    """
    encoding = plan.encoding
    describe = encoding.compute_descriptors if isinstance(encoding, DescriptiveEncoding) else None
    space = SearchSpace(encoding.examples, plan.starts.seed_genomes, describe)
    return space, Search(space, plan.problem.objective_spec, plan.search_config)


class Loop:
    """Advances a run from the state in its journal. Constructing it writes nothing.

    Args:
        plan: The run's plan.
        journal: The run's journal, whose identity matches the plan.
        cache: Obtains the results.
        report_progress: Is called after each generation.

    Attributes:
        progress: The run's counters.
        pending: The requests whose results the search has not taken yet.
    """

    def __init__(
        self,
        plan: Plan,
        journal: Journal,
        cache: EvaluationCache,
        report_progress: ProgressCallback,
    ) -> None:
        self._plan, self._problem = plan, plan.problem
        self._journal, self._cache, self._report_progress = journal, cache, report_progress
        self._space, self._search = build_search(plan)
        self._failures = ConsecutiveFailureCounter()
        self.progress = journal.get_progress()
        self.pending: list[Request] = []
        self._start_time = time.monotonic() - self.progress.seconds

    @property
    def elapsed_seconds(self) -> float:
        """Wall time of the run, earlier invocations included."""
        return time.monotonic() - self._start_time

    def run_to_completion(self) -> None:
        """Run to the end of the budget, the final stages included."""
        self.start_search()
        for _ in self.iter_steps():
            pass

    def request_references(self, elite_ids: Sequence[int] = ()) -> None:
        """Begin a history, unless the journal has one: request the baseline and starting designs.

        Args:
            elite_ids: Stored designs that the search is told about in its next generation.
        """
        if self._journal.get_metadata("search"):
            return
        for key, result in self._plan.starts.results.items():
            self._journal.add_result(*key, result, inherited=True)
        stored = self._journal.list_reference_designs()
        new = {} if stored else self._build_reference_designs()
        generation, finest = self.progress.generation, len(self._problem.fidelities) - 1
        requests = [
            Request(
                design=design.id,
                fidelity_index=index,
                due=self._get_due_generation(generation - 1, index),
                stage="reference",
            )
            for design in stored or [design for design, _ in new.values()]
            for index in (range(finest + 1) if design.name == BASELINE_NAME else [finest])
        ]
        requests += [Request(design=id_, fidelity_index=0, due=generation) for id_ in elite_ids]
        self._record_requests(new, requests)

    def start_search(self) -> None:
        """Restore the search from the journal, and submit its pending requests."""
        journal = self._journal
        self.request_references()
        journal.remove_final_stages()
        journal.set_metadata("finished", False)
        self._failures = ConsecutiveFailureCounter.restore_state(journal.get_metadata("streak"))
        generation, state = self.progress.generation, journal.get_metadata("search")
        records = [
            self._build_record(
                journal.get_design(id_), journal.count_told_fidelities(id_, generation)
            )
            for id_ in Search.list_record_ids(state)
        ]
        self._search.restore_state(state, records)
        self.pending = journal.list_pending_requests(generation)
        self._submit_requests(self.pending, {})

    def iter_steps(self) -> Iterator[None]:
        """Run to the end of the budget, and yield whenever new requests are pending.

        A step never waits for a result that was not pending at the previous yield.

        Raises:
            SolverError: If the evaluator seems broken. Its pending failures are then retried
                when the run resumes.
        """
        try:
            lag = self._search.lag
            while not is_budget_spent(self._plan, self.progress, self.elapsed_seconds, lag):
                self._run_generation()
                yield
            yield from self._iter_final_steps()
        except SolverError:
            self._journal.remove_failures(map(self._get_result_key, self.pending))
            self._journal.set_metadata("nothing solved", not self._journal.find_cheapest_success())
            self._journal.commit()
            raise

    def add_requests(self, requests: Sequence[Request]) -> int:
        """Journal requests for stored designs, and return how many of them need a new solve."""
        solve_count = 0
        for request in requests:
            design = self._journal.get_design(request.design)
            if not design.geometry_violation:
                index, fidelity = request.fidelity_index, self._get_fidelity(request)
                solve_count += not self._journal.is_cached(design.digest, index, fidelity)
            self._journal.add_request(request)
        return solve_count

    def _build_reference_designs(self) -> NewDesigns:
        baseline = self._problem.baseline
        shapes = ({BASELINE_NAME: baseline} if baseline else {}) | dict(self._plan.starts.shapes)
        designs = {}
        for id_, (name, shape) in enumerate(shapes.items()):
            genome, digest, area = np.empty(0), shape.digest, shape.area
            design = Design(
                id=id_, generation=-1, name=name, genome=genome, digest=digest, area=area
            )
            designs[id_] = design, shape
        return designs

    def _run_generation(self) -> None:
        generation, config = self.progress.generation, self._plan.search_config
        starts = self._plan.starts
        genomes = [*starts.seed_genomes, *starts.extra_genomes] if generation == 0 else []
        first_id = self.progress.design_count + len(genomes)
        asked_ids = range(first_id, first_id + config.population - len(genomes))
        with seed_global_generators(config.seed, generation):
            self._tell_results(generation)
            if asked_ids:
                genomes += list(self._space.to_genomes(self._search.ask(generation, asked_ids)))
            promotions = self._search.select_promotions(generation, len(self._problem.fidelities))
        self._cache.collect_results()
        new = self._decode_designs(np.array(genomes))
        requests = [
            Request(
                design=id_, fidelity_index=index, due=self._get_due_generation(generation, index)
            )
            for id_, index in promotions + [(id_, 0) for id_ in new]
        ]
        self.progress.generation += 1
        self._record_requests(new, requests)
        self._show_progress()

    def _iter_final_steps(self) -> Iterator[None]:
        """Take the last results, promote the finalists, and refine.

        None of this enters the stored search state, so an extended run equals an uninterrupted one.
        """
        for due in sorted({request.due for request in self.pending}):
            self._tell_results(due)
        solve_count = self.progress.solve_count
        for index, count in count_finalists(self._problem).items():
            self._show_progress(f"solving the elites at {self._problem.fidelities[index]}")
            self.pending = [
                Request(design=id_, fidelity_index=index, stage="final")
                for id_ in self._search.select_finalists(index, count)
            ]
            solve_count += self.add_requests(self.pending)
            self._submit_requests(self.pending, {})
            yield
            self._tell_results(0)
        if self._plan.refiner:
            budget = self._plan.budget
            session = RefinementSession(
                problem=self._problem,
                journal=self._journal,
                cache=self._cache,
                generation=self.progress.generation,
                solve_limit=(budget.solves or math.inf) - solve_count,
                deadline=self._start_time + 3600 * (budget.hours or math.inf),
                show_detail=self._show_progress,
            )
            self._plan.refiner.refine_designs(session)
        self._journal.set_metadata("finished", True)
        self._journal.set_metadata("seconds", self.elapsed_seconds)
        self._journal.commit()

    def _decode_designs(self, genomes: FloatArray) -> NewDesigns:
        shapes, generation = self._plan.decode_genomes(genomes), self.progress.generation
        pairs = enumerate(zip(genomes, shapes, strict=True), self.progress.design_count)
        return {
            id_: (self._problem.build_design(shape, id_, generation, genome), shape)
            for id_, (genome, shape) in pairs
        }

    def _record_requests(self, new: NewDesigns, requests: Sequence[Request]) -> None:
        """Journal designs, requests and the search's state in one transaction, then submit."""
        progress, journal = self.progress, self._journal
        with journal.open_transaction():
            for design, shape in new.values():
                journal.add_design(design, shape)
            new_solve_count = self.add_requests(requests)
            progress.solve_count += new_solve_count
            progress.design_count += len(new)
            progress.idle_generations = 0 if new_solve_count else progress.idle_generations + 1
            progress.seconds = self.elapsed_seconds
            journal.set_progress(progress)
            journal.set_metadata("streak", self._failures.serialise_state())
            journal.set_metadata("search", self._search.serialise_state())
        self.pending += requests
        self._submit_requests(requests, new)

    def _submit_requests(self, requests: Sequence[Request], new: NewDesigns) -> None:
        for request in requests:
            design, shape = new.get(request.design) or (
                self._journal.get_design(request.design),
                None,
            )
            self._cache.submit_design(design, self._get_fidelity(request), shape)

    def _tell_results(self, generation: int) -> None:
        due = [request for request in self.pending if request.due <= generation]
        later = [request for request in self.pending if request.due > generation]
        records = []
        for request in due:
            design, result = self._wait_for_request(request, self._failures)
            if design.name == BASELINE_NAME and not result.ok:
                raise make_solver_error("the baseline failed", result)
            if request.stage != "reference":
                records.append(self._build_record(design, request.fidelity_index + 1))
                self._update_best(self._get_fidelity(request), records[-1].values[-1])
        self._require_working_solver(later)
        self.pending = later
        self._search.tell(records)

    def _require_working_solver(self, later: Sequence[Request]) -> None:
        """Wait for a solve to succeed after the latest failures, before they count as such."""
        failures = dataclasses.replace(self._failures)
        for request in later:
            if failures.count and request.fidelity_index == 0:
                self._wait_for_request(request, failures)
        if failures.count < RECHECK_FAILURE_COUNT:
            return
        key = self._journal.find_cheapest_success()
        if key and (result := self._cache.solve_again(*key)) and not result.ok:
            cause = f"{failures.count} designs in a row failed, and then one that had been solved"
            raise make_solver_error(cause, result)

    def _wait_for_request(
        self, request: Request, failures: ConsecutiveFailureCounter
    ) -> tuple[Design, Result]:
        design, fidelity = self._journal.get_design(request.design), self._get_fidelity(request)
        result = self._cache.wait_for_result(design, fidelity)
        # A cached result says nothing about the evaluator's present state.
        if not (
            design.geometry_violation
            or self._journal.is_repeat(design, request.fidelity_index, fidelity)
        ):
            failures.record_result(result, self._plan.budget.failures_in_a_row)
        return design, result

    def _build_record(self, design: Design, fidelity_count: int) -> FidelityRecord:
        spec, fidelities = self._problem.objective_spec, self._problem.fidelities[:fidelity_count]
        results = [self._cache.wait_for_result(design, fidelity) for fidelity in fidelities]
        return FidelityRecord(
            id=design.id,
            point=self._space.to_points(design.genome),
            values=[spec.extract_values(get_metrics(design, r)) if r.ok else None for r in results],
            geometry_violation=design.geometry_violation,
            area_violations=self._problem.compute_area_violations(design.area),
        )

    def _get_fidelity(self, request: Request) -> str:
        return self._problem.fidelities[request.fidelity_index]

    def _get_result_key(self, request: Request) -> tuple[str, str]:
        return self._journal.get_design(request.design).digest, self._get_fidelity(request)

    def _get_due_generation(self, generation: int, fidelity_index: int) -> int:
        return generation + 1 + self._search.lag + EXTRA_LAG_PER_FIDELITY * fidelity_index

    def _update_best(self, fidelity: str, values: FloatArray | None) -> None:
        spec, best = self._problem.objective_spec, self.progress.best
        if values is not None and not spec.compute_violation(values):
            select_better = max if spec.objectives[0].maximize else min
            best[fidelity] = select_better(float(values[0]), best.get(fidelity, float(values[0])))

    def _show_progress(self, activity: str = "") -> None:
        progress = self.progress
        detail = activity or f"generation {progress.generation}, {progress.solve_count} solves"
        if progress.best:
            scores = ", ".join(f"{value:.4g} {name}" for name, value in progress.best.items())
            detail += f"; best {self._problem.objective_spec.metrics[0]} {scores}"
        self._report_progress(compute_spent_fraction(self._plan, progress), detail)
