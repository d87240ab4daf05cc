"""The connection to a project's SQLite file: opening, migrating, queries and transactions."""

import sqlite3
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.files import PARTIAL_SUFFIX, WriteError, replacing
from napari_cellpheno.project.storage.folder import BACKUPS, DATABASE_NAME, backup_path, is_project
from napari_cellpheno.project.storage.migrations import FORMAT_VERSION, format_of, migrate

_WAIT_FOR_LOCK_S = 20
_RESTORE = "restore it from its backups: `cellpheno restore PROJECT`, or the More menu in napari."


def create_database(folder: Path) -> None:
    """Make `folder` a project, unless it already holds something else."""
    # Hidden files are a file manager's, or what a killed first attempt left behind.
    if folder.is_file() or any(
        not entry.name.startswith(".") and PARTIAL_SUFFIX not in entry.name
        for entry in folder.glob("*")
    ):
        raise CellphenoError(
            f"{folder} already holds other data, so it cannot become a project. "
            "Name a new or empty folder."
        )
    with new_database_file(folder / DATABASE_NAME) as connection, connection:
        connection.execute("BEGIN")
        migrate(connection)


class Database:
    """One connection, shared by threads. Other processes may have the same file open.

    A file in an older format is copied to `backups/` and then migrated. If it cannot be written,
    or with `read_only`, it stays as it is, and a copy in memory is migrated and read.
    """

    def __init__(self, folder: Path, *, read_only: bool = False) -> None:
        if not is_project(folder):
            remedy = "Make one with `cellpheno run PLATE -o PROJECT`."
            if (folder / BACKUPS).is_dir():
                remedy = f"If it was deleted, {_RESTORE}"
            raise CellphenoError(f"{folder} is not a project: it has no {DATABASE_NAME}. {remedy}")
        self._path = folder / DATABASE_NAME
        self._lock = threading.RLock()
        self.on_change: Callable[[], None] = lambda: None
        """Called after each transaction that was committed."""
        self._after_commit: list[Callable[[], object]] = []
        self._cannot_write = ""
        if read_only:
            self._cannot_write = f"Cannot write {self._path}: it was opened only to be read."
        with self._reading():
            self._use(connect(self._path))
        try:
            if self._checked_format() < FORMAT_VERSION:
                self._migrate()
        except BaseException:
            self.close()
            raise
        self._connection.execute("PRAGMA foreign_keys = ON")
        self._connection.execute("PRAGMA temp_store = MEMORY")

    def close(self) -> None:
        with self._lock:
            self._close()

    def rows(self, query: str, values: Sequence[object] = ()) -> list[sqlite3.Row]:
        """The rows that a query selects."""
        with self._lock, self._reading():
            return self._connection.execute(query, values).fetchall()

    def write(self, statement: str, values: Sequence[object] = ()) -> sqlite3.Cursor:
        """Execute one statement, in the open transaction or else in one of its own."""
        with self.transaction() as connection:
            return connection.execute(statement, values)

    def insert(self, table: str, row: dict[str, object]) -> int:
        """Add a row, given by column, and return its id."""
        marks = ", ".join("?" for _ in row)
        statement = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})"
        row_id = self.write(statement, list(row.values())).lastrowid
        assert row_id is not None
        return row_id

    def update(self, table: str, row_id: int, **values: object) -> None:
        """Set some columns of one row."""
        assignments = ", ".join(f"{column} = ?" for column in values)
        self.write(f"UPDATE {table} SET {assignments} WHERE id = ?", [*values.values(), row_id])

    def watch(self, table: str, columns: Sequence[str]) -> None:
        """Have `revision` change with a table's rows, and with their values in some columns."""
        old, new = (", ".join(f"{row}.{name}" for name in columns) for row in ("old", "new"))
        changes = {"INSERT": "", "DELETE": "", "UPDATE": f"WHEN ({old}) IS NOT ({new})"}
        with self._lock, self._reading():
            # Temporary, so never in the file. A count would repeat itself after a rollback.
            self._connection.execute("CREATE TEMP TABLE IF NOT EXISTS revision AS SELECT 0 AS mark")
            for change, condition in changes.items():
                self._connection.execute(
                    f"""CREATE TEMP TRIGGER {table}_{change} AFTER {change} ON main.{table}
                    {condition} BEGIN UPDATE revision SET mark = random(); END"""
                )

    def revision(self) -> tuple[int, ...]:
        """A value that changes with whatever is watched, and when another connection writes."""
        [marks] = self.rows("SELECT mark, data_version FROM revision, pragma_data_version")
        return tuple(marks)

    def after_commit(self, call: Callable[[], object]) -> None:
        """Make a call once the open transaction has reached the disk, and not if it fails."""
        self._after_commit.append(call)

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """All of the block's writes reach the disk, or none. Inner blocks join the outer one."""
        with self._lock:
            if self._cannot_write:
                raise WriteError(self._cannot_write)
            if self._connection.in_transaction:
                yield self._connection
                return
            self._after_commit = []
            try:
                with self._connection:
                    self._connection.execute("BEGIN IMMEDIATE")
                    yield self._connection
            except sqlite3.OperationalError as error:
                raise WriteError.of(self._path, error) from error
            except sqlite3.DatabaseError as error:
                if type(error) is sqlite3.DatabaseError:  # its subclasses are not damage
                    raise self._unreadable(error) from error
                raise
            for call in self._after_commit:
                call()
        self.on_change()

    def _use(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._close = weakref.finalize(self, connection.close)

    def _checked_format(self) -> int:
        with self._reading():
            version = format_of(self._connection)
        if version > FORMAT_VERSION:
            raise CellphenoError(
                f"{self._path.parent} was saved by a newer napari-cellpheno (format {version}; "
                f"this one reads up to {FORMAT_VERSION}). Upgrade napari-cellpheno to open it."
            )
        if version < 1:
            raise CellphenoError(f"{self._path} holds no project. Start a new one, or {_RESTORE}")
        return version

    def _migrate(self) -> None:
        with self._reading():
            try:
                self._migrate_file()
            except WriteError as error:
                self._cannot_write = self._cannot_write or (
                    f"{error} The project must be upgraded before it can be changed, so open it "
                    "again first."
                )
                self._migrate_in_memory()

    def _migrate_file(self) -> None:
        with self.transaction() as connection:
            # Read again under the lock: another process may have migrated it meanwhile.
            version = self._checked_format()
            if version < FORMAT_VERSION:
                backup = backup_path(self._path.parent, version)
                with closing(connect(self._path)) as original, new_database_file(backup) as copy:
                    original.backup(copy)
                migrate(connection)

    def _migrate_in_memory(self) -> None:
        copy = connect(":memory:")
        self._connection.backup(copy)
        self._close()
        self._use(copy)
        migrate(copy)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise self._unreadable(error) from error

    def _unreadable(self, error: sqlite3.DatabaseError) -> CellphenoError:
        return CellphenoError(
            f"Cannot read {self._path}: {error}. If another program is using it, try again; "
            f"if it is damaged, {_RESTORE}"
        )


def connect(path: Path | str) -> sqlite3.Connection:
    """A connection that any thread may use, whose rows are read by column."""
    # The default rollback journal, unlike WAL, is safe on network shares.
    connection = sqlite3.connect(
        path, timeout=_WAIT_FOR_LOCK_S, isolation_level=None, check_same_thread=False
    )
    connection.row_factory = sqlite3.Row
    return connection


@contextmanager
def new_database_file(path: Path) -> Iterator[sqlite3.Connection]:
    """An empty database that appears at `path`, whole, when the block ends."""
    with replacing(path) as partial:
        try:
            with closing(connect(partial)) as connection:
                yield connection
        except sqlite3.OperationalError as error:
            raise WriteError.of(path, error) from error
