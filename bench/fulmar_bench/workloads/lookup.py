"""Key lookups from pgbench, judged by the CPU time that the server spends on each."""

from contextlib import AbstractContextManager, ExitStack

from .. import lookups
from ..lookups import ONE_ROW, Contender, Result, Shape
from ..options import Options
from ..peers import postgres, redis
from ..peers.process import Server
from ..report import Report, progress
from ..stats_data import DAYS, Stats

PIPELINE_DEPTH = 50
# Each with the most of PostgreSQL's CPU time that it may take.
SHAPES = {
    ONE_ROW: 1 / 3,
    Shape("one row, simple protocol", protocol="simple"): 1 / 4,
    Shape("one row, unnamed statement", protocol="extended"): None,
    Shape(f"one row, pipelined {PIPELINE_DEPTH} deep", depth=PIPELINE_DEPTH): 1 / 5,
    Shape(f"sum of {DAYS} rows", sums=True): 1 / 3,
}
REDIS_MARK = 1.25
UNMARKED_ROUNDS = 3


def _compare(stats: Stats, servers: dict[str, Server], shape: Shape, *, skewed: bool) -> dict[str, Result]:
    def contender(engine: str) -> AbstractContextManager[Contender]:
        if engine == "redis":
            return lookups.over_redis(stats, servers[engine])
        warm_up = stats.postgres_warm_up if engine == "postgres" else ""
        return lookups.over_sql(stats, servers[engine], shape, skewed=skewed, warm_up=warm_up)

    # redis-benchmark draws only uniform keys.
    engines = [engine for engine in servers if engine != "redis" or (shape == ONE_ROW and not skewed)]
    rounds = lookups.ROUNDS if SHAPES[shape] and not skewed else UNMARKED_ROUNDS
    with ExitStack() as running:
        contenders = {engine: running.enter_context(contender(engine)) for engine in engines}
        return lookups.take_turns(stats.options, contenders, rounds)


def _print(options: Options, title: str, results: dict[Shape, dict[str, Result]], report: Report) -> None:
    def label(engine: str, shape: Shape) -> str:
        if engine == "redis":
            return f"GET: redis {redis.version(options)}"
        return f"{shape.name}: {f'postgres {postgres.version(options)}' if engine == 'postgres' else engine}"

    def share(result: Result, theirs: Result | None) -> str:
        return f"{result.cpu_micros_per_query / theirs.cpu_micros_per_query:.2f}" if theirs else ""

    rows = [
        [label(engine, shape), *result.cells(), share(result, engines.get("postgres"))]
        for shape, engines in results.items()
        for engine, result in engines.items()
    ]
    if rows:
        report.table(title, ["query", *lookups.RESULT_HEADER, "CPU / PostgreSQL's"], rows)


def _judge(shape: Shape, results: dict[str, Result], report: Report) -> None:
    if not (ours := results.get("fulmar")) or not (mark := SHAPES[shape]):
        return
    if theirs := results.get("postgres"):
        cpu_ratio = ours.cpu_micros_per_query / theirs.cpu_micros_per_query
        report.at_most(f"lookup CPU / PostgreSQL's, {shape.name}", cpu_ratio, mark)
        rate_ratio = ours.queries_per_second / theirs.queries_per_second
        report.at_least(f"lookup rate / PostgreSQL's, {shape.name}", rate_ratio, 1)
    if theirs := results.get("redis"):
        cpu_ratio = ours.cpu_micros_per_query / theirs.cpu_micros_per_query
        report.at_most(f"lookup CPU / Redis's for GET, {shape.name}", cpu_ratio, REDIS_MARK)


def run(options: Options, report: Report) -> None:
    stats = Stats.of(options)
    starts = {"fulmar": stats.on_fulmar(), "postgres": stats.on_postgres(), "redis": stats.on_redis()}
    with ExitStack() as running:
        progress("lookup: starting the servers")
        servers = {engine: running.enter_context(starts[engine]) for engine in starts if engine in options.engines}
        for keys, skewed in (("uniform", False), ("skewed", True)):
            results = {}
            for shape in SHAPES:
                progress(f"lookup: {shape.name}, {keys} keys")
                results[shape] = _compare(stats, servers, shape, skewed=skewed)
                if not skewed:
                    _judge(shape, results[shape], report)
            title = f"Lookups of {keys} keys among {stats.rows:,} rows, from {options.clients} connections"
            _print(options, title, results, report)
