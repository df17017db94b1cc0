"""Whether lookups stay fast beside writes and scans, from many connections, and on a larger table."""

import resource
from contextlib import ExitStack

from .. import lookups
from ..errors import BenchError
from ..lookups import ONE_ROW
from ..options import Options
from ..peers import wire
from ..report import Report, progress
from ..stats_data import Stats
from . import serving_writes

CONNECTIONS = 2000
SPARE_DESCRIPTORS = 256
MARK_CONNECTION_BYTES = 100_000
GROWTH = 10
MARK_GROWN_CPU = 1.3


def _allow_descriptors(count: int) -> None:
    """The server and pgbench inherit the limit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard < count:
        raise BenchError(f"{count} open files are needed, and `ulimit -Hn` is {hard}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, count), hard))


def _connections(stats: Stats, report: Report) -> None:
    if "fulmar" not in stats.options.engines:
        return
    _allow_descriptors(CONNECTIONS + SPARE_DESCRIPTORS)
    rows = stats.sample()
    with stats.on_fulmar() as server:
        with ExitStack() as opened:
            # Whatever these keys bring into memory is the table's, and not the connections'.
            ONE_ROW.check(opened.enter_context(wire.connect(server)), rows)
            before = server.memory_bytes()
            for index in range(CONNECTIONS):
                ONE_ROW.check(opened.enter_context(wire.connect(server)), [rows[index % len(rows)]])
            each_bytes = (server.memory_bytes() - before) / CONNECTIONS
        with lookups.over_sql(stats, server, ONE_ROW, clients=CONNECTIONS) as contender:
            contender.run_round(stats.options.seconds)
            result = contender.finish()
    header = ["server", "KB an idle connection", *lookups.RESULT_HEADER]
    cells = ["fulmar", f"{each_bytes / 1000:.1f}", *result.cells()]
    report.table(f"Lookups from {CONNECTIONS:,} connections, with no error", header, [cells])
    what = f"memory of each of {CONNECTIONS:,} idle connections / {MARK_CONNECTION_BYTES // 1000} KB"
    report.at_most(what, each_bytes / MARK_CONNECTION_BYTES, 1)


def _growth(stats: Stats, report: Report) -> None:
    if "fulmar" not in stats.options.engines:
        return
    tables = [stats, Stats(stats.options, stats.videos * GROWTH)]
    with ExitStack() as running:
        servers = [running.enter_context(table.on_fulmar()) for table in tables]
        contenders = {
            f"{table.rows:,}": running.enter_context(lookups.over_sql(table, server, ONE_ROW))
            for table, server in zip(tables, servers, strict=True)
        }
        results = lookups.take_turns(stats.options, contenders)
    rows = [[name, *result.cells()] for name, result in results.items()]
    report.table("Fulmar's lookups as the table grows", ["rows", *lookups.RESULT_HEADER], rows)
    small, large = (result.cpu_micros_per_query for result in results.values())
    report.at_most(f"lookup CPU with {GROWTH} times the rows", large / small, MARK_GROWN_CPU)


def run(options: Options, report: Report) -> None:
    parts = {"writes": serving_writes.run, "connections": _connections, "growth": _growth}
    stats = Stats.of(options)
    for part in (part for part in parts if part in options.parts):
        progress(f"serving: {part}")
        parts[part](stats, report)
