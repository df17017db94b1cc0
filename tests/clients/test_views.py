"""What views and functions do that PostgreSQL cannot show: their plans, their limits and what is refused."""

import unittest

import psycopg
from servers import fulmar


class Views(unittest.TestCase):
    def setUp(self) -> None:
        self.connection = fulmar().connect()
        self.addCleanup(self.connection.close)
        self.execute("CREATE TEMP TABLE codes (code varchar(8) PRIMARY KEY, n int)")

    def execute(self, sql: str) -> psycopg.Cursor[tuple[object, ...]]:
        return self.connection.execute(sql.encode())

    def assert_fails(self, sqlstate: str, sql: str) -> None:
        with self.assertRaises(psycopg.Error, msg=sql) as caught:
            self.execute(sql)
        self.assertEqual(caught.exception.sqlstate, sqlstate, sql)

    def test_a_volatile_function_cannot_read_what_its_statement_writes(self) -> None:
        self.execute("CREATE FUNCTION pg_temp.total() RETURNS bigint RETURN (SELECT sum(n) FROM codes)")
        several = "INSERT INTO codes SELECT g, pg_temp.total() FROM generate_series(1, 3) g"
        for sql in (
            several,
            "INSERT INTO codes VALUES ('a', 1), ('b', pg_temp.total())",
            "INSERT INTO codes VALUES ('a', 1) RETURNING pg_temp.total()",
            "UPDATE codes SET n = pg_temp.total()",
            "DELETE FROM codes WHERE n < pg_temp.total()",
            "WITH gone AS (DELETE FROM codes RETURNING n) SELECT pg_temp.total() FROM gone",
        ):
            self.assert_fails("0A000", sql)
        self.execute("ALTER FUNCTION pg_temp.total() STABLE")
        self.assertEqual(self.execute(several).rowcount, 3)

    def test_a_body_with_nothing_volatile_is_planned_as_if_stable(self) -> None:
        self.execute(
            "CREATE FUNCTION pg_temp.alike(int) RETURNS bigint RETURN (SELECT count(*) FROM codes WHERE n = $1)"
        )
        explain = "EXPLAIN SELECT pg_temp.alike(n) FROM codes"
        volatile = self.execute(explain).fetchall()
        self.execute("ALTER FUNCTION pg_temp.alike(int) STABLE")
        self.assertEqual(volatile, self.execute(explain).fetchall())

    def test_a_lookup_through_a_view_or_function_stays_one(self) -> None:
        self.execute("""
            CREATE TEMP VIEW doubled AS SELECT code AS key, n * 2 AS m FROM codes WHERE n > 0;
            CREATE TEMP VIEW one AS SELECT * FROM codes WHERE code = 'a';
            CREATE TEMP VIEW two AS SELECT * FROM codes WHERE code IN ('a', 'b');
            CREATE FUNCTION pg_temp.folded(text) RETURNS text RETURN lower($1)""")
        for source in ("doubled WHERE key = 'a'", "one", "two", "codes WHERE code = pg_temp.folded('A')"):
            plan = "\n".join(str(row[0]) for row in self.execute(f"EXPLAIN SELECT * FROM {source}"))
            self.assertRegex(plan, "^KeyLookup.*\n +Key: code", source)

    def test_functions_that_double_at_each_level_meet_a_limit(self) -> None:
        for name, body in (("wide", "x + x"), ("deep", "x + 1")):
            self.execute(f"CREATE FUNCTION pg_temp.{name}0(x int) RETURNS int RETURN {body}")
            with self.assertRaises(psycopg.errors.StatementTooComplex):
                for level in range(12):
                    inner = f"pg_temp.{name}{level}"
                    self.execute(
                        f"CREATE FUNCTION pg_temp.{name}{level + 1}(x int) RETURNS int RETURN {inner}({inner}(x))"
                    )

    def test_a_default_that_calls_its_own_function_meets_a_limit(self) -> None:
        self.execute("CREATE FUNCTION pg_temp.f(a int DEFAULT 1) RETURNS int RETURN a")
        self.execute("CREATE OR REPLACE FUNCTION pg_temp.f(a int DEFAULT pg_temp.f()) RETURNS int RETURN a")
        self.assert_fails("54001", "SELECT pg_temp.f()")

    def test_what_cannot_be_done_is_refused(self) -> None:
        self.execute("CREATE TEMP VIEW v AS TABLE codes")
        self.execute("CREATE FUNCTION pg_temp.total() RETURNS bigint RETURN (SELECT count(*) FROM codes)")
        for sql in (
            "DELETE FROM v",
            "CREATE TEMP VIEW locking AS SELECT * FROM codes FOR UPDATE",
            "ALTER TABLE codes ADD CHECK (pg_temp.total() < 5)",
            "CREATE FUNCTION again(n int) RETURNS int LANGUAGE sql AS 'SELECT again(n - 1)'",
            "CREATE FUNCTION clear() RETURNS void LANGUAGE sql AS 'DELETE FROM codes'",
            "CREATE FUNCTION other() RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN 1; END'",
            "CREATE FUNCTION tuned() RETURNS int SET work_mem = '1MB' RETURN 1",
        ):
            self.assert_fails("0A000", sql)
