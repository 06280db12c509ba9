"""A run's directory: its lock, and the choice between resuming, replacing and refusing its run."""

import itertools
import math
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from shapeopt.errors import InputError
from shapeopt.evaluators.fingerprint import (
    Fingerprint,
    compute_fingerprint_parts,
    mark_solver_outputs,
)
from shapeopt.outputs import JOURNAL_NAME, OutputDirectory
from shapeopt.search.config import SearchConfig
from shapeopt.search.search import ELITE_COUNT
from shapeopt.study import serialization
from shapeopt.study.changes import (
    compare_evaluator,
    describe_identity_changes,
)
from shapeopt.study.evaluation_cache import EvaluationCache
from shapeopt.study.execution import ATTEMPTS_DIRECTORY, ExecutionConfig, open_cache
from shapeopt.study.export import OUTPUT_PATTERNS
from shapeopt.study.journal import Journal, open_database, open_journal
from shapeopt.study.loop import Loop, build_search
from shapeopt.study.outcome import read_outcome
from shapeopt.study.plan import Plan
from shapeopt.study.records import HistoryRow
from shapeopt.study.warm_start import rank_rows
from shapeopt.workers.attempts import remove_unfinished_attempts

LOCK_NAME = "lock"
SUPERSEDED_DIRECTORY = "superseded"
RECHECK_DESIGN_COUNT = 3
SCORE_TOLERANCE = 1e-6  # Relative.

# The metadata key of a `force` or `reevaluate` invocation that has not completed.
_UNFINISHED_KEY = "unfinished invocation"


class RunDirectory:
    """A locked run directory. `lock_run_directory` makes one.

    Attributes:
        path: The directory.
        outputs: Writes its files.
    """

    def __init__(self, path: Path, inputs: Sequence[Path]) -> None:
        self.path, self._inputs = path, inputs
        self.outputs = OutputDirectory(path, inputs=inputs)

    def check_outputs(self) -> None:
        """Raise InputError if an output of the run would replace an input or a foreign file."""
        self.outputs.check_writable(OUTPUT_PATTERNS)

    def read_search_config(self) -> SearchConfig | None:
        """Return the search settings of the stored run, or None if it has no successful solve."""
        if not (self.path / JOURNAL_NAME).exists():
            return None
        with open_journal(self.path) as journal:
            if not journal.find_cheapest_success():
                return None
            return serialization.parse_search_config(journal.get_identity())

    def make_changed_settings_error(self, changes: str) -> InputError:
        """Return the refusal to resume the stored run with other settings."""
        return InputError(
            f"{self.path} holds a run with other settings ({changes}): choose another `output`, "
            "or replace the run with `force=True`"
        )

    @contextmanager
    def open_run(
        self, plan: Plan, execution: ExecutionConfig, *, force: bool, reevaluate: bool
    ) -> Iterator[Journal]:
        """Yield the journal in which `plan` runs: a new one, or the stored one to resume.

        With `force` or `reevaluate`, the stored run and its outputs stay as they are until the
        first successful solve. If the block raises after that, the same arguments resume the run.

        Args:
            plan: The plan to run.
            execution: Where a format-1 run's best designs are solved again, if its journal cannot
                show that the evaluator is unchanged.
            force: Whether to replace a stored run.
            reevaluate: Whether to discard a stored run's scores and solve its elites again.

        Raises:
            InputError: If the stored run has other settings or another evaluator.
        """
        build_search(plan)  # Refuses an unsuitable strategy before anything is written.
        self.outputs.create()
        with open_journal(self.path) as journal:
            remove_unfinished_attempts(self.path / ATTEMPTS_DIRECTORY)
            self._prepare_journal(journal, plan, execution, force, reevaluate)
            yield journal
            journal.set_metadata(_UNFINISHED_KEY, None)
            journal.commit()

    def _prepare_journal(
        self,
        journal: Journal,
        plan: Plan,
        execution: ExecutionConfig,
        force: bool,
        reevaluate: bool,
    ) -> None:
        invocation = "force" if force else "reevaluate" if reevaluate else None
        if not journal.get_identity():
            self._clear_run(journal, plan, invocation)
            return
        identity = serialization.serialise_identity(plan)
        changed_settings = describe_identity_changes(journal.get_identity(), identity)
        comparison = compare_evaluator(journal, plan.problem.evaluator)
        is_unchanged = not changed_settings and not comparison.changes
        unfinished = journal.get_metadata(_UNFINISHED_KEY)
        is_interrupted = is_unchanged and unfinished == invocation
        if not journal.find_cheapest_success():
            if force or not is_unchanged or journal.get_metadata("nothing solved"):
                self._clear_run(journal, plan, invocation)
            else:
                _store_plan(journal, plan, invocation, _track_fingerprint(journal, plan))
        elif force and not (is_interrupted and _is_within_budget(journal, plan)):
            self._check_journal_is_not_input()
            journal.detach(keep_contents=False, before_replacing=self._remove_outputs)
            _store_plan(journal, plan, invocation, _track_fingerprint(journal, plan))
        elif changed_settings.keys() - ({"fidelities"} if reevaluate else set()):
            raise self.make_changed_settings_error("; ".join(changed_settings.values()))
        elif reevaluate and not is_interrupted:
            self._start_reevaluation(journal, plan)
        elif comparison.changes:
            raise self._make_changed_evaluator_error("; ".join(comparison.changes))
        else:
            fingerprint = journal.get_metadata("fingerprint")
            if journal.format_version == 1:
                fingerprint = compute_fingerprint_parts(plan.problem.evaluator)
            if comparison.unverified:
                self._recheck_scores(journal, plan, execution)
                fingerprint = _mark_outputs(fingerprint, plan)
            _store_plan(journal, plan, unfinished, fingerprint)

    def _make_changed_evaluator_error(self, changes: str) -> InputError:
        return InputError(
            f"the evaluator has changed since the run in {self.path} ({changes}), so its scores "
            "cannot be reused: continue with `reevaluate=True`, which solves the elites again, "
            "choose another `output`, or replace the run with `force=True`"
        )

    def _clear_run(self, journal: Journal, plan: Plan, invocation: str | None) -> None:
        """Start a run in place of one that has no successful solve, and so nothing to keep."""
        self.outputs.remove_files()
        journal.clear_tables()
        _store_plan(journal, plan, invocation, _track_fingerprint(journal, plan))

    def _start_reevaluation(self, journal: Journal, plan: Plan) -> None:
        """Keep the designs and counters, drop every score, and request the elites again."""
        elite_ids = sorted({row.design.id for row in _select_elite_rows(journal, ELITE_COUNT)})
        journal.detach(keep_contents=True, before_replacing=self._archive_run)
        journal.remove_evaluations()
        progress = journal.get_progress()
        progress.best, progress.idle_generations = {}, 0
        journal.set_progress(progress)
        for name in ("search", "finished", "verified", "fitted"):
            journal.set_metadata(name, None)
        _store_plan(journal, plan, "reevaluate", _track_fingerprint(journal, plan))
        loop = Loop(plan, journal, EvaluationCache(journal, None), lambda *_: None)
        loop.request_references(elite_ids)

    def _recheck_scores(self, journal: Journal, plan: Plan, execution: ExecutionConfig) -> None:
        """Solve the best designs again, and raise InputError if a score differs."""
        fidelities = plan.problem.fidelities
        with open_cache(plan, journal, self.path, execution) as cache:
            for row in _select_elite_rows(journal, RECHECK_DESIGN_COUNT):
                fidelity = fidelities[row.request.fidelity_index]
                result = cache.solve_again(row.design.digest, fidelity)
                if result is None or not result.ok:
                    change = f"design {row.design.id} can no longer be solved"
                    raise self._make_changed_evaluator_error(change)
                for name in plan.problem.objective_spec.metrics:
                    old, new = row.metrics[name], result.metrics.get(name, row.metrics[name])
                    if not math.isclose(old, new, rel_tol=SCORE_TOLERANCE):
                        change = f"design {row.design.id} had {name} = {old:g}, and now has {new:g}"
                        raise self._make_changed_evaluator_error(change)

    def _check_journal_is_not_input(self) -> None:
        journal_path = self.path / JOURNAL_NAME
        if any(path.exists() and path.samefile(journal_path) for path in self._inputs):
            raise InputError(
                f"the run in {self.path} is an input of this command, and an input is never "
                "replaced: choose another `output`"
            )

    def _remove_outputs(self, old_journal: Journal) -> None:
        self.outputs.remove_files()

    def _archive_run(self, old_journal: Journal) -> None:
        names = (f"{SUPERSEDED_DIRECTORY}/{number}" for number in itertools.count(1))
        name = next(name for name in names if not (self.path / name).exists())
        with self.outputs.write_file(f"{name}/{JOURNAL_NAME}") as path:
            old_journal.save_copy(path)
        archives = self.path.glob(f"{SUPERSEDED_DIRECTORY}/*/{JOURNAL_NAME}")
        self.outputs.remove_files(keep=[p.relative_to(self.path).as_posix() for p in archives])


@contextmanager
def lock_run_directory(path: Path, inputs: Sequence[Path] = ()) -> Iterator[RunDirectory]:
    """Yield a run directory that no other process may lock. A refused study leaves no new one.

    Args:
        path: The directory, which is created if needed.
        inputs: The files that the study reads, which are never replaced.

    Raises:
        InputError: If `path` is a file, or another process holds the lock.
    """
    directory, lock_path = RunDirectory(path, inputs), path / LOCK_NAME
    if lock_path.exists() and (lock_path.is_dir() or lock_path.stat().st_size):
        raise InputError(f"{lock_path} is not shapeopt's lock file: choose another `output`")
    is_new = not path.exists()
    path.mkdir(parents=True, exist_ok=True)
    try:
        with open_database(lock_path) as lock:
            try:
                # An open transaction on an empty file is a lock that ends with its process.
                lock.executescript(
                    "PRAGMA busy_timeout = 0; PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE"
                )
            except sqlite3.OperationalError as error:
                if error.sqlite_errorname != "SQLITE_BUSY":
                    raise
                is_new = False
                raise InputError(f"another process is running the search in {path}") from error
            yield directory
    except InputError:
        if is_new and list(path.iterdir()) == [lock_path]:
            with suppress(OSError):
                lock_path.unlink()
                path.rmdir()
        raise


def _track_fingerprint(journal: Journal, plan: Plan) -> Fingerprint:
    """Return the evaluator's fingerprint, and have the first success mark the solver's outputs."""
    fingerprint = compute_fingerprint_parts(plan.problem.evaluator)
    journal.on_next_success = lambda: journal.set_metadata(
        "fingerprint", _mark_outputs(fingerprint, plan)
    )
    return fingerprint


def _mark_outputs(fingerprint: Fingerprint, plan: Plan) -> Fingerprint:
    return mark_solver_outputs(fingerprint, compute_fingerprint_parts(plan.problem.evaluator))


def _store_plan(
    journal: Journal, plan: Plan, invocation: str | None, fingerprint: Fingerprint
) -> None:
    """Record the plan that the journal's run follows from now on."""
    evaluator = plan.problem.evaluator
    metadata = {
        "identity": serialization.serialise_identity(plan),
        "fingerprint": fingerprint,
        "point_count": plan.problem.objective_spec.point_count,
        "metrics": serialization.serialise_metrics(getattr(evaluator, "metric_definitions", ())),
        "export": serialization.serialise_export_transform(plan.export_transform),
        "about": serialization.serialise_run_metadata(plan.metadata),
        _UNFINISHED_KEY: invocation,
    }
    with journal.open_transaction():
        journal.migrate_format()
        for name, value in metadata.items():
            journal.set_metadata(name, value)


def _is_within_budget(journal: Journal, plan: Plan) -> bool:
    """Return whether the stored run is within the plan's generations and solves."""
    progress, budget = journal.get_progress(), plan.budget
    has_generations = progress.generation <= (budget.generations or math.inf)
    return has_generations and progress.solve_count <= (budget.solves or math.inf)


def _select_elite_rows(journal: Journal, count: int) -> list[HistoryRow]:
    """Return about `count` rows: those of the best distinct shapes at each fidelity."""
    outcome = read_outcome(journal, Path())
    count_per_fidelity = math.ceil(count / len(outcome.fidelities))
    rows = []
    for index in range(len(outcome.fidelities)):
        distinct: dict[str, HistoryRow] = {}
        for row in rank_rows(outcome.history, outcome.objective_spec, index):
            distinct.setdefault(row.design.digest, row)
        rows += list(distinct.values())[:count_per_fidelity]
    return rows
