"""Durable writes: batches of facts that add to counters, and single rows from many connections."""

import random
import struct
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from psycopg import pq

from ..errors import BenchError
from ..options import Options
from ..peers import fulmar, pgbench, postgres, wire
from ..peers.process import Server
from ..report import Report, progress

BATCH_FACTS = 1000
VIDEOS, DAYS = 20_000, 10
CONNECTIONS = 32
INT8, INT8_ARRAY = 20, 1016

COUNTERS = "video_id bigint NOT NULL, day bigint NOT NULL, views bigint, seconds bigint"
COUNTER_TABLES = {
    "fulmar": f"CREATE TABLE stats ({COUNTERS}) WITH (aggregate = 'sum(views), sum(seconds)')",
    "postgres": f"CREATE TABLE stats ({COUNTERS}, PRIMARY KEY (video_id, day)) WITH (fillfactor = 70)",
}
ON_CONFLICT = {
    "fulmar": "",
    "postgres": " ON CONFLICT (video_id, day) DO UPDATE"
    " SET views = stats.views + excluded.views, seconds = stats.seconds + excluded.seconds",
}
PREPARED, LITERAL, ARRAYS, COPY = "prepared VALUES", "literal VALUES", "prepared unnest of arrays", "COPY"
WAYS = {"fulmar": (PREPARED, LITERAL, COPY), "postgres": (PREPARED, LITERAL, ARRAYS)}
EVENT_IDS = {"no key": "id bigint", "primary key": "id bigint PRIMARY KEY"}

Fact = tuple[int, int, int, int]
Batch = list[Fact]


def _batches(count: int) -> list[Batch]:
    """No key comes twice in one batch, which PostgreSQL would refuse."""
    source = random.Random(1)
    keys = (source.sample(range(VIDEOS * DAYS), BATCH_FACTS) for _ in range(count))
    return [[(*divmod(key, DAYS), source.randint(1, 9), source.randint(1, 600)) for key in batch] for batch in keys]


def _totals(batches: list[Batch]) -> list[Fact]:
    views: Counter[tuple[int, int]] = Counter()
    seconds: Counter[tuple[int, int]] = Counter()
    for batch in batches:
        for video, day, added_views, added_seconds in batch:
            views[video, day] += added_views
            seconds[video, day] += added_seconds
    return sorted((*key, views[key], seconds[key]) for key in views)


def _array(values: tuple[int, ...]) -> bytes:
    items = b"".join(struct.pack(">iq", 8, value) for value in values)
    return struct.pack(">5i", 1, 0, INT8, len(values), 1) + items


def _sender(connection: wire.Connection, engine: str, way: str, batches: list[Batch]) -> Callable[[], None]:
    """Encodes every batch now, so that the time is the server's and not Python's."""
    libpq = connection.pgconn

    def insert(source: str) -> bytes:
        return f"INSERT INTO stats {source}{ON_CONFLICT[engine]}".encode()

    def send_texts(texts: list[bytes]) -> None:
        for text in texts:
            wire.check(libpq.exec_(text))

    def send_parameters(batches: list[list[bytes]]) -> None:
        formats = [pq.Format.BINARY] * len(batches[0])
        for parameters in batches:
            wire.check(libpq.exec_prepared(b"", parameters, formats))

    def send_copies(texts: list[str]) -> None:
        for text in texts:
            with connection.cursor() as cursor, cursor.copy("COPY stats FROM STDIN") as copy:
                copy.write(text)

    if way == LITERAL:
        texts = [insert("VALUES " + ",".join(map(str, batch))) for batch in batches]
        return lambda: send_texts(texts)
    if way == COPY:
        lines = ["".join("\t".join(map(str, fact)) + "\n" for fact in batch) for batch in batches]
        return lambda: send_copies(lines)
    if way == ARRAYS:
        wire.check(libpq.prepare(b"", insert("SELECT * FROM unnest($1, $2, $3, $4)"), [INT8_ARRAY] * 4))
        parameters = [[_array(column) for column in zip(*batch, strict=True)] for batch in batches]
    else:
        rows = ",".join(f"(${at + 1},${at + 2},${at + 3},${at + 4})" for at in range(0, 4 * BATCH_FACTS, 4))
        wire.check(libpq.prepare(b"", insert(f"VALUES {rows}"), [INT8] * 4 * BATCH_FACTS))
        parameters = [[struct.pack(">q", value) for fact in batch for value in fact] for batch in batches]
    return lambda: send_parameters(parameters)


def _facts_per_second(server: Server, engine: str, way: str, batches: list[Batch], totals: list[Fact]) -> float:
    with wire.connect(server) as connection:
        connection.execute(COUNTER_TABLES[engine])
        send = _sender(connection, engine, way, batches)
        start = time.perf_counter()
        send()
        seconds = time.perf_counter() - start
        if connection.execute("SELECT * FROM stats ORDER BY video_id, day").fetchall() != totals:
            raise BenchError(f"{engine} has wrong totals after {way}")
        connection.execute("DROP TABLE stats")
    return len(batches) * BATCH_FACTS / seconds


def _inserts_per_second(options: Options, server: Server, id_column: str) -> float:
    script = (
        "\\set id random(1, 9000000000000000000)\n\\set video random(1, 100000)\n"
        "INSERT INTO events VALUES (:id, :video, now(), 'play');\n"
    )
    with wire.connect(server) as connection:
        connection.execute(f"CREATE TABLE events ({id_column}, video_id bigint, at timestamptz, kind text)")
        start = time.perf_counter()
        inserted = pgbench.run(options, server, script, f"--client={CONNECTIONS}", f"--time={options.seconds}")
        seconds = time.perf_counter() - start
        if (found := connection.execute("SELECT count(DISTINCT id) FROM events").fetchall()) != [(inserted,)]:
            raise BenchError(f"{inserted} rows were acknowledged, and the table has {found}")
        connection.execute("DROP TABLE events")
    return inserted / seconds


@contextmanager
def _new_server(options: Options, engine: str) -> Iterator[Server]:
    with tempfile.TemporaryDirectory(dir=options.cache) as folder:
        data = Path(folder) / "data"
        if engine == "postgres":
            postgres.initialise(options, data)
        with (postgres if engine == "postgres" else fulmar).serve(options, data) as server:
            yield server


def run(options: Options, report: Report) -> None:
    batches = _batches(options.batches)
    totals = _totals(batches)
    facts: dict[str, dict[str, float]] = {}
    inserts: dict[str, dict[str, float]] = {}
    for engine in (engine for engine in WAYS if engine in options.engines):
        progress(f"ingest: {engine}")
        with _new_server(options, engine) as server:
            facts[engine] = {way: _facts_per_second(server, engine, way, batches, totals) for way in WAYS[engine]}
            inserts[engine] = {name: _inserts_per_second(options, server, id) for name, id in EVENT_IDS.items()}

    def rows(rates: dict[str, dict[str, float]]) -> list[list[str]]:
        return [[f"{engine}: {name}", f"{rate:,.0f}"] for engine in rates for name, rate in rates[engine].items()]

    if facts:
        title = f"{len(batches):,} batches of {BATCH_FACTS:,} facts over {VIDEOS * DAYS:,} keys"
        report.table(title, ["sent as", "facts a second"], rows(facts))
        report.table(f"Single-row INSERTs from {CONNECTIONS} connections", ["table", "rows a second"], rows(inserts))
    if len(facts) == len(WAYS):
        ours, theirs = facts["fulmar"], facts["postgres"]
        for way in (PREPARED, LITERAL):
            report.at_least(f"fact rate / PostgreSQL's upsert, {way}", ours[way] / theirs[way], 5)
        report.at_least(
            "fact rate / PostgreSQL's upsert, each its best way", max(ours.values()) / max(theirs.values()), 5
        )
        for name in EVENT_IDS:
            report.at_least(
                f"INSERT rate / PostgreSQL's, {name}", inserts["fulmar"][name] / inserts["postgres"][name], 1
            )
