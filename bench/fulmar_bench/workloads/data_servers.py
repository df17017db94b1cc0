"""What a data server adds: scans on one and on two, each pinned to a core, and the cache's hit rate as a third joins."""

import math
import os
import secrets
import shutil
import statistics
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from .. import answers
from ..answers import Rows
from ..errors import BenchError
from ..options import Options
from ..peers import fulmar, process, wire
from ..peers.process import Server
from ..report import Report, progress
from ..tpch_data import Tpch

ROUNDS_PER_RUN = 5
TPCH_QUERIES = (1, 6, 12, 14, 19)
AGGREGATIONS = {
    "by ship mode": "SELECT l_shipmode, count(*), sum(l_extendedprice * (1 - l_discount)), max(l_receiptdate)"
    " FROM lineitem GROUP BY 1 ORDER BY 1",
    "late by day": "SELECT l_shipdate, count(*), avg(l_quantity) FROM lineitem WHERE l_commitdate < l_receiptdate"
    " GROUP BY 1 ORDER BY 1",
    "comments": "SELECT count(*), sum(l_quantity) FROM lineitem WHERE l_comment LIKE '%furious%'",
}
FIGURES = """
    SELECT node_id, scanned_rows, hits, misses
    FROM fulmar.data_servers LEFT JOIN fulmar.caches USING (node_id)
    WHERE tier IS DISTINCT FROM 'disk' ORDER BY 1
"""


@dataclass(frozen=True)
class Work:
    """What one data server has done."""

    rows: int = 0
    hits: int = 0
    misses: int = 0

    def since(self, earlier: "Work") -> "Work":
        return Work(self.rows - earlier.rows, self.hits - earlier.hits, self.misses - earlier.misses)


@contextmanager
def _pinned(index: int) -> Iterator[None]:
    """A process that starts meanwhile has one core for good, and so sizes its pools for one."""
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {cores[index % len(cores)]})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def _times(rounds: int, connections: Mapping[str, wire.Connection], sql: str) -> list[float]:
    """They take turns, so that a slow spell of the machine falls on all alike."""
    seconds: dict[str, list[float]] = {label: [] for label in connections}
    for _ in range(rounds):
        for label, connection in connections.items():
            start = time.perf_counter()
            connection.execute(sql).fetchall()
            seconds[label].append(time.perf_counter() - start)
    return [statistics.median(own) for own in seconds.values()]


class Cluster:
    """A root without the data role, on a copy of a single server's folder, and the data servers that have joined it."""

    def __init__(self, options: Options, loaded: Path, running: ExitStack) -> None:
        self._options, self._running = options, running
        self._folder = Path(running.enter_context(tempfile.TemporaryDirectory(dir=options.cache)))
        self._variables = {"FULMAR_CLUSTER_KEY": secrets.token_hex(32)}
        self._address = f"{process.HOST}:{process.free_port()}"
        self.servers: list[Server] = []
        data = shutil.copytree(loaded, self._folder / "root")
        (data / "files").rename(self._folder / "store")
        flags = self._flags("root,meta", self._address)
        self.root = running.enter_context(fulmar.serve(options, data, *flags, variables=self._variables))
        self.connection = running.enter_context(wire.connect(self.root))

    def _flags(self, roles: str, address: str) -> list[str]:
        # Writing a disk cache would take time from the queries, and the store is on the same disk.
        store = ["--store", str(self._folder / "store"), "--cache-disk", "0"]
        return ["--roles", roles, "--cluster-listen", address, *store]

    def add_server(self, *, pinned: bool = True) -> None:
        address, index = f"{process.HOST}:{process.free_port()}", len(self.servers)

        def is_up(_: Server) -> bool:
            sql = "SELECT FROM fulmar.nodes WHERE address = %s AND alive"
            return self.connection.execute(sql, [address]).rowcount == 1

        flags = [*self._flags("data", address), "--join", self._address]
        data = self._folder / f"server-{index}"
        with _pinned(index) if pinned else nullcontext():
            server = fulmar.serve(self._options, data, *flags, variables=self._variables, is_ready=is_up)
            self.servers.append(self._running.enter_context(server))

    def _work(self) -> dict[int, Work]:
        rows = self.connection.execute(FIGURES).fetchall()
        if any(None in row for row in rows):
            raise BenchError(f"a data server does not answer: {rows}")
        return {node: Work(*figures) for node, *figures in rows}

    def check(self, queries: Mapping[str, str], expected: Mapping[str, Rows]) -> list[Work]:
        """Runs each query once. Gives what each server did for that, in the order of their joining."""
        before = self._work()
        for name, sql in queries.items():
            if difference := answers.difference(answers.as_text(self.connection.execute(sql)), expected[name]):
                raise BenchError(f"{name} on {len(self.servers)} data servers differs from a single one: {difference}")
        done = [work.since(before[node]) for node, work in self._work().items()]
        if not all(work.rows for work in done):
            raise BenchError(f"not every data server scanned rows: {done}")
        return done


def _hit_rate(done: list[Work]) -> float:
    return sum(work.hits for work in done) / sum(work.hits + work.misses for work in done)


def _shares(done: list[Work]) -> list[float]:
    return [work.rows / sum(work.rows for work in done) for work in done]


def run(options: Options, report: Report) -> None:
    if "fulmar" not in options.engines:
        return
    if len(os.sched_getaffinity(0)) < 2:
        raise BenchError("two data servers need two cores")
    tpch = Tpch(options, options.servers_scale)
    queries = {f"Q{number}": tpch.queries[number] for number in TPCH_QUERIES} | AGGREGATIONS
    loaded, passes, rounds = fulmar.load_dataset(tpch), {}, ROUNDS_PER_RUN * options.runs

    with ExitStack() as running:
        connections = {}
        for label, cores in (("single server, 1 core", _pinned(0)), ("single server, 2 cores", nullcontext())):
            folder = Path(running.enter_context(tempfile.TemporaryDirectory(dir=options.cache)))
            with cores:
                single = running.enter_context(fulmar.serve(options, shutil.copytree(loaded, folder / "data")))
            connections[label] = running.enter_context(wire.connect(single))
            expected = {name: answers.as_text(connections[label].execute(sql)) for name, sql in queries.items()}
        for label, servers in (("1 data server", 1), ("2 data servers", 2)):
            cluster = Cluster(options, loaded, running)
            for _ in range(servers):
                cluster.add_server()
            cluster.check(queries, expected)
            connections[label] = cluster.connection

        progress("data_servers: timing")
        nodes = [cluster.root, *cluster.servers]
        before = [node.cpu_seconds() for node in nodes]
        lines = {name: _times(rounds, connections, sql) for name, sql in queries.items()}
        used = [node.cpu_seconds() - earlier for node, earlier in zip(nodes, before, strict=True)]
        report.note(f"With two data servers, the root took {used[0] / sum(used):.1%} of the CPU time.")
        warm = passes["2 servers"] = cluster.check(queries, expected)
        cluster.add_server()
        joined = passes["3 servers: first pass"] = cluster.check(queries, expected)
        passes["3 servers: second pass"] = cluster.check(queries, expected)

    columns = list(zip(*lines.values(), strict=True))
    lines["sum"] = [math.fsum(column) for column in columns]
    lines["geometric mean"] = [statistics.geometric_mean(column) for column in columns]
    rows = [
        [name, *(f"{each * 1000:,.1f}" for each in line), f"{line[0] / line[1]:.2f}", f"{line[2] / line[3]:.2f}"]
        for name, line in lines.items()
    ]
    title = f"Scans at scale factor {tpch.scale:g}, a core for each data server: milliseconds, median of {rounds}"
    report.table(title, ["query", *connections, "gain of a core", "gain of a data server"], rows)
    for label in ("sum", "geometric mean"):
        report.at_least(f"speed of two data servers / one's, {label}", lines[label][2] / lines[label][3], 1.6)

    rows = [
        [
            label,
            f"{_hit_rate(done):.1%}",
            ", ".join(f"{share:.1%}" for share in _shares(done)),
            ", ".join(f"{work.misses:,}" for work in done),
        ]
        for label, done in passes.items()
    ]
    header = ["pass", "hit rate", "each server's share of the rows", "each server's misses"]
    report.table("One pass of the queries, before and after a third data server joins", header, rows)
    fall = _hit_rate(warm) - _hit_rate(joined)
    report.at_most("fall of the hit rate / the share of the server that joined", fall / _shares(joined)[-1], 1)
