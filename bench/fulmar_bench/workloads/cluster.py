"""What replication costs: lookups and commits on the leader and a follower of three, beside a single server's."""

import secrets
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..errors import BenchError
from ..options import Options
from ..peers import fulmar, pgbench, process, wire
from ..peers.process import Server
from ..report import Report, progress

NODES = 3
ROWS = 1_000_000
MODULUS = 1_000_003
CHECKED_KEYS = 200
WRITES_PER_SECOND = 200
WRITERS = 32

LOOKUP = f"\\set id random(0, {ROWS - 1})\nSELECT views FROM stats WHERE id = :id;\n"
INSERT = "\\set n random(0, 1000000)\nINSERT INTO plays VALUES (:n);\n"


@dataclass(frozen=True)
class Target:
    """The server that is asked, the one that takes other clients' writes, and all whose CPU time counts."""

    options: Options
    server: Server
    leader: Server
    nodes: list[Server]

    def lookups(self) -> list[str]:
        """Queries a second, and the CPU time of each."""
        with wire.connect(self.server) as connection:
            for key in range(0, ROWS, ROWS // CHECKED_KEYS):
                rows = connection.execute("SELECT views FROM stats WHERE id = %s", [key], prepare=True).fetchall()
                if rows != [(key * key % MODULUS,)]:
                    raise BenchError(f"row {key} is {rows}")
        self._run(LOOKUP, self.options.clients, seconds=1)
        return self._measure(LOOKUP, self.options.clients)[1]

    def lookups_under_writes(self) -> list[str]:
        load = [f"--rate={WRITES_PER_SECOND}", f"--time={self.options.seconds}"]
        before = self._plays()
        with ThreadPoolExecutor(1) as pool:
            writes = pool.submit(pgbench.run, self.options, self.leader, INSERT, *load)
            cells = self._measure(LOOKUP, self.options.clients)[1]
        self._check_plays(before + writes.result())
        return cells

    def commits(self, clients: int) -> list[str]:
        before = self._plays()
        done, cells = self._measure(INSERT, clients)
        self._check_plays(before + done)
        return cells

    def _run(self, script: str, clients: int, seconds: int) -> int:
        return pgbench.run(self.options, self.server, script, f"--client={clients}", f"--time={seconds}")

    def _measure(self, script: str, clients: int) -> tuple[int, list[str]]:
        cpu_before, start = self._cpu_seconds(), time.perf_counter()
        done = self._run(script, clients, self.options.seconds)
        seconds, cpu_seconds = time.perf_counter() - start, self._cpu_seconds() - cpu_before
        return done, [f"{done / seconds:,.0f}", f"{cpu_seconds * 1e6 / done:,.1f}"]

    def _cpu_seconds(self) -> float:
        return sum(node.cpu_seconds() for node in self.nodes)

    def _plays(self) -> int:
        return _count_plays(self.server)

    def _check_plays(self, acknowledged: int) -> None:
        if (counts := [_count_plays(node) for node in self.nodes]) != [acknowledged] * len(self.nodes):
            raise BenchError(f"{acknowledged} rows were acknowledged, and the nodes count {counts}")


def _count_plays(server: Server) -> int:
    with wire.connect(server) as connection:
        return int(connection.execute("SELECT count(*) FROM plays").fetchall()[0][0])


def _fill(server: Server) -> None:
    with wire.connect(server) as connection:
        connection.execute("CREATE TABLE plays (n bigint)")
        connection.execute("CREATE TABLE stats (id bigint PRIMARY KEY, views bigint NOT NULL)")
        connection.execute(
            f"INSERT INTO stats SELECT n, n * n % {MODULUS} FROM generate_series(0::bigint, {ROWS - 1}) n"
        )
        connection.execute("VACUUM stats")


def _is_leader(server: Server) -> bool:
    with wire.connect(server) as connection:
        return bool(connection.execute("SELECT is_leader FROM fulmar.nodes WHERE is_local").fetchall()[0][0])


@contextmanager
def _single_server(options: Options, folder: Path) -> Iterator[dict[str, Target]]:
    with fulmar.serve(options, folder / "data") as server:
        _fill(server)
        yield {"single server": Target(options, server, server, [server])}


@contextmanager
def _cluster(options: Options, folder: Path) -> Iterator[dict[str, Target]]:
    variables = {"FULMAR_CLUSTER_KEY": secrets.token_hex(32)}
    with ExitStack() as running:
        nodes = []
        join: list[str] = []
        for index in range(NODES):
            address = f"{process.HOST}:{process.free_port()}"
            flags = ["--store", str(folder / "store"), "--cluster-listen", address, *join]
            nodes.append(running.enter_context(fulmar.serve(options, folder / str(index), *flags, variables=variables)))
            join = join or ["--join", address]
        _fill(nodes[0])
        follower, *_, leader = sorted(nodes, key=_is_leader)
        yield {"leader": Target(options, leader, leader, nodes), "follower": Target(options, follower, leader, nodes)}
        if not _is_leader(leader):
            raise BenchError("the leader changed during the run")


def run(options: Options, report: Report) -> None:
    if "fulmar" not in options.engines:
        return
    lookups, commits = [], []
    for start in (_single_server, _cluster):
        with tempfile.TemporaryDirectory(dir=options.cache) as folder, start(options, Path(folder)) as targets:
            for name, target in targets.items():
                progress(f"cluster: lookups on the {name}")
                lookups.append([f"{name}: no writes", *target.lookups()])
                lookups.append([f"{name}: {WRITES_PER_SECOND} commits a second", *target.lookups_under_writes()])
            for name, target in targets.items():
                progress(f"cluster: commits on the {name}")
                commits += [[f"{name}: {clients}", *target.commits(clients)] for clients in (1, WRITERS)]
    title = f"Lookups on {ROWS:,} rows from {options.clients} connections, alone and on {NODES} nodes"
    report.table(title, ["server", "queries a second", "CPU of all nodes a query, µs"], lookups)
    title = f"Single-row commits, alone and on {NODES} nodes"
    report.table(title, ["server: connections", "commits a second", "CPU of all nodes a commit, µs"], commits)
