"""psqlODBC, through pyodbc: each scenario has to see the same from both servers."""

import datetime
import decimal
import unittest
import uuid
from collections.abc import Callable
from contextlib import closing

import pyodbc  # type: ignore[import-not-found]
from servers import fulmar, postgres

Rows = list[tuple[object, ...]]

SCHEMA = """
    CREATE SCHEMA depot;
    CREATE TABLE depot.parcel (id serial, depot int, label varchar(20) NOT NULL DEFAULT 'none', weight numeric(6, 2),
        fragile bool, due date, sent timestamp(3), photo bytea, token uuid, PRIMARY KEY (depot, id));
    CREATE UNIQUE INDEX by_label ON depot.parcel (label, due DESC);
    CREATE VIEW depot.heavy AS SELECT id, weight FROM depot.parcel WHERE weight > 10;
    COMMENT ON TABLE depot.parcel IS 'In transit';
"""


def rows(cursor: pyodbc.Cursor, without: tuple[str, ...] = ()) -> Rows:
    kept = [at for at, column in enumerate(cursor.description) if column[0].lower() not in without]
    return [tuple(row[at] for at in kept) for row in cursor.fetchall()]


def load(cursor: pyodbc.Cursor, count: int) -> None:
    start = datetime.datetime.fromisoformat("2024-02-28 23:00:00.125")
    parcels = [
        (n % 3, f"pæl {n}", decimal.Decimal(n) / 4, n % 2 == 0, start.date(), start + datetime.timedelta(hours=n))
        + (bytes([n, 0]), uuid.UUID(int=n))
        for n in range(count)
    ]
    columns = "depot, label, weight, fragile, due, sent, photo, token"
    cursor.executemany(f"INSERT INTO depot.parcel ({columns}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)", parcels)


def catalog(cursor: pyodbc.Cursor) -> Rows:
    seen = rows(cursor.tables(schema="depot"))
    seen += rows(cursor.columns(schema="depot"), without=("table oid",))
    seen += rows(cursor.primaryKeys("parcel", schema="depot"))
    seen += rows(cursor.statistics("parcel", schema="depot"))
    seen += rows(cursor.foreignKeys(foreignTable="parcel", foreignSchema="depot"))
    seen += rows(cursor.rowIdColumns("parcel", schema="depot"))
    seen += rows(cursor.procedures(schema="depot"))
    return [*seen, (cursor.connection.getinfo(pyodbc.SQL_MAX_COLUMN_NAME_LEN),)]


def parameters(cursor: pyodbc.Cursor) -> Rows:
    load(cursor, 12)
    seen = rows(cursor.execute("SELECT * FROM depot.parcel WHERE depot = ? AND weight > ? ORDER BY id", 1, 0.5))
    seen += cursor.description
    escapes = "SELECT {fn UCASE(label)}, {fn YEAR(due)} FROM depot.parcel WHERE sent < {ts '2024-02-29 01:00:00'}"
    return seen + sorted(rows(cursor.execute(escapes)))


def failure_within_a_transaction(cursor: pyodbc.Cursor) -> Rows:
    """The driver sets a savepoint around each statement, so a failure undoes only its own."""
    load(cursor, 2)
    seen: Rows = []
    for sql in ["UPDATE depot.parcel SET label = 'same'", "SELECT 1 / 0", "SELECT nothing"]:
        try:
            cursor.execute(sql)
        except pyodbc.Error as error:
            seen.append((error.args[0],))
    return seen + rows(cursor.execute("SELECT label FROM depot.parcel ORDER BY 1"))


def fetch_across_a_commit(cursor: pyodbc.Cursor) -> Rows:
    load(cursor, 30)
    first = [tuple(row) for row in cursor.execute("SELECT id, label FROM depot.parcel ORDER BY id").fetchmany(10)]
    cursor.commit()
    return first + rows(cursor)


class Odbc(unittest.TestCase):
    maxDiff = None

    def check(self, scenario: Callable[[pyodbc.Cursor], Rows], options: str = "") -> None:
        seen = []
        for server in [postgres(), fulmar()]:
            host, port = server.address.split(":")
            source = f"Driver=PostgreSQL Unicode;Server={host};Port={port};Database=postgres;Uid=postgres;{options}"
            server.psql(SCHEMA)
            try:
                with closing(pyodbc.connect(source)) as connection:
                    seen.append(scenario(connection.cursor()))
            finally:
                server.psql("DROP SCHEMA depot CASCADE")
        self.assertGreater(len(seen[0]), 4)
        self.assertEqual(seen[1], seen[0])

    def test_catalog(self) -> None:
        self.check(catalog)

    def test_parameters(self) -> None:
        self.check(parameters)

    def test_failure_within_a_transaction(self) -> None:
        self.check(failure_within_a_transaction)

    def test_fetch_through_a_held_cursor(self) -> None:
        self.check(fetch_across_a_commit, "UseDeclareFetch=1;Fetch=7")
