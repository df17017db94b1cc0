"""The latency of lookups at a steady rate: idle, and then while their table takes facts and is scanned."""

import itertools
import math
import random
import struct
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from psycopg import pq

from .. import lookups
from ..errors import BenchError
from ..lookups import ONE_ROW
from ..peers import pgbench, wire
from ..peers.process import Server
from ..report import Report, progress
from ..stats_data import CHECKED_KEYS, DAYS, Stats

LOOKUPS_PER_SECOND = 10_000
FACTS_PER_SECOND = 50_000
BATCH_FACTS = 1000
# Long enough by default for dozens of flushes, and the merges that follow each eight.
BUSY_TIMES_IDLE = 3
WARM_UP_SECONDS = 2
DRAIN_SECONDS = 1
MARK_P99 = 3
MARK_SHARE_OF_OFFERED = 0.98

INT8, INT4 = 20, 23
ON_CONFLICT = {
    "fulmar": "",
    "postgres": " ON CONFLICT (video_id, day) DO UPDATE SET views = stats.views + excluded.views",
}
SCAN = "SELECT day, sum(views) FROM stats GROUP BY day"


class Facts:
    """Batches for uniform keys, encoded ahead so that sending them takes little from the cores that the server has."""

    def __init__(self, stats: Stats, seconds: int) -> None:
        source = random.Random(1)
        count = seconds * FACTS_PER_SECOND // BATCH_FACTS
        # No key comes twice in one batch, which PostgreSQL would refuse.
        self.batches = [source.sample(range(stats.rows), BATCH_FACTS) for _ in range(count)]
        videos = [struct.pack(">q", video) for video in range(stats.videos)]
        days = [struct.pack(">i", day) for day in range(DAYS)]
        one_view = struct.pack(">q", 1)
        self._parameters = [
            [value for row in batch for value in (videos[row // DAYS], days[row % DAYS], one_view)]
            for batch in self.batches
        ]

    def send(self, server: Server, engine: str, stop: threading.Event) -> int:
        """Commits each batch when it is due, or at once if it is late. Returns how many went before `stop`."""
        values = ",".join(f"(${at + 1},${at + 2},${at + 3})" for at in range(0, 3 * BATCH_FACTS, 3))
        sql = f"INSERT INTO stats VALUES {values}{ON_CONFLICT[engine]}"
        formats = [pq.Format.BINARY] * 3 * BATCH_FACTS
        start = time.monotonic()
        with wire.connect(server) as connection:
            wire.check(connection.pgconn.prepare(b"", sql.encode(), [INT8, INT4, INT8] * BATCH_FACTS))
            for sent, parameters in enumerate(self._parameters):
                if stop.wait(start + sent * BATCH_FACTS / FACTS_PER_SECOND - time.monotonic()):
                    return sent
                wire.check(connection.pgconn.exec_prepared(b"", parameters, formats))
        return len(self._parameters)


@dataclass(frozen=True)
class Phase:
    lookups_per_second: float
    latency_micros: list[float]
    facts_per_second: float = 0
    scans: int = 0

    @staticmethod
    def of(log: pgbench.Log, period: pgbench.Period, facts: int = 0, scans: int = 0) -> "Phase":
        latencies = lookups.percentiles(log.latencies_touching(period))
        return Phase(log.count_ended_in(period) / period.seconds, latencies, facts / period.seconds, scans)

    @property
    def p99_micros(self) -> float:
        return self.latency_micros[lookups.PERCENTILES.index(99)]

    def cells(self) -> list[str]:
        numbers = (self.lookups_per_second, *self.latency_micros, self.facts_per_second, self.scans)
        return [f"{number:,.0f}" for number in numbers]


def _scan(server: Server, loaded_views: int, stop: threading.Event) -> int:
    """Scans until `stop`, and returns how often. Each scan must see whole batches, and no fewer than the last."""
    scans = seen = 0
    with wire.connect(server) as connection:
        while not stop.is_set():
            added = sum(total for _, total in connection.execute(SCAN)) - loaded_views
            if added < seen or added % BATCH_FACTS:
                raise BenchError(f"a scan saw {added} facts, after one that saw {seen}")
            scans, seen = scans + 1, added
    return scans


def _check(stats: Stats, server: Server, batches: list[list[int]]) -> None:
    stats.check_totals(server, added_views=len(batches) * BATCH_FACTS)
    added = Counter(itertools.chain.from_iterable(batches))
    written = [batch[0] for batch in batches[:: -(len(batches) // CHECKED_KEYS + 1)]]
    with wire.connect(server) as connection:
        ONE_ROW.check(connection, [*stats.sample(), *written], added)


def _measure(stats: Stats, server: Server, engine: str, facts: Facts) -> tuple[Phase, Phase]:
    options = stats.options
    script = ONE_ROW.script(stats, warm_up=stats.postgres_warm_up if engine == "postgres" else "")
    load = ["--protocol=prepared", f"--client={options.clients}", f"--rate={LOOKUPS_PER_SECOND}"]
    stop = threading.Event()
    with pgbench.start(options, server, script, *load) as client, ThreadPoolExecutor(2) as pool:
        # Lookups that fell due during the warm-up are sent late, and would raise the idle figures.
        client.watch(WARM_UP_SECONDS)
        idle = client.watch(options.seconds)
        try:
            sent = pool.submit(facts.send, server, engine, stop)
            scans = pool.submit(_scan, server, stats.total_views, stop)
            busy = client.watch(options.seconds * BUSY_TIMES_IDLE)
        finally:
            stop.set()
        # The last lookups that fell due are still to be answered.
        client.watch(DRAIN_SECONDS)
        log = client.finish()
    _check(stats, server, facts.batches[: sent.result()])
    return Phase.of(log, idle), Phase.of(log, busy, sent.result() * BATCH_FACTS, scans.result())


def _judge(idle: Phase, busy: Phase, report: Report) -> None:
    answered = min(idle.lookups_per_second, busy.lookups_per_second) / LOOKUPS_PER_SECOND
    taken = busy.facts_per_second / FACTS_PER_SECOND
    report.at_least("lookups answered / offered", answered, MARK_SHARE_OF_OFFERED)
    report.at_least("facts taken / offered", taken, MARK_SHARE_OF_OFFERED)
    # A server that sheds the load, or is as far behind when idle, would meet the mark with ease.
    slowdown = busy.p99_micros / idle.p99_micros if min(answered, taken) >= MARK_SHARE_OF_OFFERED else math.inf
    report.at_most("lookup p99 beside facts and a scan / idle", slowdown, MARK_P99)


def run(stats: Stats, report: Report) -> None:
    starts = {"fulmar": stats.on_fulmar, "postgres": stats.on_postgres}
    if not (engines := [engine for engine in starts if engine in stats.options.engines]):
        return
    facts = Facts(stats, stats.options.seconds * BUSY_TIMES_IDLE)
    rows = []
    for engine in engines:
        progress(f"serving: writes on {engine}")
        with starts[engine](writable=True) as server:
            idle, busy = _measure(stats, server, engine, facts)
        slowdown = busy.p99_micros / idle.p99_micros
        rows += [[f"{engine}: idle", *idle.cells(), ""], [f"{engine}: busy", *busy.cells(), f"{slowdown:,.2f}"]]
        if engine == "fulmar":
            _judge(idle, busy, report)
    title = f"{LOOKUPS_PER_SECOND:,} lookups and {FACTS_PER_SECOND:,} facts a second offered, on {stats.rows:,} keys"
    header = ["server", "lookups a second", *lookups.LATENCY_HEADER, "facts a second", "scans", "p99 / idle"]
    report.table(title, header, rows)
