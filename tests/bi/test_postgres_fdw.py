"""PostgreSQL reads and writes Fulmar's tables through postgres_fdw, and gets what it would from tables of its own."""

import unittest

from servers import fulmar, postgres

SCHEMA = """
CREATE SCHEMA mart;
CREATE TABLE mart.customers (id int PRIMARY KEY, name varchar(20) NOT NULL, tags text[], profile jsonb);
CREATE TABLE mart.orders (
    id bigint PRIMARY KEY, customer int, total numeric(10, 2) DEFAULT 0, placed timestamptz, wait interval, paid bool);
CREATE VIEW mart.large AS SELECT id, total FROM mart.orders WHERE total > 500;
INSERT INTO mart.customers
SELECT n, 'customer ' || n, ARRAY['t' || n % 3, NULL], jsonb_build_object('tier', n % 4) FROM generate_series(1, 20) n;
INSERT INTO mart.orders
SELECT n, nullif(n % 23, 0), n * 1.37, timestamptz '2025-01-01Z' + n * interval '1 hour', n * interval '1 minute', n % 2 = 0
FROM generate_series(1, 450) n
"""

QUERIES = [
    "SELECT * FROM orders ORDER BY id",
    "SELECT * FROM customers WHERE 't1' = ANY (tags) AND profile ->> 'tier' <> '0' AND name LIKE 'c%' ORDER BY id",
    "SELECT count(*), sum(total), max(placed) FROM orders WHERE paid AND customer IN (1, 2, 3)",
    "SELECT name, avg(total) FROM customers c JOIN orders o ON o.customer = c.id GROUP BY 1 HAVING count(*) > 1 ORDER BY 1",
    "SELECT o.id, c FROM orders o LEFT JOIN customers c ON o.customer = c.id ORDER BY o.id DESC LIMIT 15 OFFSET 2",
    "SELECT id FROM customers c WHERE EXISTS (SELECT FROM orders WHERE customer = c.id AND total > 600) ORDER BY 1",
    "SELECT n, (SELECT total FROM orders WHERE id = n) FROM generate_series(1, 3) n",
    "SELECT * FROM large ORDER BY total DESC LIMIT 3",
]


class ForeignDataWrapper(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        fulmar().psql(SCHEMA)
        host, port = fulmar().address.split(":")
        postgres().psql(
            SCHEMA,
            "CREATE EXTENSION postgres_fdw",
            f"CREATE SERVER fulmar FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '{host}', port '{port}')",
            "CREATE USER MAPPING FOR postgres SERVER fulmar OPTIONS (user 'postgres')",
            "CREATE SCHEMA remote",
            "IMPORT FOREIGN SCHEMA mart FROM SERVER fulmar INTO remote OPTIONS (import_default 'true')",
        )

    def assert_same(self, *commands: str) -> None:
        own, remote = (postgres().psql(f"SET search_path = {schema}", *commands) for schema in ("mart", "remote"))
        self.assertEqual(remote, own)

    def test_the_imported_columns_are_those_declared(self) -> None:
        self.assert_same(
            """SELECT table_name, column_name, udt_name, character_maximum_length, numeric_scale, is_nullable, column_default
               FROM information_schema.columns WHERE table_schema = current_schema ORDER BY 1, ordinal_position"""
        )

    def test_queries_give_the_same_rows(self) -> None:
        for sql in QUERIES:
            with self.subTest(sql):
                self.assert_same(sql)

    def test_remote_estimates_and_analyze(self) -> None:
        postgres().psql("ALTER SERVER fulmar OPTIONS (use_remote_estimate 'true')", "ANALYZE remote.orders")
        self.addCleanup(postgres().psql, "ALTER SERVER fulmar OPTIONS (DROP use_remote_estimate)")
        self.assert_same(*QUERIES)

    def test_writes_that_are_sent_whole(self) -> None:
        self.assert_same(
            "BEGIN",
            "INSERT INTO orders (id, total) VALUES (1000, 1) RETURNING id, total",
            "UPDATE orders SET total = total * 2 WHERE id > 449",
            "DELETE FROM orders WHERE id < 449",
            "SELECT * FROM orders ORDER BY id",
            "ROLLBACK",
        )
