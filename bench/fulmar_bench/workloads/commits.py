"""What many small commits leave behind: slower queries, a longer start and a larger folder, or none of them."""

import shutil
import statistics
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from ..cache import folder_bytes
from ..errors import BenchError
from ..options import Options
from ..peers import fulmar, pgbench, wire
from ..peers.process import Server
from ..report import Report, megabytes, progress

CONNECTIONS = 20
VIDEOS, DAYS = 100_000, 10
QUERY_RUNS = 15
STARTS = 5
HISTORY_SECONDS = 2
# Long enough for the last rows to be flushed and merged, and for the history of that to pass.
IDLE_SECONDS = 10

COLUMNS = "video_id bigint, day integer, views bigint"
QUERIES = {
    "totals by day": "SELECT day, sum(views) FROM stats GROUP BY day ORDER BY day",
    "filter on views": "SELECT count(*) FROM stats WHERE views > 900",
    "one video": "SELECT sum(views) FROM stats WHERE video_id = 777",
}


@dataclass(frozen=True)
class Kind:
    """A table of counters, and the statement that adds one to a counter."""

    name: str
    create: str
    add: str

    def fill(self, server: Server, history: str) -> None:
        with wire.connect(server) as connection:
            connection.execute(self.create.format(history=history))
            connection.execute(
                f"INSERT INTO stats SELECT n / {DAYS}, n % {DAYS}, n::bigint * 7919 % 1000"
                f" FROM generate_series(0, {VIDEOS * DAYS - 1}) n"
            )

    def commit(self, options: Options, server: Server, commits: int) -> None:
        script = f"\\set video random(0, {VIDEOS - 1})\n\\set day random(0, {DAYS - 1})\n{self.add};\n"
        before = _views(server)
        load = [f"--client={CONNECTIONS}", f"--transactions={commits // CONNECTIONS}"]
        done = pgbench.run(options, server, script, *load)
        if (added := _views(server) - before) != done:
            raise BenchError(f"{done} commits added {added} views to the {self.name} table")


KINDS = (
    Kind(
        "aggregate",
        f"CREATE TABLE stats ({COLUMNS}) WITH (aggregate = 'sum(views)', history = '{{history}}')",
        "INSERT INTO stats VALUES (:video, :day, 1)",
    ),
    Kind(
        "keyed",
        f"CREATE TABLE stats ({COLUMNS}, PRIMARY KEY (video_id, day)) WITH (history = '{{history}}')",
        "UPDATE stats SET views = views + 1 WHERE video_id = :video AND day = :day",
    ),
)


def _views(server: Server) -> int:
    with wire.connect(server) as connection:
        return int(connection.execute("SELECT sum(views) FROM stats").fetchall()[0][0])


def _time_queries(connection: wire.Connection, runs: int = QUERY_RUNS) -> dict[str, tuple[float, object]]:
    """Each query's median time, and its answer."""
    results: dict[str, tuple[float, object]] = {}
    for name, sql in QUERIES.items():
        times = []
        for _ in range(runs):
            start = time.perf_counter()
            rows = connection.execute(sql).fetchall()
            times.append(time.perf_counter() - start)
        results[name] = statistics.median(times), rows
    return results


def _queries(options: Options, report: Report, kind: Kind, data: Path) -> list[list[str]]:
    with fulmar.serve(options, data) as server, wire.connect(server) as connection:
        kind.fill(server, "15 minutes")
        kind.commit(options, server, options.commits)
        first = _time_queries(connection, runs=1)
        at_once = _time_queries(connection)
        time.sleep(2)
        settled = _time_queries(connection)
        connection.execute("VACUUM stats")
        compacted = _time_queries(connection)
    rows = []
    for name in QUERIES:
        times = [timed[name][0] for timed in (first, at_once, settled, compacted)]
        answers = [timed[name][1] for timed in (first, at_once, settled, compacted)]
        if any(answer != answers[0] for answer in answers):
            raise BenchError(f"compaction changed {name} on the {kind.name} table: {answers}")
        rows.append([f"{kind.name}: {name}", *(f"{seconds * 1e3:.2f}" for seconds in times)])
    for when, timed in {"at once": at_once, "2 s later": settled}.items():
        worst = max(timed[name][0] / compacted[name][0] for name in QUERIES)
        report.at_most(f"query time / compacted, {kind.name}, {when}, worst query", worst, 1.5)
    return rows


def _after_a_crash(options: Options, data: Path) -> tuple[int, float]:
    """The bytes of an idle server's folder, and how long a copy of it takes to start."""
    time.sleep(IDLE_SECONDS)
    times = []
    for _ in range(STARTS):
        copy = shutil.copytree(data, data.with_name("crashed"))
        start = time.perf_counter()
        with fulmar.serve(options, copy):
            times.append(time.perf_counter() - start)
        shutil.rmtree(copy)
    return folder_bytes(data), statistics.median(times)


def _leftovers(options: Options, report: Report, kind: Kind, data: Path) -> list[list[str]]:
    few = options.commits // 10
    with fulmar.serve(options, data) as server:
        kind.fill(server, f"{HISTORY_SECONDS} seconds")
        kind.commit(options, server, few)
        early = _after_a_crash(options, data)
        kind.commit(options, server, options.commits - few)
        late = _after_a_crash(options, data)
    report.at_most(f"disk use with 10 times the commits, {kind.name}", late[0] / early[0], 1.5)
    report.at_most(f"start-up time with 10 times the commits, {kind.name}", late[1] / early[1], 1.5)
    measured = {few: early, options.commits: late}.items()
    return [[f"{kind.name}: {count:,}", megabytes(size), f"{seconds * 1e3:.0f}"] for count, (size, seconds) in measured]


def run(options: Options, report: Report) -> None:
    if "fulmar" not in options.engines:
        return
    queries, leftovers = [], []
    for kind in KINDS:
        progress(f"commits: {kind.name}")
        with tempfile.TemporaryDirectory(dir=options.cache) as folder:
            queries += _queries(options, report, kind, Path(folder) / "queries")
            leftovers += _leftovers(options, report, kind, Path(folder) / "leftovers")
    title = f"Queries on {VIDEOS * DAYS:,} counters after {options.commits:,} commits, in milliseconds"
    report.table(title, ["query", "first run", "at once", "2 s later", "after VACUUM"], queries)
    report.table("Once history has passed", ["commits", "MB on disk", "start-up, ms"], leftovers)
