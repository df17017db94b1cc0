"""TPC-DS's tables, rows and queries, from DuckDB's extension, and DuckDB's answers. The benchmarks use it too."""

import importlib.resources
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from pathlib import Path

import duckdb

Rows = Sequence[Sequence[object]]

# Nothing is fetched from DuckDB's site: the extension comes from its package.
OFFLINE = "SET autoinstall_known_extensions = false; SET autoload_known_extensions = false"
AS_POSTGRESQL = "SET default_null_order = 'nulls_last_on_asc_first_on_desc'; SET integer_division = true"


def generate(folder: Path, scale: float) -> None:
    package = Path(str(importlib.resources.files("duckdb_extension_tpcds")))
    with duckdb.connect() as connection:
        connection.execute(OFFLINE)
        connection.execute(f"LOAD '{next(package.rglob('tpcds.duckdb_extension'))}'; CALL dsdgen(sf = {scale})")
        tables = dict(connection.execute("SELECT table_name, sql FROM duckdb_tables()").fetchall())
        for table in tables:
            connection.execute(f"COPY {table} TO '{folder / table}.csv' (HEADER false)")
        queries = [
            sql for (sql,) in connection.execute("SELECT query FROM tpcds_queries() ORDER BY query_nr").fetchall()
        ]
    (folder / "tpcds.json").write_text(json.dumps({"tables": tables, "queries": queries}))


@dataclass(frozen=True)
class Tpcds:
    """A folder that `generate` has filled."""

    folder: Path

    @cached_property
    def tables(self) -> dict[str, tuple[str, Path]]:
        """Each with its CREATE TABLE and its rows."""
        tables = json.loads((self.folder / "tpcds.json").read_text())["tables"]
        return {name: (ddl, self.folder / f"{name}.csv") for name, ddl in tables.items()}

    @cached_property
    def queries(self) -> dict[int, str]:
        return dict(enumerate(json.loads((self.folder / "tpcds.json").read_text())["queries"], start=1))

    def open_duckdb(self) -> duckdb.DuckDBPyConnection:
        """With PostgreSQL's order of nulls and division of integers, on which several answers depend."""
        connection = duckdb.connect()
        connection.execute(f"{OFFLINE}; {AS_POSTGRESQL}")
        for name, (ddl, csv) in self.tables.items():
            connection.execute(f"{ddl}; COPY {name} FROM '{csv}' (FORMAT csv, HEADER false)")
        return connection


def for_duckdb(sql: str) -> str:
    """Query 78 rounds a quotient, which in DuckDB's floats may fall just short of a half: 23 / 40 would give 0.57."""
    return sql.replace("ss_qty*1.00", "ss_qty*1.000000000001")


def difference(rows: Rows, expected: Rows) -> str | None:
    if len(rows) != len(expected):
        return f"{len(rows)} rows, not {len(expected)}"
    for index, (row, other) in enumerate(zip(rows, expected, strict=True), start=1):
        if len(row) != len(other) or not all(map(_cells_agree, row, other)):
            return f"row {index} is {row}, not {other}"
    return None


def _cells_agree(cell: object, other: object) -> bool:
    # DuckDB's quotients and averages are floats.
    if isinstance(other, float) and isinstance(cell, Decimal | float):
        return math.isclose(cell, other, rel_tol=1e-9, abs_tol=1e-9)
    return cell == other
