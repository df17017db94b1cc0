"""dbt builds a project with every materialization, twice over, and leaves what it leaves in PostgreSQL."""

import json
import os
import subprocess
import unittest
from pathlib import Path

from servers import Server, fulmar, postgres, scratch

PROJECT = {
    "dbt_project.yml": """
name: shop
profile: shop
flags: {send_anonymous_usage_stats: false}
models: {+persist_docs: {relation: true, columns: true}}
""",
    "models/paid.sql": "SELECT * FROM {{ ref('orders') }} WHERE status = 'paid'",
    "models/totals.sql": """
{{ config(materialized='table', unlogged=true, grants={'select': ['dbt_reader']},
          indexes=[{'columns': ['customer'], 'unique': true}]) }}
SELECT customer, sum(amount) AS total, min(placed) AS since FROM {{ ref('paid') }} GROUP BY 1
""",
    "models/best.sql": "SELECT customer, rank() OVER (ORDER BY total DESC) AS place FROM {{ ref('totals') }}",
    "models/daily.sql": """
{{ config(materialized='materialized_view', indexes=[{'columns': ['placed']}]) }}
SELECT placed, count(*) AS orders FROM {{ ref('orders') }} GROUP BY 1
""",
    "models/ledger.sql": """
{{ config(materialized='incremental', unique_key='id', on_schema_change='append_new_columns') }}
SELECT id, status {% if is_incremental() %}, amount {% endif %} FROM {{ ref('orders') }}
""",
    "models/merged.sql": """
{{ config(materialized='incremental', unique_key='id', incremental_strategy='merge') }}
SELECT id, status FROM {{ ref('orders') }}
""",
    "models/schema.yml": """
models:
  - name: totals
    description: What each customer's paid orders come to
    columns:
      - {name: customer, description: Who, data_tests: [unique, not_null]}
  - name: paid
    columns:
      - name: customer
        data_tests: [{relationships: {arguments: {to: ref('totals'), field: customer}}}]
      - name: status
        data_tests: [{accepted_values: {arguments: {values: [paid]}}}]
""",
    "snapshots/history.sql": """
{% snapshot history %}
{{ config(unique_key='id', strategy='check', check_cols=['status']) }}
SELECT id, status FROM {{ ref('orders') }}
{% endsnapshot %}
""",
}

FIRST_ORDERS = ["1,ann,10.50,paid,2025-01-01", "2,bob,7.25,open,2025-01-01", "3,ann,1.00,paid,2025-01-02"]
LATER_ORDERS = [FIRST_ORDERS[0], "2,bob,7.25,paid,2025-01-01", FIRST_ORDERS[2], "4,cy,99.00,paid,2025-01-03"]

RESULTS = [
    *(f"SELECT * FROM shop.{model} ORDER BY 1" for model in ("paid", "totals", "best", "daily", "ledger", "merged")),
    "SELECT id, status, dbt_valid_to IS NULL FROM shop.history ORDER BY 1, 2",
    "SELECT relname, relkind FROM pg_class WHERE relnamespace = 'shop'::regnamespace AND relkind <> 'i' ORDER BY 1",
    "SELECT has_table_privilege('dbt_reader', 'shop.totals', 'select')",
]


class Project:
    def __init__(self, server: Server) -> None:
        self.folder: Path = scratch()
        host, port = server.address.split(":")
        target = {"type": "postgres", "host": host, "port": int(port), "user": "postgres", "password": ""}
        output = {**target, "dbname": "postgres", "schema": "shop", "threads": 4}
        self.write("profiles.yml", json.dumps({"shop": {"target": "test", "outputs": {"test": output}}}))
        for name, text in PROJECT.items():
            self.write(name, text)
        server.psql("CREATE ROLE dbt_reader")

    def write(self, name: str, text: str) -> None:
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(text)

    def dbt(self, *arguments: str) -> None:
        command = [os.environ["FULMAR_DBT"], "--no-version-check", "--no-send-anonymous-usage-stats", *arguments]
        env = {"DO_NOT_TRACK": "1", "HOME": str(self.folder)}
        done = subprocess.run(
            command, cwd=self.folder, env=env, capture_output=True, text=True, timeout=900, check=False
        )
        if done.returncode != 0:
            raise AssertionError(f"dbt {arguments[0]} failed:\n{done.stdout}{done.stderr}")

    def build(self, orders: list[str]) -> None:
        """Seeds, models, snapshots and tests."""
        self.write("seeds/orders.csv", "\n".join(["id,customer,amount,status,placed", *orders]))
        self.dbt("build")

    def documented(self) -> dict[str, object]:
        self.dbt("docs", "generate")
        nodes = json.loads((self.folder / "target/catalog.json").read_text())["nodes"]
        return {name: (node["metadata"], node["columns"]) for name, node in nodes.items()}


class Dbt(unittest.TestCase):
    def test_two_builds_leave_what_they_do_in_postgresql(self) -> None:
        ours, theirs = Project(fulmar()), Project(postgres())
        for orders in (FIRST_ORDERS, LATER_ORDERS):
            ours.build(orders)
            theirs.build(orders)
            self.assertEqual(fulmar().psql(*RESULTS), postgres().psql(*RESULTS))
        self.assertEqual(ours.documented(), theirs.documented())
