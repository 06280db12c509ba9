"""The SQLite file that holds a run. `docs/formats.md` describes its tables."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from shapeopt.errors import InputError, RunError
from shapeopt.files import require_version
from shapeopt.geometry.shape import Mark, Shape
from shapeopt.outputs import JOURNAL_NAME
from shapeopt.protocols import Result
from shapeopt.study import serialization
from shapeopt.study.records import Design, HistoryRow, Progress, Request
from shapeopt.study.serialization import JsonObject

FORMAT_VERSION = 2
BUSY_TIMEOUT_SECONDS = 120.0  # A report may be reading while the search commits.

_SCHEMA = f"""
BEGIN;
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE designs (id INTEGER PRIMARY KEY, generation INTEGER NOT NULL, name TEXT NOT NULL,
    genome BLOB NOT NULL, digest TEXT NOT NULL, area REAL NOT NULL, misfit REAL NOT NULL,
    reason TEXT NOT NULL);
CREATE TABLE shapes (digest TEXT PRIMARY KEY, wkb BLOB NOT NULL, units TEXT NOT NULL,
    marks TEXT NOT NULL);
CREATE TABLE requests (design INTEGER NOT NULL, level INTEGER NOT NULL, due INTEGER NOT NULL,
    stage TEXT NOT NULL);
CREATE TABLE solves (digest TEXT NOT NULL, fidelity TEXT NOT NULL, status TEXT NOT NULL,
    metrics TEXT NOT NULL, message TEXT NOT NULL, cpu_seconds REAL NOT NULL,
    inherited INTEGER NOT NULL, arrays TEXT NOT NULL, warnings TEXT NOT NULL DEFAULT '[]',
    PRIMARY KEY (digest, fidelity));
CREATE INDEX designs_by_digest ON designs (digest);
CREATE INDEX requests_by_design ON requests (design);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class Journal:
    """Typed access to a run's tables. Writes are stored at `commit`, all or none.

    Args:
        connection: An open database of any supported format version.

    Attributes:
        format_version: The database's format version.
        on_next_success: Is called once, in the transaction that adds the next successful solve.
    """

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._replacement: tuple[sqlite3.Connection, Callable[[Journal], None]] | None = None
        self._has_new_success = False
        self.format_version = _read_format_version(connection)
        self.on_next_success: Callable[[], None] | None = None

    # Transactions

    def commit(self) -> None:
        """Store all writes. A detached journal replaces its file once it holds a new success."""
        self._connection.commit()
        if self._has_new_success:
            self.replace_file()

    @contextmanager
    def open_transaction(self) -> Iterator[None]:
        """Commit the block's writes together. If the block fails, earlier writes are kept."""
        self._execute("SAVEPOINT block")
        try:
            yield
        except BaseException:
            with suppress(sqlite3.OperationalError):  # On a full disk SQLite has rolled back.
                self._execute("ROLLBACK TO block")
            raise
        self.commit()

    @property
    def is_detached(self) -> bool:
        """Whether the file still holds the run that this one is to replace."""
        return self._replacement is not None

    def detach(self, *, keep_contents: bool, before_replacing: Callable[[Journal], None]) -> None:
        """Continue in a temporary database, which replaces the file at its first successful solve.

        Args:
            keep_contents: Whether the temporary database starts as a copy, rather than empty.
            before_replacing: Receives the old journal just before the file is replaced.
        """
        temporary = sqlite3.connect("")
        if keep_contents:
            self._connection.backup(temporary)
        else:
            temporary.executescript(_SCHEMA)
        self._replacement, self._connection = (self._connection, before_replacing), temporary
        self.format_version = _read_format_version(temporary)
        self._has_new_success = False

    def replace_file(self) -> None:
        """Copy a detached journal over its file, in one transaction, and continue in the file."""
        if self._replacement:
            file_connection, before_replacing = self._replacement
            self._connection.commit()
            before_replacing(Journal(file_connection))
            self._connection.backup(file_connection)
            temporary, self._connection, self._replacement = self._connection, file_connection, None
            temporary.close()

    def close(self) -> None:
        """Close the database. A journal that is still detached is discarded."""
        self._connection.close()

    def save_copy(self, path: Path) -> None:
        """Write the committed contents to a new file."""
        with closing(sqlite3.connect(path)) as copy:
            self._connection.backup(copy)

    def migrate_format(self) -> None:
        """Bring a format-1 journal to the current format, within the open transaction.

        The caller replaces the `fingerprint` and `identity`, whose forms differ, before it commits.
        """
        if self.format_version == 1:
            self._execute("ALTER TABLE solves ADD COLUMN warnings TEXT NOT NULL DEFAULT '[]'")
            self._execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            self.format_version = FORMAT_VERSION

    # Metadata

    def get_metadata(self, name: str) -> Any:
        """Return the JSON value that is stored under `name`, or None."""
        row = self._execute("SELECT value FROM facts WHERE name = ?", name).fetchone()
        return row and json.loads(row[0])

    def set_metadata(self, name: str, value: object) -> None:
        """Store a JSON value under `name`."""
        self._execute("REPLACE INTO facts VALUES (?, ?)", name, json.dumps(value))

    def get_identity(self) -> JsonObject:
        """Return the stored settings in the form of `serialise_identity`, or {} before a start."""
        identity: JsonObject = self.get_metadata("identity") or {}
        if self.format_version == 1 and identity:
            del identity["evaluator"]
            baseline = self._find_shape(identity["baseline"])
            if marks_digest := serialization.hash_marks(baseline):
                identity["marked edges"] = marks_digest
        return identity

    def get_point_count(self) -> int:
        """Return the number of operating points at which the designs were scored."""
        if self.format_version > 1:
            return int(self.get_metadata("point_count"))
        evaluator = json.loads(self.get_metadata("identity")["evaluator"])
        multipoint = isinstance(evaluator, dict) and evaluator.get("AveragedEvaluator")
        return len(multipoint["points"]) if multipoint else 1

    def get_progress(self) -> Progress:
        """Return the run's counters."""
        stored = self.get_metadata("progress")
        return serialization.parse_progress(stored) if stored else Progress()

    def set_progress(self, progress: Progress) -> None:
        """Store the run's counters."""
        self.set_metadata("progress", serialization.serialise_progress(progress))

    # Designs and shapes

    def add_design(self, design: Design, shape: Shape) -> None:
        """Store a design and, unless it violates a geometric constraint, its shape."""
        self._execute(
            "INSERT INTO designs VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            *(design.id, design.generation, design.name, _pack_genome(design), design.digest),
            *(design.area, design.geometry_violation, design.reason),
        )
        if not design.geometry_violation:
            self.add_shape(shape, design.digest)

    def add_shape(self, shape: Shape, digest: str) -> None:
        """Store a shape under its digest, unless it is stored already."""
        marks = json.dumps([(mark.layer, mark.line.wkb_hex) for mark in shape.marks])
        query = "INSERT OR IGNORE INTO shapes VALUES (?, ?, ?, ?)"
        self._execute(query, digest, shape.polygons.wkb, shape.units, marks)

    def get_design(self, design_id: int) -> Design:
        """Return a stored design."""
        row = self._execute("SELECT * FROM designs WHERE id = ?", design_id).fetchone()
        return _parse_design(row)

    def get_next_design_id(self) -> int:
        """Return an id above those of all stored designs."""
        return int(self._execute("SELECT coalesce(max(id) + 1, 0) FROM designs").fetchone()[0])

    def find_external_design(self, design: Design) -> Design | None:
        """Return the stored design with the same genome that an outside optimiser proposed."""
        query = """SELECT designs.* FROM designs JOIN requests ON design = id
            WHERE digest = ? AND genome = ? AND stage = 'external'"""
        row = self._execute(query, design.digest, _pack_genome(design)).fetchone()
        return _parse_design(row) if row else None

    def list_reference_designs(self) -> list[Design]:
        """Return the baseline and the starting designs."""
        rows = self._execute("SELECT * FROM designs WHERE name != '' ORDER BY id")
        return [_parse_design(row) for row in rows]

    def get_shape(self, digest: str) -> Shape:
        """Return a stored shape, as it was scored.

        Raises:
            KeyError: If no shape has this digest.
        """
        if (shape := self._find_shape(digest)) is None:
            raise KeyError(digest)
        return shape

    def get_length_unit(self) -> str | None:
        """Return the units of the scored shapes, or None if there are none yet."""
        row = self._execute("SELECT units FROM shapes LIMIT 1").fetchone()
        return row[0] if row else None

    def _find_shape(self, digest: str | None) -> Shape | None:
        query = "SELECT wkb, units, marks FROM shapes WHERE digest = ?"
        if (row := self._execute(query, digest).fetchone()) is None:
            return None
        marks = tuple(Mark(layer, shapely.from_wkb(line)) for layer, line in json.loads(row[2]))
        return Shape(shapely.from_wkb(row[0]), row[1], marks)

    # Requests

    def add_request(self, request: Request) -> None:
        """Store a request."""
        row = request.design, request.fidelity_index, request.due, request.stage
        self._execute("INSERT INTO requests VALUES (?, ?, ?, ?)", *row)

    def has_request(self, design_id: int, fidelity_index: int) -> bool:
        """Return whether a design has been requested at a fidelity."""
        query = "SELECT 1 FROM requests WHERE design = ? AND level = ?"
        return self._execute(query, design_id, fidelity_index).fetchone() is not None

    def list_pending_requests(self, generation: int) -> list[Request]:
        """Return the requests whose results the search takes in `generation` or later."""
        query = """SELECT * FROM requests WHERE due >= ? AND stage IN ('reference', 'search')
            ORDER BY rowid"""
        return [_parse_request(row) for row in self._execute(query, generation)]

    def count_told_fidelities(self, design_id: int, generation: int) -> int:
        """Return at how many fidelities the search knew a design before `generation`."""
        query = "SELECT count(*) FROM requests WHERE design = ? AND due < ? AND stage = 'search'"
        return int(self._execute(query, design_id, generation).fetchone()[0])

    def is_cached(self, digest: str, fidelity_index: int, fidelity: str) -> bool:
        """Return whether a shape has been requested at a fidelity, or solved by another run."""
        query = """SELECT 1 FROM designs JOIN requests ON design = id WHERE digest = ? AND level = ?
            UNION ALL SELECT 1 FROM solves WHERE digest = ? AND fidelity = ? AND inherited"""
        return self._execute(query, digest, fidelity_index, digest, fidelity).fetchone() is not None

    def is_repeat(self, design: Design, fidelity_index: int, fidelity: str) -> bool:
        """Return whether a design's result was obtained for another design, or by another run."""
        query = """SELECT (SELECT design != ? FROM designs JOIN requests ON design = id
                WHERE digest = ? AND level = ? ORDER BY requests.rowid LIMIT 1)
            OR (SELECT inherited FROM solves WHERE digest = ? AND fidelity = ?)"""
        parameters = design.id, design.digest, fidelity_index, design.digest, fidelity
        return bool(self._execute(query, *parameters).fetchone()[0])

    def remove_final_stages(self) -> None:
        """Remove the finalists' and the refiner's requests. Their results stay cached."""
        self._execute(
            """DELETE FROM designs
            WHERE id IN (SELECT design FROM requests WHERE stage = 'refinement')"""
        )
        self._execute("DELETE FROM requests WHERE stage IN ('final', 'refinement')")

    # Results

    def add_result(
        self, digest: str, fidelity: str, result: Result, *, inherited: bool = False
    ) -> None:
        """Store a result. An `inherited` one comes from an earlier run."""
        arrays = json.dumps({name: np.asarray(a).tolist() for name, a in result.arrays.items()})
        warnings = json.dumps(serialization.serialise_warnings(result.warnings))
        self._execute(
            "REPLACE INTO solves VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(digest, fidelity, result.status, json.dumps(dict(result.metrics)), result.message),
            *(result.cpu_seconds, inherited, arrays, warnings),
        )
        if result.ok and not inherited:
            self._has_new_success = True
            callback, self.on_next_success = self.on_next_success, None
            if callback:
                callback()

    def get_result(self, digest: str, fidelity: str, arrays: bool = False) -> Result | None:
        """Return a stored result, or None. Its arrays are loaded only if `arrays` is true."""
        columns = self._result_columns + (", arrays" if arrays else "")
        query = f"SELECT {columns} FROM solves WHERE digest = ? AND fidelity = ?"
        row = self._execute(query, digest, fidelity).fetchone()
        return _parse_result(*row) if row else None

    def remove_failures(self, keys: Iterable[tuple[str, str]]) -> None:
        """Remove the failed results among (digest, fidelity) `keys`, so that they are retried."""
        query = "DELETE FROM solves WHERE digest = ? AND fidelity = ? AND status != 'ok'"
        self._connection.executemany(query, list(keys))

    def remove_results(self, fidelity: str) -> None:
        """Remove every result at a fidelity."""
        self._execute("DELETE FROM solves WHERE fidelity = ?", fidelity)

    def remove_evaluations(self) -> None:
        """Remove every request and result. Designs, shapes and metadata stay."""
        self.remove_final_stages()
        self._execute("DELETE FROM requests")
        self._execute("DELETE FROM solves")

    def clear_tables(self) -> None:
        """Remove the whole run."""
        for table in ("facts", "designs", "shapes", "requests", "solves"):
            self._execute(f"DELETE FROM {table}")

    def find_cheapest_success(self) -> tuple[str, str] | None:
        """Return the (digest, fidelity) of the run's fastest successful solve, if it has one."""
        query = """SELECT digest, fidelity FROM solves JOIN shapes USING (digest)
            WHERE status = 'ok' AND fidelity IN (SELECT value FROM json_each(?))
            ORDER BY cpu_seconds LIMIT 1"""
        row = self._execute(query, self._dump_fidelities()).fetchone()
        return (row[0], row[1]) if row else None

    def read_history(self) -> list[HistoryRow]:
        """Return every request that has a result, in the order of the requests."""
        query = f"""SELECT requests.*, designs.*, {self._result_columns}
            FROM requests JOIN designs ON design = id LEFT JOIN solves
            ON solves.digest = designs.digest AND fidelity = json_extract(?, '$[' || level || ']')
            WHERE misfit > 0 OR status IS NOT NULL ORDER BY requests.rowid"""
        history = []
        for row in self._execute(query, self._dump_fidelities()).fetchall():
            design = _parse_design(row[4:12])
            if design.geometry_violation:
                result = Result("invalid", message=design.reason)
            else:
                result = _parse_result(*row[12:])
            history.append(HistoryRow(_parse_request(row[:4]), design, result))
        return history

    @property
    def _result_columns(self) -> str:
        warnings = "warnings" if self.format_version > 1 else "'[]'"
        return f"status, metrics, message, cpu_seconds, {warnings}"

    def _dump_fidelities(self) -> str:
        return json.dumps((self.get_metadata("identity") or {}).get("fidelities", []))

    def _execute(self, query: str, *parameters: object) -> sqlite3.Cursor:
        return self._connection.execute(query, parameters)


def _pack_genome(design: Design) -> bytes:
    return design.genome.astype("<f8").tobytes()


def _parse_design(row: tuple[Any, ...]) -> Design:
    design_id, generation, name, genome, digest, area, geometry_violation, reason = row
    return Design(
        id=design_id,
        generation=generation,
        name=name,
        genome=np.frombuffer(genome, "<f8"),
        digest=digest,
        area=area,
        geometry_violation=geometry_violation,
        reason=reason,
    )


def _parse_request(row: tuple[Any, ...]) -> Request:
    return Request(design=row[0], fidelity_index=row[1], due=row[2], stage=row[3])


def _parse_result(
    status: Any, metrics: str, message: str, cpu_seconds: float, warnings: str, arrays: str = ""
) -> Result:
    return Result(
        status,
        json.loads(metrics),
        {name: np.array(values) for name, values in json.loads(arrays).items()} if arrays else {},
        message,
        cpu_seconds,
        warnings=serialization.parse_warnings(json.loads(warnings)) if warnings != "[]" else (),
    )


def _read_format_version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


@contextmanager
def open_database(path: Path) -> Iterator[sqlite3.Connection]:
    """Yield a connection, and translate SQLite's errors in the block.

    Raises:
        InputError: If the file is not a journal, or is damaged.
        RunError: If it cannot be written, as on a full disk.
    """
    try:
        with closing(sqlite3.connect(path, timeout=BUSY_TIMEOUT_SECONDS)) as connection:
            yield connection
    except sqlite3.OperationalError as error:
        if error.sqlite_errorname == "SQLITE_ERROR":
            raise InputError(f"{path} is not a shapeopt journal: {error}") from error
        raise RunError(f"{path}: {error}. The same command resumes the run") from error
    except sqlite3.DatabaseError as error:
        raise InputError(f"{path} is not a journal, or is truncated or damaged: {error}") from error


@contextmanager
def open_journal(directory: Path) -> Iterator[Journal]:
    """Yield a directory's journal for writing, creating it if needed. The caller holds the lock.

    Raises:
        InputError: If the file is another database, is damaged or has a later format.
    """
    path = directory / JOURNAL_NAME
    with open_database(path) as connection:
        version = _read_format_version(connection)
        require_version(path, version, FORMAT_VERSION)
        if not version:
            if connection.execute("SELECT 1 FROM sqlite_master").fetchone():
                raise InputError(f"{path} is not a shapeopt journal: choose another `output`")
            connection.executescript(_SCHEMA)
        with closing(Journal(connection)) as journal:
            yield journal


@contextmanager
def read_journal(directory: Path) -> Iterator[Journal]:
    """Yield the journal of a finished or running run, without changing the file.

    Args:
        directory: The run's directory, or its journal file.

    Raises:
        InputError: If there is no started run, or its journal is damaged or has a later format.
    """
    path = directory if directory.name == JOURNAL_NAME else directory / JOURNAL_NAME
    if not path.is_file():
        raise InputError(f"{directory} is not a run: it holds no {JOURNAL_NAME}")
    with open_database(path) as connection:
        journal = Journal(connection)
        require_version(path, journal.format_version, FORMAT_VERSION)
        if not journal.format_version or not journal.get_metadata("identity"):
            raise InputError(f"{directory} is a run that has not started")
        yield journal


def describe_run(directory: Path) -> JsonObject:
    """Return the JSON document that `shapeopt inspect` shows for a run."""
    with read_journal(directory) as journal:
        identity, progress = journal.get_identity(), journal.get_progress()
        return {
            "kind": "run",
            "generations": progress.generation,
            "solves": progress.solve_count,
            "finished": bool(journal.get_metadata("finished")),
            **{key: identity[key] for key in ("strategy", "population", "seed", "fidelities")},
            "objectives": [objective["metric"] for objective in identity["objectives"]],
        }
