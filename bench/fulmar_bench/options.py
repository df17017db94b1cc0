"""The command line, and the programs and folders that it leads to."""

import argparse
import json
import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .errors import BenchError

WORKLOADS = (
    "tpch",
    "tpcds",
    "web",
    "dashboards",
    "seek",
    "size",
    "load",
    "lookup",
    "serving",
    "catalog",
    "copy",
    "ingest",
    "commits",
    "s3",
    "zipf",
    "cluster",
    "scale",
    "data_servers",
    "remote_lookups",
)
ENGINES = ("fulmar", "datafusion", "duckdb", "chdb", "postgres", "redis")
PARTS = ("writes", "connections", "growth", "tpch", "web")
REPOSITORY = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Options:
    workloads: list[str]
    engines: list[str]
    fulmar: Path | None
    generator: Path | None
    reuse: bool
    runs: int
    scale: float
    queries: list[int] | None
    web_rows: int
    parts: list[str]
    lookup_rows: int
    seconds: int
    clients: int
    copy_scale: float
    servers_scale: float
    batches: int
    commits: int
    zipf_rows: int
    zipf_reads: int

    def chosen(self, queries: Mapping[int, str]) -> dict[int, str]:
        """Those of a workload's queries that `--queries` names."""
        for unknown in set(self.queries or ()) - set(queries):
            raise BenchError(f"there is no query {unknown}")
        return {number: queries[number] for number in self.queries or queries}

    @property
    def cache(self) -> Path:
        return Path(os.environ["FULMAR_BENCH_CACHE"]).resolve()

    @cached_property
    def fulmar_binary(self) -> Path:
        return self.fulmar or _build("fulmar")

    @cached_property
    def generator_binary(self) -> Path:
        return self.generator or _build("fulmar-bench")

    @cached_property
    def programs(self) -> Path:
        """The folder with PostgreSQL's and Redis's programs, which are installed on first use."""
        if given := os.environ.get("FULMAR_BENCH_PEERS"):
            return Path(given).resolve() / "bin"
        prefix = self.cache / "peers"
        if not all((prefix / "bin" / program).exists() for program in ("pgbench", "redis-server")):
            _install(
                prefix, "FULMAR_BENCH_PEERS to a prefix with PostgreSQL and Redis", "postgresql=18", "redis-server"
            )
        return prefix / "bin"

    @cached_property
    def minio(self) -> Path:
        """MinIO's server, which is installed on first use."""
        if given := os.environ.get("FULMAR_MINIO"):
            return Path(given).resolve()
        program = self.cache / "minio" / "bin" / "minio"
        if not program.exists():
            _install(self.cache / "minio", "FULMAR_MINIO to MinIO's server", "minio-server")
        return program


def _install(prefix: Path, otherwise: str, *packages: str) -> None:
    installer = shutil.which("micromamba") or shutil.which("conda")
    if not installer:
        raise BenchError(f"install micromamba, or set {otherwise}")
    channel = ["--override-channels", "-c", "conda-forge"]
    subprocess.run([installer, "create", "-qy", "-p", prefix, *channel, *packages], check=True)


def _build(package: str) -> Path:
    command = ["cargo", "build", "--release", "--package", package, "--message-format=json-render-diagnostics"]
    output = subprocess.run(command, cwd=REPOSITORY, check=True, stdout=subprocess.PIPE, text=True).stdout
    return next(Path(path) for line in output.splitlines() if (path := json.loads(line).get("executable")))


def parse() -> Options:
    def positive(text: str) -> int:
        if int(text) < 1:
            raise ValueError(text)
        return int(text)

    def names(text: str) -> list[str]:
        return text.split(",")

    def numbers(text: str) -> list[int]:
        return [int(number) for number in text.split(",")]

    def program(text: str) -> Path:
        return Path(text).resolve()

    parser = argparse.ArgumentParser(prog="bench/run", description="Measures Fulmar beside its peers.")
    add = parser.add_argument
    add("workloads", nargs="*", default=list(WORKLOADS), help=f"any of {', '.join(WORKLOADS)} (default: all)")
    add("--engines", type=names, default=list(ENGINES), help=f"some of {','.join(ENGINES)} (default: all)")
    add("--fulmar", type=program, metavar="BINARY", help="the server to measure (default: build it)")
    add("--generator", type=program, metavar="BINARY", help="the fulmar-bench program (default: build it)")
    add("--reuse", action="store_true", help="keep what Fulmar loaded in an earlier run")
    add("--runs", type=positive, default=3, help="timed runs of each query or load (default: %(default)s)")
    add("--scale", type=float, default=1.0, help="tpch, tpcds, size, load, s3: the scale factor (default: %(default)s)")
    add("--queries", type=numbers, help="tpch, web, dashboards, s3: such as 1,6,9 (default: all)")
    add(
        "--web-rows", type=positive, default=10_000_000, help="web, dashboards, size, load: rows (default: %(default)s)"
    )
    add(
        "--parts",
        type=names,
        default=list(PARTS),
        help=f"serving, size, load: some of {','.join(PARTS)} (default: all)",
    )
    add("--lookup-rows", type=positive, default=10_000_000, help="lookup, serving: rows (default: %(default)s)")
    add(
        "--seconds",
        type=positive,
        default=8,
        help="dashboards, lookup, serving, ingest, cluster: a timed run (default: %(default)s)",
    )
    add(
        "--clients",
        type=positive,
        default=8,
        help="dashboards, lookup, serving, cluster: connections (default: %(default)s)",
    )
    add("--copy-scale", type=float, default=0.25, help="copy: the scale factor of lineitem (default: %(default)s)")
    add("--servers-scale", type=float, default=5.0, help="data_servers: the scale factor (default: %(default)s)")
    add("--batches", type=positive, default=500, help="ingest: batches of facts (default: %(default)s)")
    add("--commits", type=positive, default=100_000, help="commits: how many (default: %(default)s)")
    add("--zipf-rows", type=positive, default=100_000_000, help="zipf: rows in the table (default: %(default)s)")
    add("--zipf-reads", type=positive, default=5_000, help="zipf: reads that count (default: %(default)s)")
    options = Options(**vars(parser.parse_args()))
    choices: list[tuple[Sequence[object], Sequence[object]]]
    choices = [
        (options.workloads, WORKLOADS),
        (options.engines, ENGINES),
        (options.parts, PARTS),
    ]
    for given, known in choices:
        for unknown in (item for item in given if item not in known):
            parser.error(f"{unknown} is not one of {', '.join(map(str, known))}")
    return options
