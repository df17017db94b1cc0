"""TPC-DS's 99 queries give DuckDB's answers, at a scale that a debug build can run. `bench/run tpcds` has scale 1."""

import unittest

import tpcds
from servers import fulmar, scratch

SCALE = 0.01


class Tpcds(unittest.TestCase):
    def test_every_query_gives_duckdbs_answer(self) -> None:
        data = tpcds.Tpcds(scratch())
        tpcds.generate(data.folder, SCALE)
        with fulmar().connect() as connection, data.open_duckdb() as peer:
            connection.execute("CREATE SCHEMA tpcds; SET search_path = tpcds")
            self.addCleanup(fulmar().psql, "DROP SCHEMA tpcds CASCADE")
            for name, (ddl, csv) in data.tables.items():
                connection.execute(ddl)
                with connection.cursor().copy(f"COPY {name} FROM STDIN (FORMAT csv)") as copy:
                    copy.write(csv.read_bytes())
            connection.execute(f"VACUUM {', '.join(data.tables)}")
            self.assertEqual(len(data.queries), 99)
            for number, sql in data.queries.items():
                with self.subTest(query=number):
                    rows = connection.execute(sql).fetchall()
                    self.assertIsNone(tpcds.difference(rows, peer.execute(tpcds.for_duckdb(sql)).fetchall()))
