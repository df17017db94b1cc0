"""Prepared key lookups from pgbench, judged by the CPU time that the server spends on each."""

import random
import re
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..cache import cached
from ..errors import BenchError
from ..options import Options
from ..peers import fulmar, pgbench, postgres, redis, wire
from ..peers.process import Server
from ..report import Report, progress

DAYS = 10
COLUMNS = "video_id bigint NOT NULL, day integer NOT NULL, views bigint NOT NULL"
ONE_ROW = "one row"
TOTAL = f"sum of {DAYS} rows"
QUERIES = {
    ONE_ROW: "SELECT views FROM stats WHERE video_id = :video AND day = :day",
    TOTAL: "SELECT sum(views) FROM stats WHERE video_id = :video",
}
CHECKED_KEYS = 200
# redis-benchmark runs for a count of requests, not a time.
REDIS_REQUESTS_PER_SECOND = 50_000


@dataclass(frozen=True)
class Result:
    queries_per_second: float
    cpu_micros_per_query: float


def _views(video: int, day: int) -> int:
    """Scattered enough that neither a run nor a delta predicts it."""
    return pow(video * DAYS + day + 2, 3, 1_000_003)


def _total_views(video: int) -> int:
    return sum(_views(video, day) for day in range(DAYS))


def _redis_key(video: int) -> str:
    """As redis-benchmark spells `video:__rand_int__`."""
    return f"video:{video:012}"


@dataclass(frozen=True)
class Lookups:
    options: Options
    videos: int

    @property
    def folder(self) -> Path:
        return self.options.cache / f"lookup-{self.videos * DAYS}"

    def input(self, name: str) -> Path:
        def fill(folder: Path) -> None:
            with (folder / "stats.csv").open("w") as csv, (folder / "totals.redis").open("w") as commands:
                for video in range(self.videos):
                    csv.write("".join(f"{video},{day},{_views(video, day)}\n" for day in range(DAYS)))
                    commands.write(f"SET {_redis_key(video)} {_total_views(video)}\r\n")

        return cached(self.folder / "input", fill) / name

    def sample(self) -> list[int]:
        return [0, self.videos - 1, *random.Random(1).choices(range(self.videos), k=CHECKED_KEYS)]

    def on_fulmar(self) -> dict[str, Result]:
        ddl = f"CREATE TABLE stats ({COLUMNS}, PRIMARY KEY (video_id, day))"
        data = fulmar.load(self.options, self.folder, {"stats": (ddl, self.input("stats.csv"))})
        with fulmar.serve(self.options, data) as server:
            return self._on_sql(server)

    def on_postgres(self) -> dict[str, Result]:
        def fill(data: Path) -> None:
            postgres.initialise(self.options, data)
            with postgres.serve(self.options, data) as server, wire.connect(server) as connection:
                connection.execute(f"CREATE TABLE stats ({COLUMNS})")
                wire.copy_csv(connection, "stats", self.input("stats.csv"))
                # A covering key and an all-visible heap: no lookup leaves the index.
                connection.execute(
                    "ALTER TABLE stats ADD PRIMARY KEY (video_id, day) INCLUDE (views) WITH (fillfactor = 100)"
                )
                connection.execute("VACUUM (FREEZE, ANALYZE) stats")
                connection.execute("CREATE EXTENSION pg_prewarm")

        data = cached(self.folder / f"postgres-{postgres.version(self.options)}", fill)
        with postgres.serve(self.options, data) as server:
            with wire.connect(server) as connection:
                connection.execute("SELECT pg_prewarm('stats_pkey')")
            return self._on_sql(server)

    def on_redis(self) -> dict[str, Result]:
        """Each video's total is stored ready-made, as a cache in front of a database would hold it."""
        with self.input("totals.redis").open() as commands, redis.serve(self.options) as server:
            cli = redis.client(self.options, "redis-cli", server)
            subprocess.run([*cli, "--pipe"], stdin=commands, stdout=subprocess.DEVNULL, check=True)
            totals = subprocess.check_output([*cli, "MGET", *map(_redis_key, self.sample())], text=True).split()
            if totals != [str(_total_views(video)) for video in self.sample()]:
                raise BenchError("Redis does not hold the totals")

            def get(seconds: int) -> int:
                requests = seconds * REDIS_REQUESTS_PER_SECOND
                load = ["-c", str(self.options.clients), "-n", str(requests), "-r", str(self.videos)]
                command = [*redis.client(self.options, "redis-benchmark", server), *load, "GET", "video:__rand_int__"]
                subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
                return requests

            return {"GET": self._measure(server, get)}

    def _on_sql(self, server: Server) -> dict[str, Result]:
        with wire.connect(server) as connection:
            for video in self.sample():
                day = video % DAYS
                for name, expected in {ONE_ROW: _views(video, day), TOTAL: _total_views(video)}.items():
                    sql = re.sub(r":(\w+)", r"%(\1)s", QUERIES[name])
                    rows = connection.execute(sql, {"video": video, "day": day}, prepare=True).fetchall()
                    if rows != [(expected,)]:
                        raise BenchError(f"{name} of video {video} is {rows}, not {expected}")
        return {name: self._measure(server, self._pgbench(server, sql)) for name, sql in QUERIES.items()}

    def _pgbench(self, server: Server, sql: str) -> Callable[[int], int]:
        script = f"\\set video random(0, {self.videos - 1})\n\\set day random(0, {DAYS - 1})\n{sql};\n"
        clients = f"--client={self.options.clients}"
        return lambda seconds: pgbench.run(self.options, server, script, clients, f"--time={seconds}")

    def _measure(self, server: Server, drive: Callable[[int], int]) -> Result:
        """`drive` sends queries for some seconds and says how many."""
        drive(1)
        cpu_before, start = server.cpu_seconds(), time.perf_counter()
        queries = drive(self.options.seconds)
        seconds = time.perf_counter() - start
        return Result(queries / seconds, (server.cpu_seconds() - cpu_before) * 1e6 / queries)


def run(options: Options, report: Report) -> None:
    lookups = Lookups(options, max(1, options.lookup_rows // DAYS))
    engines = {"fulmar": lookups.on_fulmar, "postgres": lookups.on_postgres, "redis": lookups.on_redis}
    versions = {"postgres": postgres.version, "redis": redis.version}
    results: dict[str, dict[str, Result]] = {}
    rows = []
    for engine in (engine for engine in engines if engine in options.engines):
        progress(f"lookup: {engine}")
        results[engine] = engines[engine]()
        label = f"{engine} {versions[engine](options)}" if engine in versions else engine
        for name, result in results[engine].items():
            rows.append([f"{label}: {name}", f"{result.cpu_micros_per_query:.1f}", f"{result.queries_per_second:,.0f}"])
    if rows:
        title = f"Lookups on {lookups.videos * DAYS:,} rows from {options.clients} connections"
        report.table(title, ["query", "server CPU a query, µs", "queries a second"], rows)
    if {"fulmar", "postgres"} <= set(results):
        for name in QUERIES:
            ratio = results["fulmar"][name].cpu_micros_per_query / results["postgres"][name].cpu_micros_per_query
            report.at_most(f"lookup CPU / PostgreSQL's, {name}", ratio, 0.5)
