"""How many skewed reads of single blocks a cache of a tenth of the data keeps from S3."""

import itertools
import random
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import BenchError
from ..options import Options
from ..peers import fulmar, s3, wire
from ..report import Report, megabytes, progress

BLOCK_ROWS = 1024
EXPONENT = 1.2
# Enough for the misses to fill the cache.
WARM_UP_READS_PER_BLOCK = 2
MODULUS = 1_000_003
LEAST_MEMORY_BYTES = 2 << 20
LEAST_DISK_BYTES = 16 << 20


def _value(row: int) -> int:
    """Scattered enough that neither a run nor a delta predicts it."""
    return row * row % MODULUS


@dataclass(frozen=True)
class Events:
    options: Options
    data: Path
    bucket: s3.Bucket
    stored_bytes: int

    def served(self, blocks: Sequence[int], *flags: str) -> float:
        """The share of the last `zipf_reads` reads that made no request."""
        served, warm_up = 0, len(blocks) - self.options.zipf_reads
        with (
            self.bucket.behind_proxy() as (store, proxy),
            fulmar.serve(self.options, self.data, *flags, store=store) as server,
            wire.connect(server) as connection,
        ):
            for count, block in enumerate(blocks):
                row, before = block * BLOCK_ROWS + count % BLOCK_ROWS, proxy.file_reads
                found = connection.execute("SELECT value FROM events WHERE id = %s::bigint", [row], prepare=True)
                if (rows := found.fetchall()) != [(_value(row),)]:
                    raise BenchError(f"row {row} is {rows}, not {_value(row)}")
                served += count >= warm_up and proxy.file_reads == before
        return served / (len(blocks) - warm_up)


def _load(options: Options, data: Path, bucket: s3.Bucket, rows: int) -> Events:
    with (
        fulmar.serve(options, data, "--cache-disk", "0", store=bucket.direct) as server,
        wire.connect(server) as connection,
    ):
        connection.execute("CREATE TABLE events (id bigint PRIMARY KEY, value integer NOT NULL)")
        connection.execute(
            f"INSERT INTO events SELECT n, n * n % {MODULUS} FROM generate_series(0::bigint, {rows - 1}) n"
        )
        connection.execute("VACUUM events")
        stored_bytes = connection.execute("SELECT pg_total_relation_size('events')").fetchall()[0][0]
    return Events(options, data, bucket, stored_bytes)


def run(options: Options, report: Report) -> None:
    if "fulmar" not in options.engines:
        return
    blocks = max(1, options.zipf_rows // BLOCK_ROWS)
    weights = [rank**-EXPONENT for rank in range(1, blocks + 1)]
    ranks = random.Random(1).choices(range(blocks), weights, k=blocks * WARM_UP_READS_PER_BLOCK + options.zipf_reads)
    orders = {"newest first": list(reversed(range(blocks))), "shuffled": random.Random(2).sample(range(blocks), blocks)}
    options.cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=options.cache) as folder, s3.serve(options, Path(folder) / "minio") as bucket:
        progress("zipf: loading")
        events = _load(options, Path(folder) / "data", bucket, blocks * BLOCK_ROWS)
        tenth = events.stored_bytes // 10
        if 2 * tenth < LEAST_MEMORY_BYTES:
            raise BenchError(f"a tenth of {options.zipf_rows:,} rows is less than the smallest cache")
        # Half of --memory is the cache's.
        tiers = {"memory": ["--memory", f"{2 * tenth >> 10}kB", "--cache-disk", "0"]}
        if tenth >= LEAST_DISK_BYTES:
            tiers["disk"] = ["--memory", f"{LEAST_MEMORY_BYTES >> 10}kB", "--cache-disk", f"{tenth >> 10}kB"]
        rows = []
        for (order, by_rank), (tier, flags) in itertools.product(orders.items(), tiers.items()):
            progress(f"zipf: {order}, {tier}")
            share = events.served([by_rank[rank] for rank in ranks], *flags)
            rows.append([f"{order}: {tier}", f"{share:.1%}", f"{sum(weights[: blocks // 10]) / sum(weights):.1%}"])
            report.at_least(f"block reads served by a 10% cache, {order}, {tier}", share, 0.9)
    title = f"Zipf {EXPONENT} over {blocks:,} blocks, with a cache of {megabytes(tenth)} MB"
    report.table(title, ["ranks: cache", "served", "by the likeliest tenth of the blocks"], rows)
