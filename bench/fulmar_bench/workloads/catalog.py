"""What tools wait for when they browse 1,000 tables: psql's `\\d` and pgJDBC's `getColumns`."""

import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from ..errors import BenchError
from ..options import Options
from ..peers import fulmar, postgres, wire
from ..peers.process import HOST, Server
from ..report import Report, progress

TABLES = 1000
COLUMNS = """
    id bigint PRIMARY KEY, name text NOT NULL, code varchar(20) UNIQUE, price numeric(10, 2) CHECK (price >= 0),
    quantity integer DEFAULT 0, seen timestamptz DEFAULT now(), day date, ratio float8, active boolean, note text
"""
COLUMN_COUNT = 10
SAMPLES = 15
MARK_MILLISECONDS = 100
DRIVER = os.environ.get("FULMAR_JDBC_JAR", "/usr/share/java/postgresql.jar")


def _describe(options: Options, server: Server, *, after_ddl: bool) -> float:
    """The median time from typing `\\d` to the end of its output, in milliseconds."""
    command = [str(options.programs / "psql"), "--no-psqlrc", "--set=ON_ERROR_STOP=1", wire.address(server)]
    times = []
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as psql,
        wire.connect(server) as connection,
    ):
        assert psql.stdin and psql.stdout
        for sample in range(SAMPLES):
            if after_ddl:
                connection.execute(f"COMMENT ON TABLE t0 IS '{sample}'")
            table = f"t{sample * TABLES // SAMPLES}"
            start = time.perf_counter()
            print(f"\\d {table}\n\\echo end", file=psql.stdin, flush=True)
            output = ""
            while (line := psql.stdout.readline()) not in ("end\n", ""):
                output += line
            times.append((time.perf_counter() - start) * 1000)
            if f'"{table}_price_check" CHECK (price >= 0::numeric)' not in output:
                raise BenchError(f"\\d {table} printed {output!r}")
    return statistics.median(times)


def _get_columns(server: Server, pattern: str, rows: int) -> float:
    program = Path(__file__).with_name("GetColumns.java")
    command = ["java", "-cp", DRIVER, str(program), f"{HOST}:{server.port}", pattern, str(SAMPLES)]
    samples = [line.split() for line in subprocess.check_output(command, text=True).splitlines()]
    if any(int(count) != rows for count, _ in samples):
        raise BenchError(f"getColumns of {pattern} gave {samples[0][0]} rows, not {rows}")
    return statistics.median(int(nanos) / 1e6 for _, nanos in samples)


def _measure(options: Options, server: Server) -> dict[str, float]:
    with wire.connect(server) as connection:
        for table in range(TABLES):
            connection.execute(f"CREATE TABLE t{table} ({COLUMNS})")
        connection.execute("ANALYZE")
    return {
        "\\d": _describe(options, server, after_ddl=False),
        "\\d after each change of a definition": _describe(options, server, after_ddl=True),
        "getColumns of one table": _get_columns(server, f"t{TABLES // 2}", COLUMN_COUNT),
        "getColumns of every table": _get_columns(server, "%", TABLES * COLUMN_COUNT),
    }


def run(options: Options, report: Report) -> None:
    results = {}
    for engine in (engine for engine in ("fulmar", "postgres") if engine in options.engines):
        progress(f"catalog: {engine}")
        with tempfile.TemporaryDirectory(dir=options.cache) as folder:
            data = Path(folder) / "data"
            if engine == "postgres":
                postgres.initialise(options, data)
            with (fulmar.serve if engine == "fulmar" else postgres.serve)(options, data) as server:
                results[engine] = _measure(options, server)
    if results:
        names = next(iter(results.values()))
        rows = [[name, *(f"{times[name]:.1f}" for times in results.values())] for name in names]
        report.table(f"Browsing {TABLES:,} tables, ms", ["request", *results], rows)
    for name, milliseconds in results.get("fulmar", {}).items():
        report.at_most(f"{name} / {MARK_MILLISECONDS} ms", milliseconds / MARK_MILLISECONDS, 1)
