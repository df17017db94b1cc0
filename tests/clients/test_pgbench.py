"""pgbench, with its own tables and script and with ours, in each protocol mode.

One of our scripts divides by zero when it is given a wrong answer.
"""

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


class BuiltIn(unittest.TestCase):
    """At scale 1 every transaction updates the one branch, so the clients wait for each other throughout."""

    CLIENTS = 8
    TOTALS = """
        SELECT (SELECT count(*) FROM pgbench_accounts) AS accounts, count(*) AS transactions,
               sum(delta) = ALL (SELECT sum(abalance) FROM pgbench_accounts
                                 UNION ALL SELECT sum(tbalance) FROM pgbench_tellers
                                 UNION ALL SELECT sum(bbalance) FROM pgbench_branches) AS balanced,
               (SELECT count(*)
                FROM pgbench_accounts LEFT JOIN (SELECT aid, sum(delta) FROM pgbench_history GROUP BY 1) h USING (aid)
                WHERE abalance <> coalesce(sum, 0)) AS wrong_accounts
        FROM pgbench_history"""

    def test_each_protocol(self) -> None:
        total = self.CLIENTS * TRANSACTIONS
        # The rows come by COPY, and then by INSERT … SELECT. Each load but the first drops the tables of the last.
        for mode, steps in [("simple", "dtgvp"), ("extended", "dtGvp"), ("prepared", "dtgvp")]:
            with self.subTest(mode):
                run(program("pgbench"), "--initialize", f"--init-steps={steps}", fulmar().url)
                load = [f"--protocol={mode}", f"--client={self.CLIENTS}", f"--transactions={TRANSACTIONS}"]
                report = run(program("pgbench"), "--random-seed=1", "--jobs=2", *load, fulmar().url)
                self.assertIn(f"actually processed: {total}/{total}", report)
                self.assertIn("failed transactions: 0 ", report)
                self.assertEqual(fulmar().psql(self.TOTALS).splitlines()[1], f"100000,{total},t,0")
