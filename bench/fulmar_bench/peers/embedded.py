"""The analytical peers, which run inside this process. Each is imported only if it is measured."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ..cache import cached
from ..tpch_data import Tpch

Ask = Callable[[str], Sequence[Sequence[object]]]
"""Runs a query and fetches all its rows."""

PARQUET_GROUP_ROWS = 1 << 18


def _exact_bounds(sql: str) -> str:
    """Query 6 does arithmetic on its bounds, which loses rows where a literal is a float."""
    return sql.replace("0.06 - 0.01", "0.05").replace("0.06 + 0.01", "0.07")


def duckdb_folder(tpch: Tpch) -> Path:
    """Loaded without keys, whose indexes would only make the file larger."""
    import duckdb

    def fill(folder: Path) -> None:
        with duckdb.connect(folder / "tpch.duckdb") as connection:
            for table in tpch.tables.values():
                connection.execute(table.ddl(keyed=False))
                connection.execute(f"COPY {table.name} FROM '{tpch.csv(table)}' (FORMAT csv, HEADER false)")
            connection.execute("CHECKPOINT")

    return cached(tpch.folder / f"duckdb-{version('duckdb')}", fill)


@contextmanager
def open_duckdb(tpch: Tpch) -> Iterator[Ask]:
    import duckdb

    with duckdb.connect(duckdb_folder(tpch) / "tpch.duckdb", read_only=True) as connection:
        yield lambda sql: connection.execute(sql).fetchall()


def parquet_folder(tpch: Tpch) -> Path:
    """Snappy, with decimals stored as integers, which are the quickest to read."""
    import pyarrow as pa  # type: ignore[import-untyped]
    from pyarrow import csv, parquet

    types = {"integer": pa.int32(), "bigint": pa.int64(), "date": pa.date32(), "numeric(15,2)": pa.decimal128(15, 2)}

    def fill(folder: Path) -> None:
        for table in tpch.tables.values():
            schema = pa.schema((name, types.get(sql, pa.string()), False) for name, sql in table.columns.items())
            rows = csv.read_csv(
                tpch.csv(table),
                read_options=csv.ReadOptions(column_names=schema.names),
                convert_options=csv.ConvertOptions(column_types=schema),
            )
            parquet.write_table(
                rows.cast(schema),
                folder / f"{table.name}.parquet",
                row_group_size=PARQUET_GROUP_ROWS,
                compression="snappy",
                store_decimal_as_integer=True,
            )

    return cached(tpch.folder / "parquet", fill)


@contextmanager
def open_datafusion(tpch: Tpch) -> Iterator[Ask]:
    import datafusion

    context = datafusion.SessionContext()
    for name in tpch.tables:
        context.register_parquet(name, parquet_folder(tpch) / f"{name}.parquet")

    def ask(sql: str) -> list[tuple[object, ...]]:
        batches = context.sql(_exact_bounds(sql)).collect()
        return [row for batch in batches for row in zip(*(column.to_pylist() for column in batch.columns), strict=True)]

    yield ask


def _clickhouse_type(sql_type: str) -> str:
    return {"integer": "Int32", "bigint": "Int64", "date": "Date", "numeric(15,2)": "Decimal(15,2)"}.get(
        sql_type, "String"
    )


def _chdb_session(folder: Path) -> Any:
    from chdb.session import Session

    return Session(str(folder))  # type: ignore[no-untyped-call]


def chdb_folder(tpch: Tpch) -> Path:
    """MergeTree tables sorted by their keys, each merged to one part."""

    def fill(folder: Path) -> None:
        with closing(_chdb_session(folder)) as session:
            session.query("CREATE DATABASE tpch")
            session.query("USE tpch")
            for table in tpch.tables.values():
                ddl = table.ddl(keyed=False, spell_type=_clickhouse_type)
                session.query(f"{ddl} ENGINE = MergeTree ORDER BY ({table.key}) SETTINGS old_parts_lifetime = 0")
                session.query(f"INSERT INTO {table.name} FROM INFILE '{tpch.csv(table)}' FORMAT CSV")
                session.query(f"OPTIMIZE TABLE {table.name} FINAL")

    return cached(tpch.folder / f"chdb-{version('chdb')}", fill)


@contextmanager
def open_chdb(tpch: Tpch) -> Iterator[Ask]:
    with closing(_chdb_session(chdb_folder(tpch))) as session:
        session.query("USE tpch")
        # The first two give outer joins and empty sums their standard results.
        session.query("SET join_use_nulls = 1, aggregate_functions_null_for_empty = 1, max_execution_time = 60")

        def ask(sql: str) -> list[list[str | None]]:
            lines = session.query(_exact_bounds(sql), "TabSeparatedRaw").bytes().decode().splitlines()
            return [[None if cell == "\\N" else cell for cell in line.split("\t")] for line in lines]

        yield ask
