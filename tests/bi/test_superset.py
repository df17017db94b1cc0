"""Apache Superset, driven through its REST API, must see in Fulmar what it sees in PostgreSQL.

FULMAR_SUPERSET names its program.
"""

import atexit
import functools
import json
import os
import secrets
import socket
import subprocess
import time
import unittest
import urllib.error
import urllib.request
from collections.abc import Callable
from typing import Any

from servers import TIMEOUT_SECONDS, Server, fulmar, postgres, scratch

SETUP = """
CREATE SCHEMA charts;
CREATE TABLE charts.orders (
  id bigint PRIMARY KEY, placed timestamptz NOT NULL, day date, epoch bigint, country varchar(2) DEFAULT 'NO',
  amount numeric(10, 2) CHECK (amount >= 0), paid boolean, tags text[], details jsonb);
CREATE INDEX orders_by_country ON charts.orders (country, placed);
COMMENT ON TABLE charts.orders IS 'One row for each order';
INSERT INTO charts.orders
SELECT n, at, at::date, extract(epoch FROM at), (ARRAY['NO', 'SE', 'FI'])[n % 3 + 1], n * 1.25, n % 4 > 0,
  ARRAY['t' || n % 2], jsonb_build_object('items', n % 5)
FROM generate_series(1, 300) n, LATERAL (SELECT timestamptz '2023-11-28 22:00+00' + n * n * interval '433 s') t (at);
CREATE VIEW charts.all_orders AS SELECT * FROM charts.orders;
CREATE MATERIALIZED VIEW charts.totals AS SELECT country, sum(amount) FROM charts.orders GROUP BY country;
"""

CONFIGURATION = """
SECRET_KEY = {secret!r}
SQLALCHEMY_DATABASE_URI = "sqlite:///{folder}/superset.db"
WTF_CSRF_ENABLED = False
TALISMAN_ENABLED = False
RATELIMIT_ENABLED = False
FEATURE_FLAGS = {{"ESTIMATE_QUERY_COST": True}}
"""

TOTAL = {"expressionType": "SIMPLE", "aggregate": "SUM", "column": {"column_name": "amount"}, "label": "total"}


class Superset:
    def __init__(self) -> None:
        folder, password = scratch(), secrets.token_hex()
        (folder / "superset_config.py").write_text(CONFIGURATION.format(secret=secrets.token_hex(), folder=folder))
        environment = {
            "SUPERSET_CONFIG_PATH": str(folder / "superset_config.py"),
            "SUPERSET_HOME": str(folder),
            "SCARF_ANALYTICS": "false",
        }
        self.log = folder / "log"
        program, log = os.environ["FULMAR_SUPERSET"], self.log.open("w")
        atexit.register(log.close)
        admin = ["--username=admin", "--firstname=A", "--lastname=B", "--email=a@example.com", f"--password={password}"]
        for command in (["db", "upgrade"], ["fab", "create-admin", *admin], ["init"]):
            if subprocess.run([program, *command], env=environment, stdout=log, stderr=log, check=False).returncode:
                raise AssertionError(self.log.read_text())
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        command = [program, "run", "--host=127.0.0.1", f"--port={self.port}"]
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        atexit.register(process.wait)
        atexit.register(process.kill)

        self.headers = {"Content-Type": "application/json"}
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while "Authorization" not in self.headers:
            try:
                session = self.ask("security/login", {"username": "admin", "password": password, "provider": "db"})
                self.headers["Authorization"] = f"Bearer {session['access_token']}"
            except urllib.error.URLError:
                if process.poll() is not None or time.monotonic() > deadline:
                    raise
                time.sleep(0.5)

    def ask(self, path: str, body: object = None, method: str | None = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(
            f"http://127.0.0.1:{self.port}/api/v1/{path}", data, self.headers, method=method
        )
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with direct.open(request, timeout=TIMEOUT_SECONDS) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            raise AssertionError(
                f"{path}: {error.code} {error.read().decode()}\n{self.log.read_text()[-6000:]}"
            ) from None


@functools.cache
def superset() -> Superset:
    return Superset()


class Source:
    """A server as Superset knows it, with a dataset of its orders."""

    def __init__(self, name: str, server: Server, table: str) -> None:
        server.psql(SETUP)
        connection = {"database_name": name, "sqlalchemy_uri": server.url, "extra": '{"cost_estimate_enabled": true}'}
        superset().ask("database/test_connection/", connection)
        self.database = superset().ask("database/", connection)["id"]
        self.dataset = superset().ask("dataset/", {"database": self.database, "schema": "charts", "table_name": table})[
            "id"
        ]

    def about(self, path: str) -> Any:
        return superset().ask(f"database/{self.database}/{path}")

    def chart(self, **query: object) -> Any:
        request = {"datasource": {"id": self.dataset, "type": "table"}, "queries": [query], "force": True}
        result = superset().ask("chart/data", request)["result"][0]
        return result["coltypes"], result["data"]

    def series(self, column: str, grain: str) -> Any:
        axis = {"columnType": "BASE_AXIS", "sqlExpression": column, "label": "at", "timeGrain": grain}
        during = {"col": column, "op": "TEMPORAL_RANGE", "val": "2023-12-01 : 2025-01-15T12:30:00"}
        types, rows = self.chart(columns=[axis, "country"], metrics=[TOTAL, "count"], filters=[during])
        return types, sorted(rows, key=lambda row: (row["at"], row["country"]))


@functools.cache
def sources() -> tuple[Source, Source]:
    # On SQLite, Superset lets no two datasets have one name.
    return Source("fulmar", fulmar(), "orders"), Source("postgres", postgres(), "all_orders")


class SupersetTest(unittest.TestCase):
    maxDiff = None

    def agreed(self, question: Callable[[Source], Any]) -> Any:
        ours, theirs = map(question, sources())
        self.assertEqual(ours, theirs)
        return ours

    def test_finds_schemas_tables_and_views(self) -> None:
        self.assertIn("charts", sources()[0].about("schemas/")["result"])
        self.assertIn("postgres", sources()[0].about("catalogs/")["result"])
        found = self.agreed(lambda source: source.about("tables/?q=(schema_name:charts)")["result"])
        self.assertLessEqual({"orders", "all_orders"}, {table["value"] for table in found})

    def test_reads_columns_keys_and_indexes(self) -> None:
        table = self.agreed(lambda source: source.about("table_metadata/?name=orders&schema=charts"))
        self.assertEqual(len(table["columns"]), 9)
        self.assertIn("orders_by_country", [index["name"] for index in table["indexes"]])

    def test_charts_at_each_time_grain(self) -> None:
        grains = superset().ask(f"dataset/{sources()[0].dataset}")["result"]["time_grain_sqla"]
        self.assertGreater(len(grains), 10)
        for grain, _ in grains:
            for column in ["placed"] if grain.startswith("PT") else ["placed", "day"]:
                with self.subTest(grain=grain, column=column):
                    _, rows = self.agreed(functools.partial(Source.series, column=column, grain=grain))
                    self.assertGreater(len(rows), 3)

    def test_charts_by_an_epoch_column(self) -> None:
        def by_epoch(source: Source) -> Any:
            columns = superset().ask(f"dataset/{source.dataset}")["result"]["columns"]
            changed = [{"id": column["id"], "column_name": column["column_name"]} for column in columns]
            epoch = next(column for column in changed if column["column_name"] == "epoch")
            epoch.update(is_dttm=True, python_date_format="epoch_s")
            superset().ask(f"dataset/{source.dataset}", {"columns": changed}, "PUT")
            return source.series("epoch", "P1M")

        self.assertGreater(len(self.agreed(by_epoch)[1]), 12)

    def test_shows_raw_rows(self) -> None:
        query = {"columns": ["id", "placed", "amount", "paid", "tags", "details"], "orderby": [["id", True]]}
        self.assertEqual(len(self.agreed(lambda source: source.chart(**query, row_limit=5))[1]), 5)

    def test_sql_lab_runs_and_estimates_a_query(self) -> None:
        def request(source: Source) -> dict[str, object]:
            sql = "SELECT details ->> 'items' AS items, count(*) FROM orders GROUP BY 1 ORDER BY 1"
            return {"database_id": source.database, "schema": "charts", "sql": sql}

        self.assertEqual(len(self.agreed(lambda source: superset().ask("sqllab/execute/", request(source))["data"])), 5)
        self.assertIn("Total cost", superset().ask("sqllab/estimate/", request(sources()[0]))["result"][0])
