"""Lookups through data servers at a fixed rate, and what it does to their latency to pause one server for a second."""

import os
import signal
import statistics
from contextlib import ExitStack

from .. import lookups
from ..errors import BenchError
from ..options import Options
from ..peers import fulmar, pgbench, wire
from ..peers.process import Server
from ..report import Report, progress
from .data_servers import Cluster

SERVERS = 3
ROWS = 3_000_000
MODULUS = 1_000_003
RATE = 2000
PAUSE_SECONDS = 1
PIN_SECONDS = 60
MARK_P99 = 3

# A wrong answer fails the client, and with it the run.
SCRIPT = f"""\\set id random(0, {ROWS - 1})
SELECT views FROM stats WHERE id = :id \\gset
\\if :views != :id * :id % {MODULUS}
SELECT 'wrong answer'::int;
\\endif
"""
ARE_PINNED = "SELECT sum(pinned_files) = (SELECT 2 * sum(files) FROM fulmar.tables) FROM fulmar.serving_pins"
SENT = "SELECT sum(requests), sum(calls), sum(hedges) FROM fulmar.lookups"


def _fill(server: Server) -> None:
    with wire.connect(server) as connection:
        connection.execute("CREATE TABLE stats (id bigint PRIMARY KEY, views bigint NOT NULL) WITH (serving = true)")
        connection.execute(
            f"INSERT INTO stats SELECT n, n * n % {MODULUS} FROM generate_series(0::bigint, {ROWS - 1}) n"
        )
        connection.execute("VACUUM stats")


def _wait_for_pins(cluster: Cluster, client: pgbench.Client) -> None:
    for _ in range(PIN_SECONDS):
        client.watch(1)
        if cluster.connection.execute(ARE_PINNED).fetchall() == [(True,)]:
            return
    raise BenchError("the data servers did not pin the table")


def _sent(cluster: Cluster) -> list[int]:
    return [int(count) for count in cluster.connection.execute(SENT).fetchall()[0]]


def _watch(client: pgbench.Client, seconds: float, paused: Server | None) -> pgbench.Period:
    """The pause begins after a quarter of the time that it leaves."""
    if paused is None:
        return client.watch(seconds)
    before = client.watch((seconds - PAUSE_SECONDS) / 4)
    os.kill(paused.pid, signal.SIGSTOP)
    try:
        client.watch(PAUSE_SECONDS)
    finally:
        os.kill(paused.pid, signal.SIGCONT)
    after = client.watch((seconds - PAUSE_SECONDS) * 3 / 4)
    return pgbench.Period(before.start_micros, after.end_micros)


def run(options: Options, report: Report) -> None:
    if "fulmar" not in options.engines:
        return
    loaded = fulmar.load(options, options.cache / f"remote-lookups-{ROWS}", _fill)
    rounds = []
    with ExitStack() as running:
        cluster = Cluster(options, loaded, running)
        for _ in range(SERVERS):
            cluster.add_server(pinned=False)
        load = ["--protocol=prepared", f"--client={options.clients}", f"--rate={RATE}"]
        client = running.enter_context(pgbench.start(options, cluster.root, SCRIPT, *load))
        _wait_for_pins(cluster, client)
        for turn in range(options.runs):
            progress(f"remote_lookups: round {turn + 1}")
            for name, paused in (("undisturbed", None), ("paused", cluster.servers[turn % SERVERS])):
                before = _sent(cluster)
                period = _watch(client, options.seconds, paused)
                sent = [now - earlier for now, earlier in zip(_sent(cluster), before, strict=True)]
                rounds.append((f"{turn + 1}: {name}", period, sent))
        log = client.finish()

    rows, p99s = [], []
    for name, period, sent in rounds:
        latencies = log.latencies_touching(period)
        if sent[0] < 0.9 * len(latencies):
            raise BenchError(f"only {sent[0]} of {len(latencies)} lookups went to data servers")
        percentiles = lookups.percentiles(latencies)
        p99s.append(percentiles[lookups.PERCENTILES.index(99)])
        rows.append([name, *(f"{figure:,.0f}" for figure in (*percentiles, max(latencies), *sent))])
    title = f"{RATE:,} lookups a second through {SERVERS} data servers, of which one is paused for {PAUSE_SECONDS} s"
    header = [f"round of {options.seconds} s", *lookups.LATENCY_HEADER, "longest, µs", "requests", "calls", "hedges"]
    report.table(title, header, rows)
    ratios = [paused / undisturbed for undisturbed, paused in zip(p99s[::2], p99s[1::2], strict=True)]
    report.at_most("lookup p99 with a server paused / undisturbed", statistics.median(ratios), MARK_P99)
