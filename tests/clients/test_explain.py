"""What tools read out of EXPLAIN: the cost on its first line, and the plan as JSON."""

import json
import re
import unittest

from servers import fulmar

STATEMENTS = {
    "SELECT 1": "Result",
    "SELECT n FROM explained WHERE k = 1": "KeyLookup",
    "SELECT n, count(*) FROM explained GROUP BY n": "Aggregate",
    "UPDATE explained SET n = 0": "Update",
}


class Explain(unittest.TestCase):
    def setUp(self) -> None:
        self.connection = self.enterContext(fulmar().connect())
        self.connection.execute("CREATE TABLE explained (k int PRIMARY KEY, n int)")
        self.addCleanup(self.connection.execute, "DROP TABLE explained")
        self.connection.execute("INSERT INTO explained SELECT k, k % 7 FROM generate_series(1, 500) k")

    def first(self, sql: str) -> object:
        return self.connection.execute(sql).fetchall()[0][0]

    def test_both_formats_give_every_path_the_same_cost(self) -> None:
        for sql, kind in STATEMENTS.items():
            with self.subTest(sql):
                [(startup, total)] = re.findall(r"\(cost=([\d.]+)\.\.([\d.]+) ", str(self.first(f"EXPLAIN {sql}")))
                [stage] = json.loads(json.dumps(self.first(f"EXPLAIN (FORMAT json) {sql}")))
                found = [stage["Plan"][key] for key in ("Node Type", "Startup Cost", "Total Cost")]
                self.assertEqual(found, [kind, float(startup), float(total)])
                self.assertNotIn("cost", str(self.first(f"EXPLAIN (COSTS off) {sql}")))

    def test_analyze_counts_the_rows_of_each_step(self) -> None:
        [stage] = json.loads(json.dumps(self.first("EXPLAIN (ANALYZE, FORMAT json) SELECT DISTINCT n FROM explained")))
        [scan] = stage["Plan"]["Plans"]
        self.assertEqual(
            (stage["Plan"]["Actual Rows"], scan["Relation Name"], scan["Actual Rows"]), (7, "explained", 500)
        )
        self.assertGreater(stage["Execution Time"], 0)
