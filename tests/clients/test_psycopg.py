"""psycopg: the binary form of every type, in parameters, results and COPY, byte for byte as PostgreSQL's."""

import unittest
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import psycopg
from servers import fulmar, postgres

Connection = psycopg.Connection[tuple[object, ...]]

VALUES: dict[str, list[object]] = {
    "bool": [True, False],
    "int2": [-(2**15), 2**15 - 1],
    "int4": [-(2**31), 0],
    "int8": [2**63 - 1, -1],
    "float4": [0.1, float("-inf")],
    "float8": [-0.0, 5e-324, float("nan")],
    "numeric": [Decimal(text) for text in ["0.00", "-0.00001", "1e40", "12345.678900", "NaN", "-Infinity"]],
    "numeric(9, 2)": [Decimal("-1234567.895"), Decimal(10000)],
    "numeric(30, 5)": [Decimal("1234567890123456789012345.00001")],
    "text": ["", "Ærø 🐦", "long " * 5000],
    "varchar(5)": ["ab "],
    "char(5)": ["ab"],
    "bytea": [b"", bytes(range(256))],
    "date": [date.min, date(2000, 1, 1), date.max],
    "time": [time.min, time.max],
    "timestamp": [datetime.fromisoformat("1969-12-31 23:59:59.999999")],
    "timestamptz": [datetime(2024, 3, 10, 7, tzinfo=UTC)],
    "interval": [timedelta(days=-3, microseconds=1)],
    "uuid": [UUID(int=2**127 + 1)],
}


def wire_values(connection: Connection, query: str, binary: bool) -> list[tuple[int, int, bytes | None]]:
    result = connection.execute(query.encode(), binary=binary).pgresult
    assert result is not None
    return [(result.ftype(0), result.fmod(0), result.get_value(row, 0)) for row in range(result.ntuples)]


class Psycopg(unittest.TestCase):
    def assert_agree(self, scenario: Callable[[Connection], object]) -> None:
        with fulmar().connect() as actual, postgres().connect() as expected:
            self.assertEqual(scenario(actual), scenario(expected))

    def test_binary_forms(self) -> None:
        for name, values in VALUES.items():

            def scenario(connection: Connection, name: str = name, values: list[object] = values) -> object:
                connection.execute(f"DROP TABLE IF EXISTS forms; CREATE TABLE forms (n int, v {name})".encode())
                cursor = connection.cursor()
                cursor.executemany("INSERT INTO forms VALUES (%b, %b)", list(enumerate([*values, None])))
                with cursor.copy("COPY (SELECT * FROM forms ORDER BY n) TO STDOUT (FORMAT binary)") as copy:
                    exported = b"".join(copy)
                with cursor.copy("COPY forms FROM STDIN (FORMAT binary)") as copy:
                    copy.write(exported)
                connection.execute("VACUUM forms")
                query = "SELECT v FROM forms ORDER BY n"
                found = connection.execute("SELECT count(*) FROM forms WHERE v = %b", [values[0]]).fetchall()
                return exported, found, [wire_values(connection, query, binary) for binary in [True, False]]

            with self.subTest(name):
                self.assert_agree(scenario)

    def test_an_error_undoes_its_pipeline(self) -> None:
        def scenario(connection: Connection) -> object:
            connection.execute("CREATE TABLE piped (n int PRIMARY KEY)")
            with self.assertRaises(psycopg.errors.UniqueViolation) as raised, connection.pipeline() as pipeline:
                connection.execute("INSERT INTO piped VALUES (%s)", [1])
                pipeline.sync()
                for n in [2, 1]:
                    connection.execute("INSERT INTO piped VALUES (%s)", [n])
            error = raised.exception.diag
            fields = error.message_primary, error.message_detail, error.table_name, error.constraint_name
            return fields, error.schema_name, connection.execute("SELECT n FROM piped").fetchall()

        self.assert_agree(scenario)

    def test_errors_have_a_position(self) -> None:
        def scenario(connection: Connection) -> object:
            with self.assertRaises(psycopg.errors.UndefinedColumn) as raised:
                connection.execute("SELECT 'ø',\n  missing")
            return raised.exception.diag.message_primary, raised.exception.diag.statement_position

        self.assert_agree(scenario)

    def test_a_prepared_lookup_sees_each_commit(self) -> None:
        with fulmar().connect() as reader, fulmar().connect() as writer:
            writer.execute("CREATE TABLE counted (k int, n int, PRIMARY KEY (k, n))")
            for n in range(1, 13):
                writer.execute("INSERT INTO counted VALUES (%s, %s)", [7, n])
                if n % 5 == 0:
                    writer.execute("VACUUM counted")
                found = reader.execute("SELECT count(*), max(n) FROM counted WHERE k = %s", [7], prepare=True)
                self.assertEqual(found.fetchall(), [(n, n)])

    def test_a_parameter_names_a_version_with_other_columns(self) -> None:
        with fulmar().connect() as connection:
            connection.execute("CREATE TABLE altered AS SELECT 1 AS k, 5 AS n")
            version = connection.execute("SELECT fulmar_last_commit()").fetchone()
            connection.execute("ALTER TABLE altered ADD note text, ALTER n TYPE text")
            found = connection.execute("SELECT * FROM altered FOR VERSION AS OF %s", version)
            self.assertEqual(found.fetchall(), [(1, 5)])
