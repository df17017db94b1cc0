"""The statements of one client, and how their results enter the history."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import psycopg

from .history import JOURNAL, Contents, Outcome, Read, Write
from .nodes import Connection, Node

LISTS = 6
# More than a log entry carries, so that these rows go to the store before the commit.
BULK_ROWS = 8200
STALENESS_SECONDS = 0.5


@dataclass(frozen=True)
class Tables:
    lists: str
    journal: str

    def create(self, node: Node) -> None:
        rows = ", ".join(f"({place}, '')" for place in range(LISTS))
        # With no history to keep, a file can be deleted as soon as it is merged.
        node.query(
            f"CREATE TABLE {self.lists} (place int PRIMARY KEY, ids text NOT NULL) WITH (history = '0');"
            f"CREATE TABLE {self.journal} (id int, parts int) WITH (history = '0');"
            f"INSERT INTO {self.lists} VALUES {rows}"
        )


def error_name(error: psycopg.Error) -> str:
    if error.sqlstate is None and isinstance(error, psycopg.OperationalError):
        return "disconnected"
    return error.sqlstate or repr(error)


class Session:
    def __init__(self, node: Node, tables: Tables) -> None:
        self.node = node
        self.tables = tables
        self.connection: Connection = node.connect()
        self.execute = self.connection.execute

    def commit(self, write: Write, statement: Callable[[], object] | None = None) -> None:
        """Sends COMMIT, or a statement that commits by itself. Any error but 08007 must mean that it did not."""
        write.commit_sent = min(write.commit_sent, time.monotonic())
        try:
            statement() if statement else self.execute("COMMIT")
        except psycopg.Error as error:
            if error.sqlstate in (None, "08007") or error.diag.severity_nonlocalized == "FATAL":
                write.outcome = Outcome.UNKNOWN
            raise
        write.node = self.node.name
        write.acknowledged = time.monotonic()
        write.outcome = Outcome.COMMITTED

    def add(self, id: int, place: int) -> None:
        if place == JOURNAL:
            self.execute(f"INSERT INTO {self.tables.journal} VALUES (%s, 1)", [id])
        else:
            self.execute(f"UPDATE {self.tables.lists} SET ids = ids || %s WHERE place = %s", [f" {id}", place])

    def one_statement(self, write: Write) -> None:
        [place] = write.places
        self.commit(write, lambda: self.add(write.id, place))

    def read_and_replace(self, write: Write, lock: str) -> None:
        """The client computes the new list, so only a lock or a conflict keeps an update from being lost."""
        for place in write.places:
            if place == JOURNAL:
                self.add(write.id, place)
                continue
            [(ids,)] = self.execute(f"SELECT ids FROM {self.tables.lists} WHERE place = %s {lock}", [place]).fetchall()
            self.execute(f"UPDATE {self.tables.lists} SET ids = %s WHERE place = %s", [f"{ids} {write.id}", place])

    def for_update(self, write: Write) -> None:
        self.execute("BEGIN")
        self.read_and_replace(write, "FOR UPDATE")
        self.commit(write)

    def repeatable(self, write: Write) -> None:
        self.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
        self.read_and_replace(write, "")
        self.commit(write)

    def rolled_back(self, write: Write) -> None:
        self.execute("BEGIN")
        for place in write.places:
            self.add(write.id, place)
        self.execute("ROLLBACK")

    def batch(self, write: Write) -> None:
        self.execute("BEGIN")
        self.execute(f"SET LOCAL fulmar.batch_id = '{self.tables.journal}-{write.id}'")
        for place in write.places:
            self.add(write.id, place)
        self.commit(write)

    def bulk(self, write: Write) -> None:
        self.execute("BEGIN")
        with self.connection.cursor().copy(f"COPY {self.tables.journal} FROM STDIN") as copy:
            copy.write(f"{write.id}\t{BULK_ROWS}\n" * BULK_ROWS)
        for place in write.places:
            if place != JOURNAL:
                self.add(write.id, place)
        self.commit(write)

    def lookup(self, place: int) -> Read:
        started = time.monotonic()
        return self.finished("lookup", started, {place: self.list_at(place)})

    def relaxed_lookup(self, place: int) -> Read:
        """It may be as stale as a read that began that much earlier."""
        self.execute("BEGIN")
        self.execute(f"SET LOCAL fulmar.max_staleness = '{STALENESS_SECONDS * 1000:.0f}ms'")
        started = time.monotonic() - STALENESS_SECONDS
        read = self.finished("relaxed lookup", started, {place: self.list_at(place)})
        self.execute("COMMIT")
        return read

    def snapshot(self) -> Read:
        self.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
        started = time.monotonic()
        read = self.finished("snapshot", started, {place: self.list_at(place) for place in range(LISTS)})
        self.execute("COMMIT")
        return read

    def scan(self) -> Read:
        started = time.monotonic()
        rows = self.execute(
            f"SELECT place, ids, 1, 1 FROM {self.tables.lists} UNION ALL "
            f"SELECT {JOURNAL}, id::text, count(*), max(parts) FROM {self.tables.journal} GROUP BY id"
        ).fetchall()
        if sorted(place for place, *_ in rows if place != JOURNAL) != list(range(LISTS)):
            raise AssertionError(f"a scan on {self.node} did not find one row for each list: {rows}")
        found: dict[int, list[int]] = {place: [] for place in (JOURNAL, *range(LISTS))}
        for place, ids, count, parts in rows:
            if count % parts != 0:
                raise AssertionError(f"a scan on {self.node} found {count} of the {parts} rows of write {ids}")
            found[place] += [int(id) for id in ids.split()] * (count // parts)
        return self.finished("scan", started, {place: tuple(ids) for place, ids in found.items()})

    def list_at(self, place: int) -> tuple[int, ...]:
        rows = self.execute(f"SELECT ids FROM {self.tables.lists} WHERE place = %s", [place], prepare=True).fetchall()
        if len(rows) != 1:
            raise AssertionError(f"a lookup of list {place} on {self.node} found {rows}")
        return tuple(int(id) for id in rows[0][0].split())

    def finished(self, kind: str, started: float, contents: Contents) -> Read:
        return Read(contents, self.node.name, kind, started, time.monotonic())
