"""The ways to ask `stats` for a key, the check of their answers, and rounds in which servers take turns at them."""

import math
import re
import statistics
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Protocol

from .errors import BenchError
from .options import Options
from .peers import pgbench, redis, wire
from .peers.process import Server
from .stats_data import DAYS, REDIS_KEYS, Stats, views

# pgbench draws by rejection, which gets slow as the exponent nears 1.
ZIPF_EXPONENT = 1.1
ROUNDS = 8
WARM_UP_SECONDS = 0.5
REDIS_WARM_UP_REQUESTS = 10_000
PERCENTILES = (50, 99, 99.9)
LATENCY_HEADER = [f"p{percent:g}, µs" for percent in PERCENTILES]
RESULT_HEADER = ["server CPU a query, µs", "queries a second", *LATENCY_HEADER]


@dataclass(frozen=True)
class Shape:
    name: str
    protocol: str = "prepared"
    depth: int = 1
    sums: bool = False

    @property
    def sql(self) -> str:
        if self.sums:
            return "SELECT sum(views) FROM stats WHERE video_id = :video"
        return "SELECT views FROM stats WHERE video_id = :video AND day = :day"

    def script(self, stats: Stats, *, skewed: bool = False, warm_up: str = "") -> str:
        """For pgbench. Each connection runs `warm_up` once."""
        video = f"random(0, {stats.videos - 1})"
        if skewed:
            video = f"permute(random_zipfian(0, {stats.videos - 1}, {ZIPF_EXPONENT}), {stats.videos}, 1)"
        script = f"\\set video {video}\n\\set day random(0, {DAYS - 1})\n{self.sql};\n"
        if self.depth > 1:
            script = f"\\startpipeline\n{script * self.depth}\\endpipeline\n"
        return pgbench.once(warm_up) + script if warm_up else script

    def check(self, connection: wire.Connection, rows: Sequence[int], added: Mapping[int, int] | None = None) -> None:
        """Asks for `rows` as pgbench would. `added` has the views that each has gained since the load."""
        added = added or {}
        with connection.pipeline() if self.depth > 1 else nullcontext():
            cursors = []
            for row in rows:
                # Strings are sent as text of no stated type.
                key = {"video": str(row // DAYS), "day": str(row % DAYS)}
                if self.protocol == "simple":
                    cursors.append(connection.execute(re.sub(r":(\w+)", r"{\1}", self.sql).format_map(key)))
                else:
                    sql = re.sub(r":(\w+)", r"%(\1)s", self.sql)
                    cursors.append(connection.execute(sql, key, prepare=self.protocol == "prepared"))
        for row, cursor in zip(rows, cursors, strict=True):
            first = row - row % DAYS
            parts = range(first, first + DAYS) if self.sums else [row]
            expected = sum(views(part) + added.get(part, 0) for part in parts)
            if (found := cursor.fetchall()) != [(expected,)]:
                raise BenchError(f"{self.name} gave {found} for key {divmod(row, DAYS)}, not {expected}")


ONE_ROW = Shape("one row, prepared")


def percentiles(micros: Sequence[int]) -> list[float]:
    if not micros:
        raise BenchError("no lookup was answered in the time given")
    ordered = sorted(micros)
    return [ordered[math.ceil(len(ordered) * percent / 100) - 1] for percent in PERCENTILES]


@dataclass(frozen=True)
class Result:
    cpu_micros_per_query: float
    queries_per_second: float
    latency_micros: Sequence[float]

    def cells(self) -> list[str]:
        whole = (self.queries_per_second, *self.latency_micros)
        return [f"{self.cpu_micros_per_query:.1f}", *(f"{number:,.0f}" for number in whole)]


class Contender(Protocol):
    """A warm server and its client, which rest between rounds."""

    def run_round(self, seconds: float) -> None: ...

    def finish(self) -> Result: ...


@dataclass
class _Sql:
    server: Server
    client: pgbench.Client
    depth: int
    rounds: list[tuple[pgbench.Period, float]] = field(default_factory=list)

    def run_round(self, seconds: float) -> None:
        cpu_before = self.server.cpu_seconds()
        period = self.client.run_for(seconds)
        self.rounds.append((period, self.server.cpu_seconds() - cpu_before))

    def finish(self) -> Result:
        log = self.client.finish()
        cpu, rates, latencies = [], [], []
        for period, cpu_seconds in self.rounds:
            if not (queries := log.count_ended_in(period) * self.depth):
                raise BenchError("no lookup was answered in a round: raise --seconds")
            cpu.append(cpu_seconds * 1e6 / queries)
            rates.append(queries / period.seconds)
            latencies += log.latencies_within(period)
        return Result(statistics.median(cpu), statistics.median(rates), percentiles(latencies))


@contextmanager
def over_sql(
    stats: Stats, server: Server, shape: Shape, *, skewed: bool = False, warm_up: str = "", clients: int | None = None
) -> Iterator[Contender]:
    with wire.connect(server) as connection:
        shape.check(connection, stats.sample())
    flags = [f"--protocol={shape.protocol}", f"--client={clients or stats.options.clients}"]
    with pgbench.start(stats.options, server, shape.script(stats, skewed=skewed, warm_up=warm_up), *flags) as client:
        client.watch(WARM_UP_SECONDS)
        client.pause()
        yield _Sql(server, client, shape.depth)


class _Redis:
    def __init__(self, stats: Stats, server: Server) -> None:
        self._stats, self._server = stats, server
        # redis-benchmark runs for a count of requests, not a time.
        self._rate = self._get(REDIS_WARM_UP_REQUESTS).queries_per_second
        self._rounds: list[Result] = []

    def run_round(self, seconds: float) -> None:
        self._rounds.append(self._get(math.ceil(self._rate * seconds)))

    def finish(self) -> Result:
        if "keyspace_misses:0" not in redis.ask(self._stats.options, self._server, "INFO", "stats").split():
            raise BenchError("redis-benchmark asked for keys that Redis lacks")
        return Result(
            statistics.median(result.cpu_micros_per_query for result in self._rounds),
            statistics.median(result.queries_per_second for result in self._rounds),
            [statistics.median(each) for each in zip(*(result.latency_micros for result in self._rounds), strict=True)],
        )

    def _get(self, requests: int) -> Result:
        cpu_before = self._server.cpu_seconds()
        rate, latencies = redis.benchmark(self._stats.options, self._server, requests, REDIS_KEYS, self._stats.rows)
        cpu_micros = (self._server.cpu_seconds() - cpu_before) * 1e6
        return Result(cpu_micros / requests, rate, [latencies[percent] for percent in PERCENTILES])


def over_redis(stats: Stats, server: Server) -> AbstractContextManager[Contender]:
    return nullcontext(_Redis(stats, server))


def take_turns(options: Options, contenders: Mapping[str, Contender], rounds: int = ROUNDS) -> dict[str, Result]:
    """Short turns let a slow spell of the machine fall on all alike, and medians leave it out."""
    for _ in range(rounds):
        for contender in contenders.values():
            contender.run_round(options.seconds / ROUNDS)
    return {name: contender.finish() for name, contender in contenders.items()}
