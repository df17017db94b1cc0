"""The analytical peers, which run inside this process. Each is imported only if it is measured."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pyarrow as pa  # type: ignore[import-untyped]
from pyarrow import csv, parquet

from ..cache import cached
from ..dataset import Dataset, Table

Ask = Callable[[str], Sequence[Sequence[object]]]
"""Runs a query and fetches all its rows."""

PARQUET_GROUP_ROWS = 1 << 18
CLICKHOUSE_TYPES = {
    "smallint": "Int16",
    "integer": "Int32",
    "bigint": "Int64",
    "date": "Date",
    "timestamp": "DateTime('UTC')",
    "numeric(15,2)": "Decimal(15,2)",
}


def duckdb_copy(table: Table, source: Path) -> str:
    """The statement that loads a file, with nothing left to guess."""
    return f"COPY {table.name} FROM '{source}' (FORMAT csv, AUTO_DETECT false, HEADER false, ALLOW_QUOTED_NULLS false)"


@contextmanager
def duckdb_connection(file: Path, *, read_only: bool) -> Iterator[Any]:
    import duckdb

    with duckdb.connect(file, read_only=read_only) as connection:
        connection.execute("SET enable_progress_bar = false")
        yield connection


def duckdb_file(data: Dataset) -> Path:
    """Loaded without keys, whose indexes would only make the file larger. The rows keep their order."""
    name = f"{data.name}.duckdb"

    def fill(folder: Path) -> None:
        with duckdb_connection(folder / name, read_only=False) as connection:
            for table in data.tables.values():
                connection.execute(table.ddl(keyed=False))
                with data.stream(table) as source:
                    connection.execute(duckdb_copy(table, source))
            connection.execute("CHECKPOINT")

    return cached(data.folder / f"duckdb-{version('duckdb')}", fill) / name


@contextmanager
def duckdb_session(file: Path) -> Iterator[Ask]:
    with duckdb_connection(file, read_only=True) as connection:
        yield lambda sql: connection.execute(sql).fetchall()


def open_duckdb(data: Dataset) -> AbstractContextManager[Ask]:
    return duckdb_session(duckdb_file(data))


def parquet_folder(data: Dataset, compression: str) -> Path:
    """With decimals stored as integers, which are the smallest and the quickest to read."""

    def write(table: Table, source: Path, target: Path) -> None:
        schema = table.arrow_schema()
        names, types = csv.ReadOptions(column_names=schema.names), csv.ConvertOptions(column_types=schema)
        with (
            source.open("rb") as file,
            parquet.ParquetWriter(target, schema, compression=compression, store_decimal_as_integer=True) as writer,
        ):
            waiting = schema.empty_table()
            for batch in csv.open_csv(file, read_options=names, convert_options=types):
                waiting = pa.concat_tables([waiting, pa.table(batch).cast(schema)])
                if len(waiting) >= PARQUET_GROUP_ROWS:
                    writer.write_table(waiting.slice(0, PARQUET_GROUP_ROWS))
                    waiting = waiting.slice(PARQUET_GROUP_ROWS)
            writer.write_table(waiting)

    def fill(folder: Path) -> None:
        for table in data.tables.values():
            with data.stream(table) as source:
                write(table, source, folder / f"{table.name}.parquet")

    return cached(data.folder / f"parquet-{compression}", fill)


@contextmanager
def open_datafusion(data: Dataset) -> Iterator[Ask]:
    import datafusion

    context = datafusion.SessionContext()
    for name in data.tables:
        context.register_parquet(name, parquet_folder(data, "snappy") / f"{name}.parquet")

    def ask(sql: str) -> list[tuple[object, ...]]:
        batches = context.sql(sql).collect()
        return [row for batch in batches for row in zip(*(column.to_pylist() for column in batch.columns), strict=True)]

    yield ask


def _clickhouse_type(table: Table, column: str) -> str:
    if column in table.few_values:
        return "LowCardinality(String)"
    return CLICKHOUSE_TYPES.get(table.columns[column], "String")


def _chdb_session(folder: Path) -> Any:
    from chdb.session import Session

    return Session(str(folder))  # type: ignore[no-untyped-call]


def chdb_folder(data: Dataset) -> Path:
    """MergeTree tables sorted by their keys, each merged to one part."""

    def fill(folder: Path) -> None:
        with closing(_chdb_session(folder)) as session:
            session.query(f"CREATE DATABASE {data.name}")
            session.query(f"USE {data.name}")
            for table in data.tables.values():
                ddl = table.ddl(keyed=False, spell_type=partial(_clickhouse_type, table))
                session.query(f"{ddl} ENGINE = MergeTree ORDER BY ({table.key})")
                with data.stream(table) as source:
                    session.query(f"INSERT INTO {table.name} FROM INFILE '{source}' FORMAT CSV")
                session.query(f"OPTIMIZE TABLE {table.name} FINAL")
            merged_away = session.query("SELECT path FROM system.parts WHERE NOT active", "TabSeparatedRaw").bytes()
        # A server would remove them some minutes later.
        for part in merged_away.decode().splitlines():
            shutil.rmtree(folder / part, ignore_errors=True)

    return cached(data.folder / f"chdb-{version('chdb')}", fill)


@contextmanager
def chdb_session(folder: Path, database: str) -> Iterator[Ask]:
    with closing(_chdb_session(folder)) as session:
        session.query(f"USE {database}")
        # The first two give outer joins and empty sums their standard results.
        session.query("SET join_use_nulls = 1, aggregate_functions_null_for_empty = 1, max_execution_time = 60")
        session.query("SET use_query_cache = 0, use_query_condition_cache = 0")

        def ask(sql: str) -> list[list[str | None]]:
            lines = session.query(sql, "TabSeparatedRaw").bytes().decode().splitlines()
            return [[None if cell == "\\N" else cell for cell in line.split("\t")] for line in lines]

        yield ask


def open_chdb(data: Dataset) -> AbstractContextManager[Ask]:
    return chdb_session(chdb_folder(data), data.name)
