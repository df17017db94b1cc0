"""From a CSV file to a durable table that can be queried, against DuckDB."""

import os
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .. import answers
from ..dataset import Dataset, Table
from ..errors import BenchError
from ..options import Options
from ..peers import embedded, fulmar, wire
from ..report import Report, megabytes, progress
from ..tpch_data import Tpch
from ..web_data import HITS, Web

WEB_SHARE = 5
"""The web table is loaded with this many times fewer rows than it is queried with."""


@dataclass(frozen=True)
class Load:
    seconds: float
    cpu_seconds: float
    summary: answers.Rows


def run(options: Options, report: Report) -> None:
    if "tpch" in options.parts:
        tpch = Tpch(options, options.scale)
        _measure(tpch, tpch.tables["lineitem"], report)
    if "web" in options.parts:
        _measure(Web(options, max(options.web_rows // WEB_SHARE, 1)), HITS, report)


def _measure(data: Dataset, table: Table, report: Report) -> None:
    options = data.options
    ways: dict[str, Callable[[Table, Path, Path], Load]] = {}
    if "fulmar" in options.engines:
        ways["fulmar: a file on the server"] = partial(_fulmar, options, False)
        ways["fulmar: STDIN"] = partial(_fulmar, options, True)
    if "duckdb" in options.engines:
        ways["duckdb"] = _duckdb
    if not ways:
        return
    csv = data.csv(table)
    # This also brings the file into the page cache.
    with csv.open("rb") as file:
        rows = sum(piece.count(b"\n") for piece in iter(partial(file.read, 1 << 20), b""))

    loads: dict[str, list[Load]] = {way: [] for way in ways}
    for _ in range(options.runs):
        for way, load in ways.items():
            progress(f"load: {table.name}, {way}")
            with tempfile.TemporaryDirectory(dir=options.cache, prefix="load-") as folder:
                # Earlier writes must not be flushed on this one's time.
                os.sync()
                loads[way].append(load(table, csv, Path(folder)))
    arbiter = list(ways)[-1]
    expected = [[str(rows), *loads[arbiter][0].summary[0][1:]]]
    for way, own in loads.items():
        for difference in filter(None, (answers.difference(load.summary, expected) for load in own)):
            raise BenchError(f"{table.name} as loaded by {way} differs from the file or from {arbiter}: {difference}")

    size = csv.stat().st_size
    seconds = {way: statistics.median(load.seconds for load in own) for way, own in loads.items()}
    cpu = {way: statistics.median(load.cpu_seconds for load in own) for way, own in loads.items()}
    report.table(
        f"Loading {table.name}, {rows:,} rows in {megabytes(size)} MB of CSV, median of {options.runs}",
        ["way", "seconds", "CPU seconds", "MB a second"],
        [[way, f"{seconds[way]:.2f}", f"{cpu[way]:.2f}", megabytes(size / seconds[way])] for way in ways],
    )
    for way in (way for way in ways if way != "duckdb" and "duckdb" in ways):
        what = f"load time / DuckDB's, {table.name}, {way.removeprefix('fulmar: ')}"
        report.at_most(what, seconds[way] / seconds["duckdb"], 1.25)


def _summary(table: Table) -> str:
    """The count of rows, and a figure that depends on every value of each column."""

    def total(name: str, sql_type: str) -> str:
        if sql_type in ("date", "timestamp"):
            return f"sum(extract(day FROM {name}))"
        # DuckDB has no padded strings.
        return f"sum(length(rtrim({name})))" if "char" in sql_type or sql_type == "text" else f"sum({name})"

    return f"SELECT count(*), {', '.join(total(*column) for column in table.columns.items())} FROM {table.name}"


def _fulmar(options: Options, from_client: bool, table: Table, csv: Path, folder: Path) -> Load:
    with fulmar.serve(options, folder) as server, wire.connect(server) as connection:
        connection.execute(fulmar.ddl(table))
        start_cpu, start = server.cpu_seconds(), time.perf_counter()
        if from_client:
            wire.copy_csv(connection, table.name, csv)
        else:
            connection.execute(f"COPY {table.name} FROM '{csv}' (FORMAT csv)")
        seconds, cpu = time.perf_counter() - start, server.cpu_seconds() - start_cpu
        return Load(seconds, cpu, answers.as_text(connection.execute(_summary(table))))


def _duckdb(table: Table, csv: Path, folder: Path) -> Load:
    with embedded.duckdb_connection(folder / "load.duckdb", read_only=False) as connection:
        connection.execute(table.ddl(keyed=False))
        start_cpu, start = time.process_time(), time.perf_counter()
        connection.execute(embedded.duckdb_copy(table, csv))
        connection.execute("CHECKPOINT")
        seconds, cpu = time.perf_counter() - start, time.process_time() - start_cpu
        return Load(seconds, cpu, answers.as_text(connection.execute(_summary(table)).fetchall()))
