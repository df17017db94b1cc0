"""TPC-H with its files on S3: warm beside local files, after a restart, and cold on a slow network."""

import math
import statistics
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from ..errors import BenchError
from ..options import Options
from ..peers import fulmar, s3, wire
from ..report import Report, progress
from ..tpch_data import Tpch

DELAY_SECONDS = 0.020
# Each reads `lineitem` alone.
SCANS = (1, 6)


@dataclass(frozen=True)
class Queries:
    """With the answers that local files give."""

    tpch: Tpch
    answers: dict[int, object]

    def time(self, connection: wire.Connection, number: int) -> float:
        start = time.perf_counter()
        rows = connection.execute(self.tpch.queries[number]).fetchall()
        seconds = time.perf_counter() - start
        if rows != self.answers.setdefault(number, rows):
            raise BenchError(f"Q{number} differs from its first answer on local files")
        return seconds


def _load(tpch: Tpch, data: Path, store: s3.Store) -> None:
    with fulmar.serve(tpch.options, data, store=store) as server:
        fulmar.fill(server, tpch)


def _warm(queries: Queries, local_data: Path, data: Path, bucket: s3.Bucket, report: Report) -> None:
    """The two servers take turns, so that the machine's moods fall on both."""
    options = queries.tpch.options
    numbers = options.chosen(queries.tpch.queries)
    with (
        fulmar.serve(options, local_data) as local_server,
        fulmar.serve(options, data, store=bucket.direct) as remote_server,
        wire.connect(local_server) as local,
        wire.connect(remote_server) as remote,
    ):
        for number in sorted({*numbers, *SCANS}):
            queries.time(local, number)
            queries.time(remote, number)
        medians = []
        for number in numbers:
            runs = [(queries.time(local, number), queries.time(remote, number)) for _ in range(options.runs)]
            medians.append([statistics.median(times) for times in zip(*runs, strict=True)])
    rows = []
    for label, combine in (("sum", math.fsum), ("geometric mean", statistics.geometric_mean)):
        on_local, on_s3 = (combine(times) for times in zip(*medians, strict=True))
        rows.append([label, f"{on_local * 1e3:,.1f}", f"{on_s3 * 1e3:,.1f}"])
        report.at_most(f"warm TPC-H time on S3 / local, {label}", on_s3 / on_local, 1.2)
    report.table(f"Warm TPC-H at scale factor {options.scale:g}, in milliseconds", ["queries", "local", "S3"], rows)


def _cold(queries: Queries, data: Path, bucket: s3.Bucket, report: Report) -> None:
    options = queries.tpch.options
    with bucket.behind_proxy(DELAY_SECONDS) as (store, proxy):

        def first_run(number: int, prefetch: str, *flags: str) -> tuple[float, float]:
            """The median time and count of reads, each from a new process."""
            runs = []
            for _ in range(options.runs):
                with fulmar.serve(options, data, *flags, store=store) as server, wire.connect(server) as connection:
                    connection.execute(f"SET fulmar.prefetch = {prefetch}")
                    before = proxy.file_reads
                    runs.append((queries.time(connection, number), proxy.file_reads - before))
            return statistics.median(run[0] for run in runs), statistics.median(run[1] for run in runs)

        rows = []
        for number in SCANS:
            results = {
                "no prefetch": first_run(number, "off", "--cache-disk", "0"),
                "prefetch": first_run(number, "on", "--cache-disk", "0"),
                "disk cache": first_run(number, "on"),
            }
            for how, (seconds, reads) in results.items():
                rows.append([f"Q{number}: {how}", f"{seconds * 1e3:,.0f}", f"{reads:,.0f}"])
            speedup = results["no prefetch"][0] / results["prefetch"][0]
            report.at_least(f"cold scan speed with prefetch / without, Q{number}", speedup, 5)
    title = f"The first query after a start, with {DELAY_SECONDS * 1e3:g} ms added to each request"
    report.table(title, ["query", "milliseconds", "requests"], rows)


def run(options: Options, report: Report) -> None:
    if "fulmar" not in options.engines:
        return
    queries = Queries(Tpch(options, options.scale), {})
    local_data = fulmar.load_dataset(queries.tpch)
    with tempfile.TemporaryDirectory(dir=options.cache) as folder, s3.serve(options, Path(folder) / "minio") as bucket:
        data = Path(folder) / "data"
        progress("s3: loading")
        _load(queries.tpch, data, bucket.direct)
        progress("s3: warm")
        _warm(queries, local_data, data, bucket, report)
        progress("s3: cold")
        _cold(queries, data, bucket, report)
