"""Loading TPC-H's lineitem with CSV COPY: the rate, and how Fulmar's memory grows with the file."""

import csv
import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from ..dataset import Table
from ..errors import BenchError
from ..options import Options
from ..peers import fulmar, postgres, wire
from ..peers.process import Server
from ..report import Report, megabytes, progress
from ..tpch_data import Tpch

SHAPES = {"no key": False, "primary key": True}
GROWTH = 10
FLAT_MEMORY = 1.5


@dataclass(frozen=True)
class Input:
    table: Table
    path: Path
    rows: int
    price: Decimal

    def load(self, connection: wire.Connection, *, keyed: bool, times: int = 1) -> float:
        """Makes the table and fills it. Returns the seconds from the start of COPY to its commit."""
        connection.execute(self.table.ddl(keyed=keyed))
        # Earlier writes must not be flushed on this one's time.
        os.sync()
        start = time.perf_counter()
        wire.copy_csv(connection, self.table.name, self.path, times=times)
        return time.perf_counter() - start

    def check_and_drop(self, connection: wire.Connection, *, times: int = 1) -> None:
        found = connection.execute(f"SELECT count(*), sum(l_extendedprice) FROM {self.table.name}").fetchone()
        if found != (expected := (self.rows * times, self.price * times)):
            raise BenchError(f"the loaded rows and their price are {found}, not {expected}")
        connection.execute(f"DROP TABLE {self.table.name}")


def _read_input(options: Options) -> Input:
    tpch = Tpch(options, options.copy_scale)
    table = tpch.tables["lineitem"]
    column = list(table.columns).index("l_extendedprice")
    rows, price = 0, Decimal(0)
    with tpch.csv(table).open() as file:
        for row in csv.reader(file):
            rows, price = rows + 1, price + Decimal(row[column])
    return Input(table, tpch.csv(table), rows, price)


@contextmanager
def _empty_server(options: Options, engine: str) -> Iterator[tuple[Server, wire.Connection]]:
    with tempfile.TemporaryDirectory(dir=options.cache, prefix="copy-") as folder:
        data = Path(folder)
        if engine == "postgres":
            postgres.initialise(options, data)
        serve = postgres.serve if engine == "postgres" else fulmar.serve
        with serve(options, data) as server, wire.connect(server) as connection:
            yield server, connection


def run(options: Options, report: Report) -> None:
    engines: list[str] = [engine for engine in ("fulmar", "postgres") if engine in options.engines]
    if engines:
        source = _read_input(options)
        _rate(options, engines, source, report)
        if "fulmar" in engines:
            _memory(options, source, report)


def _rate(options: Options, engines: list[str], source: Input, report: Report) -> None:
    seconds: dict[tuple[str, str], float] = {}
    for engine in engines:
        progress(f"copy: {engine}")
        with _empty_server(options, engine) as (_, connection):
            for shape, keyed in SHAPES.items():
                runs = []
                for _run in range(options.runs):
                    runs.append(source.load(connection, keyed=keyed))
                    source.check_and_drop(connection)
                seconds[engine, shape] = statistics.median(runs)
    size = source.path.stat().st_size
    rows = [
        [f"{engine}: {shape}", f"{taken:.2f}", f"{source.rows / taken:,.0f}", megabytes(size / taken)]
        for (engine, shape), taken in seconds.items()
    ]
    title = f"CSV COPY of {source.rows:,} rows ({megabytes(size)} MB), median of {options.runs}"
    report.table(title, ["table", "seconds", "rows a second", "MB a second"], rows)
    if len(engines) == 2:
        for shape in SHAPES:
            report.at_least(
                f"COPY rate / PostgreSQL's, {shape}", seconds["postgres", shape] / seconds["fulmar", shape], 1.5
            )


def _memory(options: Options, source: Input, report: Report) -> None:
    peaks = {}
    for times in (1, GROWTH):
        progress(f"copy: memory with the file {times} times over")
        with _empty_server(options, "fulmar") as (server, connection):
            source.load(connection, keyed=False, times=times)
            peaks[times] = server.peak_memory_bytes()
            source.check_and_drop(connection, times=times)
    rows = [[f"{megabytes(source.path.stat().st_size * times)} MB", megabytes(peak)] for times, peak in peaks.items()]
    report.table("Fulmar's memory during one COPY", ["CSV", "peak resident MB"], rows)
    report.at_most(f"COPY memory with {GROWTH} times the file", peaks[GROWTH] / peaks[1], FLAT_MEMORY)
