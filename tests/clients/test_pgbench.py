"""pgbench scripts in each protocol mode. A script divides by zero when it is given a wrong answer."""

import unittest

from servers import fulmar, program, run, scratch

CLIENTS = 4
TRANSACTIONS = 50

LOOKUP = r"""
\set video random(1, 500)
SELECT sum(views) AS views, count(*) AS days FROM stats WHERE video = :video AND day >= 3 \gset
\set checked 1 / (CASE WHEN :views = 8 * :video + 52 AND :days = 8 THEN 1 ELSE 0 END)
"""

WRITE = r"""
\set amount random(1, 1000)
BEGIN;
INSERT INTO postings VALUES (:client_id, :amount);
INSERT INTO postings VALUES (:client_id, 0 - :amount);
END;
SELECT sum(amount) AS balance FROM postings \gset
\set checked 1 / (CASE WHEN :balance = 0 THEN 1 ELSE 0 END)
"""

PIPELINE = r"""
\set video random(1, 500)
\startpipeline
INSERT INTO postings VALUES (:client_id, :video);
SELECT 1 / (views = 1 + :video)::int FROM stats WHERE video = :video AND day = 1;
INSERT INTO postings VALUES (:client_id, 0 - :video);
\syncpipeline
SELECT 1 / (sum(amount) = 0)::int FROM postings;
\endpipeline
"""


class Pgbench(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        fill = "INSERT INTO stats SELECT v, d, v + d FROM generate_series(1, 500) v, generate_series({}) d"
        fulmar().psql(
            "CREATE TABLE stats (video bigint, day int, views bigint, PRIMARY KEY (video, day))",
            "CREATE TABLE postings (client int, amount int)",
            fill.format("1, 9"),
            "VACUUM stats",
            fill.format("10, 10"),
        )

    def check(self, script: str, modes: list[str], rows_each: int) -> None:
        path = scratch() / "script.sql"
        path.write_text(script)
        total = CLIENTS * TRANSACTIONS
        for mode in modes:
            with self.subTest(mode):
                fulmar().psql("TRUNCATE postings")
                load = [f"--protocol={mode}", f"--client={CLIENTS}", f"--transactions={TRANSACTIONS}"]
                report = run(
                    program("pgbench"), "--no-vacuum", "--random-seed=1", f"--file={path}", *load, fulmar().url
                )
                self.assertIn(f"actually processed: {total}/{total}", report)
                self.assertEqual(fulmar().psql("SELECT count(*) FROM postings"), f"count\n{total * rows_each}\n")

    def test_lookups(self) -> None:
        self.check(LOOKUP, ["simple", "extended", "prepared"], rows_each=0)

    def test_transactions(self) -> None:
        self.check(WRITE, ["simple", "extended", "prepared"], rows_each=2)

    def test_pipelines(self) -> None:
        self.check(PIPELINE, ["extended", "prepared"], rows_each=2)
