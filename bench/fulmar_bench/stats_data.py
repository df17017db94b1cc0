"""The table of counters that `lookup` and `serving` ask, the formula behind it, and servers that hold it warm."""

import random
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .cache import cached
from .errors import BenchError
from .options import Options
from .peers import fulmar, postgres, redis, wire
from .peers.process import Server

DAYS = 100
MIN_VIDEOS = 10
MODULUS = 1_000_003
COLUMNS = "video_id bigint NOT NULL, day integer NOT NULL, views bigint NOT NULL"
LOAD_ROWS = 5_000_000
CHECKED_KEYS = 200
FULMAR_FLAGS = ("--memory", "8GB")
# redis-benchmark puts twelve digits in place of `__rand_int__`.
REDIS_KEYS = "views:__rand_int__"


def views(row: int) -> int:
    """Of video `row // DAYS` on day `row % DAYS`. Scattered enough that neither a run nor a delta predicts it."""
    return pow(row + 2, 3, MODULUS)


def _redis_key(row: int) -> str:
    return f"views:{row:012}"


@dataclass(frozen=True)
class Stats:
    """A server that is `writable` runs on a copy of the loaded folder, and its table is laid out for adding facts."""

    options: Options
    videos: int

    @staticmethod
    def of(options: Options) -> "Stats":
        return Stats(options, max(MIN_VIDEOS, options.lookup_rows // DAYS))

    @property
    def rows(self) -> int:
        return self.videos * DAYS

    @cached_property
    def total_views(self) -> int:
        periods, rest = divmod(self.rows, MODULUS)
        return sum(map(views, range(rest))) + (periods and periods * sum(map(views, range(MODULUS))))

    def sample(self) -> list[int]:
        return [0, self.rows - 1, *random.Random(1).choices(range(self.rows), k=CHECKED_KEYS)]

    @contextmanager
    def on_fulmar(self, *, writable: bool = False) -> Iterator[Server]:
        if writable:
            name, ddl = "fulmar-aggregate", f"({COLUMNS}) WITH (aggregate = 'sum(views)', serving = true)"
        else:
            name, ddl = "fulmar-keyed", f"({COLUMNS}, PRIMARY KEY (video_id, day)) WITH (serving = true)"

        def serve(data: Path) -> AbstractContextManager[Server]:
            return fulmar.serve(self.options, data, *FULMAR_FLAGS)

        def fill(data: Path) -> None:
            with serve(data) as server, wire.connect(server) as connection:
                connection.execute(f"CREATE TABLE stats {ddl}")
                self._insert(connection)
                connection.execute("VACUUM")

        with self._open(cached(self._folder / name, fill, reuse=self.options.reuse), serve, copy=writable) as server:
            yield server

    @contextmanager
    def on_postgres(self, *, writable: bool = False) -> Iterator[Server]:
        data = self.postgres_folder(writable=writable)
        with self._open(data, lambda data: postgres.serve(self.options, data), copy=writable) as server:
            with wire.connect(server) as connection:
                for relation in ["stats_pkey", "stats"] if writable else ["stats_pkey"]:
                    connection.execute(f"SELECT pg_prewarm('{relation}')")
            yield server

    @property
    def postgres_warm_up(self) -> str:
        """A new backend faults on each part of the shared buffers that it first touches. This touches them all."""
        videos = f"ARRAY(SELECT generate_series(0, {self.videos - 1}, 8))"
        return f"SELECT sum(views) FROM stats WHERE video_id = ANY ({videos}) AND day = 0"

    def postgres_folder(self, *, writable: bool) -> Path:
        # Only read, a covering key and an all-visible heap keep each lookup in the index.
        # Written, a plain key and room in the heap's pages let an update leave the index alone.
        name, heap_percent, covered = ("upserts", 90, "") if writable else ("covered", 100, "INCLUDE (views)")

        def fill(data: Path) -> None:
            postgres.initialise(self.options, data)
            with postgres.serve(self.options, data) as server, wire.connect(server) as connection:
                connection.execute(f"CREATE TABLE stats ({COLUMNS}) WITH (fillfactor = {heap_percent})")
                self._insert(connection)
                connection.execute(
                    f"ALTER TABLE stats ADD PRIMARY KEY (video_id, day) {covered} WITH (fillfactor = 100)"
                )
                connection.execute("VACUUM (FREEZE, ANALYZE) stats")
                connection.execute("CREATE EXTENSION pg_prewarm")

        return cached(self._folder / f"postgres-{postgres.version(self.options)}-{name}", fill)

    @contextmanager
    def on_redis(self) -> Iterator[Server]:
        """A key for each row."""
        with self.redis_commands().open() as commands, redis.serve(self.options) as server:
            cli = redis.client(self.options, "redis-cli", server)
            subprocess.run([*cli, "--pipe"], stdin=commands, stdout=subprocess.DEVNULL, check=True)
            found = redis.ask(self.options, server, "MGET", *map(_redis_key, self.sample())).split()
            keys = int(redis.ask(self.options, server, "DBSIZE"))
            if keys != self.rows or found != [str(views(row)) for row in self.sample()]:
                raise BenchError("Redis does not hold the rows")
            yield server

    def redis_commands(self) -> Path:
        def fill(folder: Path) -> None:
            with (folder / "commands").open("w") as commands:
                for first in range(0, self.rows, DAYS):
                    pairs = " ".join(f"{_redis_key(row)} {views(row)}" for row in range(first, first + DAYS))
                    commands.write(f"MSET {pairs}\r\n")

        return cached(self._folder / "redis", fill) / "commands"

    def check_totals(self, server: Server, added_views: int = 0) -> None:
        """Reads every column whole, so it warms a cache too."""
        video_ids, days = DAYS * sum(range(self.videos)), self.videos * sum(range(DAYS))
        expected = (self.rows, video_ids, days, self.total_views + added_views)
        with wire.connect(server) as connection:
            found = connection.execute("SELECT count(*), sum(video_id), sum(day), sum(views) FROM stats").fetchone()
        if found != expected:
            raise BenchError(f"the count and sums of stats are {found}, not {expected}")

    @property
    def _folder(self) -> Path:
        return self.options.cache / f"stats-{self.rows}"

    def _insert(self, connection: wire.Connection) -> None:
        row = f"n / {DAYS}, (n % {DAYS})::integer, (n + 2) * (n + 2) % {MODULUS} * (n + 2) % {MODULUS}"
        for first in range(0, self.rows, LOAD_ROWS):
            last = min(first + LOAD_ROWS, self.rows) - 1
            connection.execute(f"INSERT INTO stats SELECT {row} FROM generate_series({first}::bigint, {last}) n")

    @contextmanager
    def _open(
        self, data: Path, serve: Callable[[Path], AbstractContextManager[Server]], *, copy: bool
    ) -> Iterator[Server]:
        with tempfile.TemporaryDirectory(dir=self.options.cache) as scratch:
            if copy:
                data = shutil.copytree(data, Path(scratch) / "data")
                # Or the copy would be written back while commits wait for the same disk.
                subprocess.run(["sync", "--file-system", data], check=True)
            with serve(data) as server:
                self.check_totals(server)
                yield server
