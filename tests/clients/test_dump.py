"""pg_dump and pg_restore, between Fulmar and PostgreSQL in each direction."""

import difflib
import itertools
import unittest
from pathlib import Path

from servers import Server, fulmar, postgres, program, run, scratch

WAREHOUSE = Path(__file__).with_name("analytics.sql")
NUMBERS = itertools.count()

FULMAR_TABLES = """
CREATE TABLE stats (video bigint, day date, views bigint, viewers hll)
  WITH (aggregate = 'sum(views), sketch_union(viewers)', partition_by = 'month(day)', history = '1 hour');
CREATE TABLE logs (ts timestamptz, "The Message" text) WITH (sort_by = '"The Message", ts');
INSERT INTO stats SELECT n % 3, '2026-01-01', n, to_hll(n) FROM generate_series(1, 30) n;
"""


def new_database(server: Server) -> str:
    name = f"dump_{next(NUMBERS)}"
    server.psql(f"CREATE DATABASE {name} TEMPLATE template0")
    return f"postgresql://postgres@{server.address}/{name}"


def psql(url: str, *options: str) -> str:
    return run(
        program("psql"), "--no-psqlrc", "--quiet", "--tuples-only", "--no-align", "--set=ON_ERROR_STOP=1", *options, url
    )


def dump(url: str, *options: str) -> Path:
    file = scratch() / "dump"
    run(program("pg_dump"), f"--file={file}", *options, url)
    return file


def restored(server: Server, script: Path) -> str:
    url = new_database(server)
    psql(url, f"--file={script}")
    return url


def contents(url: str) -> list[str]:
    """A dump, less what differs from run to run or server to server, and with each table's rows in order."""
    lines: list[str] = []
    source = iter(dump(url, "--restrict-key=key").read_text().split("\n"))
    for line in source:
        if not line.startswith(("-- Dumped ", "COMMENT ON EXTENSION ")):
            lines.append(line)
        if line.startswith("COPY "):
            lines += sorted(itertools.takewhile(lambda row: row != "\\.", source))
    return lines


class Dump(unittest.TestCase):
    on_postgres: str
    on_fulmar: str
    expected: list[str]

    @classmethod
    def setUpClass(cls) -> None:
        for server in (fulmar(), postgres()):
            server.psql("CREATE ROLE dump_owner", "CREATE ROLE dump_reader")
        cls.on_postgres = restored(postgres(), WAREHOUSE)
        cls.on_fulmar = restored(fulmar(), dump(cls.on_postgres))
        cls.expected = contents(cls.on_postgres)

    def assert_same(self, actual: list[str], expected: list[str]) -> None:
        difference = "\n".join(difflib.unified_diff(expected, actual, lineterm=""))
        self.assertTrue(actual == expected, difference)

    def test_a_dump_of_postgresql_restores_and_dumps_the_same(self) -> None:
        self.assert_same(contents(self.on_fulmar), self.expected)
        questions = [
            '--command=SELECT * FROM "Marts".best ORDER BY 1',
            '--command=SELECT * FROM "Marts".by_status ORDER BY 1',
            '--command=SELECT sum(amount), max(amount_cents) FROM "Marts".orders_of(10) NATURAL JOIN raw.orders',
        ]
        self.assertEqual(psql(self.on_fulmar, *questions), psql(self.on_postgres, *questions))

    def test_inserts_restore_into_postgresql(self) -> None:
        url = restored(postgres(), dump(self.on_fulmar, "--rows-per-insert=50"))
        self.assert_same(contents(url), self.expected)

    def test_an_archive_replaces_what_is_there(self) -> None:
        url, archive = restored(fulmar(), WAREHOUSE), dump(self.on_fulmar, "--format=custom")
        self.assert_same(contents(url), self.expected)
        psql(url, "--command=DELETE FROM raw.orders")
        run(program("pg_restore"), "--clean", "--if-exists", "--single-transaction", f"--dbname={url}", archive)
        self.assert_same(contents(url), self.expected)

    def test_storage_parameters_survive(self) -> None:
        original = new_database(fulmar())
        psql(original, f"--command={FULMAR_TABLES}")
        copy = restored(fulmar(), dump(original))
        self.assert_same(contents(copy), contents(original))
        fact = "--command=INSERT INTO stats VALUES (0, '2026-01-01', 1000, to_hll(-1))"
        merged = psql(copy, fact, "--command=SELECT views, hll_count(viewers) FROM stats WHERE video = 0")
        self.assertEqual(merged, "1165|11\n")

    def test_the_foreign_keys_and_tuning_of_a_dump_are_taken(self) -> None:
        source = new_database(postgres())
        script = """
            CREATE TABLE parent (id int PRIMARY KEY, note text COMPRESSION pglz COLLATE "C");
            CREATE TABLE child (parent int REFERENCES parent DEFERRABLE);
            ALTER TABLE parent CLUSTER ON parent_pkey, REPLICA IDENTITY FULL, ALTER note SET STATISTICS 1000,
              ALTER note SET STORAGE MAIN, ALTER id SET (n_distinct = -1);
            INSERT INTO parent VALUES (1, 'one');
            INSERT INTO child VALUES (1)"""
        psql(source, f"--command={script}")
        url = restored(fulmar(), dump(source))
        self.assertEqual(psql(url, "--command=SELECT note FROM child JOIN parent ON id = parent"), "one\n")
