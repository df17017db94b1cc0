"""TPC-DS's 99 queries, one at a time, each held against DuckDB's answer."""

import math
import statistics
import time
from collections.abc import Callable
from importlib.metadata import version

import psycopg
import tpcds

from ..cache import cached
from ..options import Options
from ..peers import fulmar, wire
from ..peers.process import Server
from ..report import Report, megabytes, progress

TIMEOUT = "120s"


def run(options: Options, report: Report) -> None:
    folder = options.cache / f"tpcds-{options.scale:g}"
    data = tpcds.Tpcds(cached(folder / "data", lambda target: tpcds.generate(target, options.scale)))
    progress("tpcds: duckdb")
    with data.open_duckdb() as peer:
        theirs = {
            n: _measure(lambda sql: peer.execute(tpcds.for_duckdb(sql)).fetchall(), sql, options)
            for n, sql in data.queries.items()
        }

    ours: dict[int, float] = {}
    loaded = fulmar.load(options, folder / "fulmar", lambda server: _fill(server, data))
    with fulmar.serve(options, loaded) as server, wire.connect(server) as connection:
        progress("tpcds: fulmar")
        connection.execute(f"SET statement_timeout = '{TIMEOUT}'")
        for number, sql in data.queries.items():
            try:
                seconds, rows = _measure(lambda sql: connection.execute(sql).fetchall(), sql, options)
            except psycopg.Error as error:
                report.fail(f"TPC-DS Q{number}: {error}")
                continue
            if difference := tpcds.difference(rows, theirs[number][1]):
                report.fail(f"TPC-DS Q{number} differs from DuckDB: {difference}")
            else:
                ours[number] = seconds
        peak = megabytes(server.peak_memory_bytes())
    report.note(f"{len(ours)} of {len(theirs)} TPC-DS answers are right. Fulmar's peak memory: {peak} MB.")
    if ours:
        _print(options, {number: (seconds, theirs[number][0]) for number, seconds in ours.items()}, report)


def _fill(server: Server, data: tpcds.Tpcds) -> None:
    with wire.connect(server) as connection:
        for name, (ddl, csv) in data.tables.items():
            connection.execute(ddl)
            wire.copy_csv(connection, name, csv)
        connection.execute("VACUUM")


def _measure(ask: Callable[[str], tpcds.Rows], sql: str, options: Options) -> tuple[float, tpcds.Rows]:
    seconds = []
    for _ in range(options.runs):
        start = time.perf_counter()
        rows = ask(sql)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), rows


def _print(options: Options, seconds: dict[int, tuple[float, float]], report: Report) -> None:
    def line(label: str, ours: float, theirs: float) -> list[str]:
        return [label, f"{ours * 1000:,.1f}", f"{theirs * 1000:,.1f}", f"{ours / theirs:.2f}"]

    rows = [line(f"Q{number}", *pair) for number, pair in seconds.items()]
    ours, theirs = zip(*seconds.values(), strict=True)
    rows.append(line("sum", math.fsum(ours), math.fsum(theirs)))
    rows.append(line("geometric mean", statistics.geometric_mean(ours), statistics.geometric_mean(theirs)))
    title = f"TPC-DS at scale factor {options.scale:g}: milliseconds, median of {options.runs}"
    report.table(title, ["query", "fulmar", f"duckdb {version('duckdb')}", "fulmar / duckdb"], rows)
