"""psycopg 2, which sends every value as a literal in the simple protocol."""

import io
import unittest
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import psycopg2
import psycopg2.extras
from psycopg2.extensions import connection as Connection
from servers import fulmar, postgres


class Psycopg2(unittest.TestCase):
    def assert_agree(self, scenario: Callable[[Connection], object]) -> None:
        with closing(psycopg2.connect(fulmar().url)) as actual, closing(psycopg2.connect(postgres().url)) as expected:
            self.assertEqual(scenario(actual), scenario(expected))

    def test_literals(self) -> None:
        values: list[object] = [None, True, -(2**40), Decimal("1.50"), 0.25, "it's \\ é", b"\0\xff", date(2024, 2, 29)]
        values += [datetime(2024, 3, 10, 7, tzinfo=UTC), timedelta(days=-1, seconds=5), [1, None], [["a"], ["b'"]], []]

        def scenario(connection: Connection) -> object:
            cursor = connection.cursor()
            cursor.execute("SELECT " + ", ".join(["%s"] * len(values)), values)
            row = [bytes(value) if isinstance(value, memoryview) else value for value in cursor.fetchall()[0]]
            columns = [(column.name, column.type_code) for column in cursor.description or []]
            cursor.execute(
                "SELECT %s::jsonb -> 'a', 2 IN %s, 2 = ANY (%s)", [psycopg2.extras.Json({"a": [1]}), (1, 2), []]
            )
            return row, columns, cursor.fetchall()

        self.assert_agree(scenario)

    def test_loads_and_a_cursor_past_commit(self) -> None:
        def scenario(connection: Connection) -> object:
            cursor, exported = connection.cursor(), io.StringIO()
            cursor.execute("CREATE TABLE loaded (id serial PRIMARY KEY, word text)")
            insert = "INSERT INTO loaded (word) VALUES %s RETURNING id"
            ids = psycopg2.extras.execute_values(cursor, insert, [(str(n),) for n in range(250)], fetch=True)
            cursor.copy_from(io.StringIO("tab\\t\n\\N\n"), "loaded", columns=["word"])
            with connection.cursor("held", withhold=True, scrollable=True) as held:
                held.itersize = 100
                held.execute("SELECT * FROM loaded WHERE id > %s ORDER BY id", [5])
                connection.commit()
                first = held.fetchmany(3)
                held.scroll(-2)
                rest = list(held)
            cursor.copy_expert("COPY (SELECT * FROM loaded WHERE id > 249 ORDER BY id) TO STDOUT CSV HEADER", exported)
            return ids, first, rest, exported.getvalue()

        self.assert_agree(scenario)

    def test_modes_and_reset(self) -> None:
        def scenario(connection: Connection) -> object:
            connection.set_session(isolation_level="REPEATABLE READ", readonly=True)
            cursor = connection.cursor()
            cursor.execute("SET application_name = 'used'; SHOW transaction_isolation")
            isolation = cursor.fetchall()
            with self.assertRaises(psycopg2.Error) as raised:
                cursor.execute("CREATE TABLE forbidden (n int)")
            connection.reset()
            cursor.execute("SELECT current_setting('application_name'), current_setting('transaction_read_only')")
            return isolation, raised.exception.pgcode, cursor.fetchall(), connection.server_version // 10_000

        self.assert_agree(scenario)
