"""Many clients, each asking for one customer's figures over some days, from the web table."""

import os
import random
import shutil
import statistics
import tempfile
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from psycopg import RawCursor

from .. import answers
from ..errors import BenchError
from ..options import Options
from ..peers import crowd, embedded, fulmar, pgbench, wire
from ..report import Report, progress
from ..web_data import Web
from ..web_rows import DAYS, FIRST_DAY, SITE_ID_MODULUS, SITE_ID_STEP, SITES, site_id

_FROM = "FROM hits WHERE site_id = {0} AND event_date BETWEEN {1} AND {2}"
PANELS = {
    1: f"SELECT event_date, count(*), sum(is_bounce), avg(response_ms) {_FROM} GROUP BY event_date ORDER BY event_date",
    2: f"SELECT region_id, count(*) AS views {_FROM} GROUP BY region_id ORDER BY views DESC, region_id LIMIT 10",
    3: f"SELECT event_date, count(DISTINCT user_id) {_FROM} GROUP BY event_date ORDER BY event_date",
    4: f"SELECT country, is_mobile, count(*), sum(order_cents) {_FROM} AND is_robot = 0 AND traffic_source = 1 "
    "GROUP BY country, is_mobile ORDER BY country, is_mobile",
    5: f"SELECT search_phrase, count(*) AS views {_FROM} AND search_phrase <> '' "
    "GROUP BY search_phrase ORDER BY views DESC, search_phrase LIMIT 10",
}
WARM_UP = (
    "SELECT sum(site_id + is_bounce + response_ms + region_id + is_mobile + order_cents + is_robot + traffic_source), "
    "avg(user_id), sum(extract(day FROM event_date)), max(length(country)), max(length(search_phrase)) FROM hits"
)
"""Reads every column that the panels do."""

SPANS = (1, 7, 28)
"""A range has one of these numbers of days."""
GRAIN = 10_000
CHECKED_DRAWS = 30
SCRIPT_QUERIES = 2_000
TRIAL_SECONDS = 1

Parameters = tuple[int, str, str]
Measure = Callable[[Sequence[int], float], list[float]]
"""Asks for some panels, in equal shares, for some seconds. Gives every query's latency in seconds."""


@dataclass(frozen=True)
class Figures:
    way: str
    rate: float
    """Of all the panels mixed."""
    latencies: list[float]
    panel_rates: dict[int, float]


def run(options: Options, report: Report) -> None:
    web, panels = Web(options, options.web_rows), list(options.chosen(PANELS))
    expected: dict[tuple[int, Parameters], answers.Rows] = {}
    peers: list[Figures] = []
    for engine, (open_peer, ways) in PEERS.items():
        if engine in options.engines:
            with open_peer(web) as ask:
                _check(engine, partial(_ask_literal, ask), panels, expected)
            with closing(ways(web)) as arrangements:
                peers.append(_best_figures(options, panels, arrangements, report))
    ours = _fulmar(web, panels, expected) if "fulmar" in options.engines else []

    def line(figures: Figures) -> list[str]:
        percentiles = statistics.quantiles(figures.latencies, n=100)
        rates = [f"{rate:,.0f}" for rate in (*figures.panel_rates.values(), figures.rate)]
        return [figures.way, *rates, f"{percentiles[49] * 1000:.2f}", f"{percentiles[98] * 1000:.2f}"]

    if ours or peers:
        title = f"Dashboards on {options.web_rows:,} rows: queries a second from {options.clients} clients"
        header = ["engine", *(f"Q{panel}" for panel in panels), "mixed", "p50, ms", "p99, ms"]
        report.table(title, header, [line(figures) for figures in ours + peers])
    for figures in ours if len(peers) == len(PEERS) else ():
        what = f"dashboard rate / the faster peer's, {figures.way.removeprefix('fulmar: ')}"
        report.at_least(what, figures.rate / max(peer.rate for peer in peers), 3)


def _draw(generator: random.Random) -> Parameters:
    """A customer looks as often as the square root of its traffic. `_pgbench_script` draws in the same way."""
    rank = 1 + generator.randrange(GRAIN) ** 2 * SITES // GRAIN**2
    span = generator.choice(SPANS)
    first = generator.randint(1, DAYS - span + 1)
    return _parameters(rank, first, first + span - 1)


def _parameters(rank: int, first: int, last: int) -> Parameters:
    return site_id(rank), str(FIRST_DAY.replace(day=first)), str(FIRST_DAY.replace(day=last))


def _pgbench_script(panels: Sequence[int], protocol: str) -> str:
    """pgbench has only numbers, so a date is spelled as 20240701."""
    quote = "'" if protocol == "simple" else ""
    spans = " ".join(f"WHEN :choice = {number} THEN {span}" for number, span in enumerate(SPANS))
    lines = [
        f"\\set draw random(0, {GRAIN - 1})",
        f"\\set site (1 + :draw * :draw * {SITES} / {GRAIN**2}) * {SITE_ID_STEP} % {SITE_ID_MODULUS}",
        f"\\set choice random(0, {len(SPANS) - 1})",
        f"\\set span CASE {spans} END",
        f"\\set since {FIRST_DAY:%Y%m%d} + random(0, {DAYS} - :span)",
        "\\set until :since + :span - 1",
        f"\\set panel random(0, {len(panels) - 1})",
    ]
    for number, panel in enumerate(panels):
        sql = PANELS[panel].format(":site", f"{quote}:since{quote}", f"{quote}:until{quote}")
        lines += [f"\\if :panel = {number}", f"{sql};", "\\endif"]
    return "\n".join([*lines, ""])


def _literal(panel: int, parameters: Parameters) -> str:
    return PANELS[panel].format(*map(repr, parameters))


def _execute(panel: int, parameters: Parameters) -> str:
    return f"EXECUTE panel{panel}{parameters!r}"


def _with_placeholders(panel: int) -> str:
    return PANELS[panel].format("$1", "$2", "$3")


def _ask_literal(ask: embedded.Ask, panel: int, parameters: Parameters) -> Sequence[Sequence[object]]:
    return ask(_literal(panel, parameters))


def _check(
    way: str,
    ask: Callable[[int, Parameters], Sequence[Sequence[object]]],
    panels: Sequence[int],
    expected: dict[tuple[int, Parameters], answers.Rows],
) -> None:
    """The first to answer fills `expected`."""
    generator = random.Random(0)
    for parameters in (_parameters(1, 1, DAYS), *(_draw(generator) for _ in range(CHECKED_DRAWS))):
        for panel in panels:
            rows = answers.as_text(ask(panel, parameters))
            if difference := answers.difference(rows, expected.setdefault((panel, parameters), rows)):
                raise BenchError(f"{way} differs from the first to answer Q{panel} for {parameters}: {difference}")


def _figures(options: Options, panels: Sequence[int], way: str, measure: Measure) -> Figures:
    progress(f"dashboards: {way}")
    latencies, share = measure(panels, options.seconds), options.seconds / len(PANELS)
    panel_rates = {panel: len(measure([panel], share)) / share for panel in panels}
    return Figures(way, len(latencies) / options.seconds, latencies, panel_rates)


def _fulmar(web: Web, panels: Sequence[int], expected: dict[tuple[int, Parameters], answers.Rows]) -> list[Figures]:
    options = web.options
    with fulmar.serve(options, fulmar.load_dataset(web)) as server, wire.connect(server) as connection:

        def ask(protocol: str, panel: int, parameters: Parameters) -> Sequence[Sequence[object]]:
            site, since, until = parameters[0], parameters[1].replace("-", ""), parameters[2].replace("-", "")
            if protocol == "simple":
                return connection.execute(_literal(panel, (site, since, until))).fetchall()
            # As text of no stated type, which is what pgbench sends.
            values = (str(site), since, until)
            return RawCursor(connection).execute(_with_placeholders(panel), values, prepare=True).fetchall()

        def measure(protocol: str, panels: Sequence[int], seconds: float) -> list[float]:
            load = (f"--protocol={protocol}", f"--client={options.clients}")
            with pgbench.start(options, server, _pgbench_script(panels, protocol), *load) as client:
                period = client.watch(seconds)
                return [(end - start) / 1e6 for start, end in client.finish().passes if end in period]

        connection.execute(WARM_UP)
        figures = []
        for way, protocol in (("fulmar: prepared", "prepared"), ("fulmar: literal text", "simple")):
            _check(way, partial(ask, protocol), panels, expected)
            measure(protocol, panels, TRIAL_SECONDS)
            figures.append(_figures(options, panels, way, partial(measure, protocol)))
        return figures


@dataclass(frozen=True)
class Way:
    """One way to drive a peer, within one arrangement of its clients."""

    setting: str
    spell: Callable[[int, Parameters], str] = _literal


Arrangements = Generator[tuple[crowd.Crowd, Mapping[str, Way]], None, None]
"""Yields each crowd with its ways, and stops it before the next starts."""


def _best_figures(options: Options, panels: Sequence[int], arrangements: Arrangements, report: Report) -> Figures:
    """Each arrangement is measured in whichever of its ways does best in a short trial."""

    def measure(clients: crowd.Crowd, way: Way, panels: Sequence[int], seconds: float) -> list[float]:
        generator = random.Random(1)
        scripts = [
            [way.spell(generator.choice(panels), _draw(generator)) for _ in range(SCRIPT_QUERIES)]
            for _ in range(options.clients)
        ]
        clients.tell(way.setting)
        return clients.repeat(scripts, seconds)

    trials: dict[str, int] = {}
    measured = []
    for clients, ways in arrangements:
        trials |= {name: len(measure(clients, way, panels, TRIAL_SECONDS)) for name, way in ways.items()}
        best = max(ways, key=trials.__getitem__)
        measured.append(_figures(options, panels, best, partial(measure, clients, ways[best])))
    rows = [[name, f"{count / TRIAL_SECONDS:,.0f}"] for name, count in trials.items()]
    report.table("Trials of the ways to drive a peer", ["way", "queries a second"], rows)
    return max(measured, key=lambda figures: figures.rate)


def _crowds(clients: int, connects: Sequence[crowd.Connect]) -> Iterator[tuple[str, crowd.Crowd]]:
    """`connects` has one for each client."""
    for name, own, threads in (("threads", connects[:1], clients), ("processes", connects, 1)):
        with crowd.start(own, threads) as started:
            started.tell(WARM_UP)
            yield name, started


def _thread_counts() -> dict[str, int]:
    return {"one core a query": 1, "all cores": len(os.sched_getaffinity(0))}


def _duckdb_ways(web: Web) -> Arrangements:
    count = web.options.clients
    for name, clients in _crowds(count, [partial(embedded.duckdb_session, embedded.duckdb_file(web))] * count):
        clients.tell(*(f"PREPARE panel{panel} AS {_with_placeholders(panel)}" for panel in PANELS))
        ways = {
            f"duckdb: {name}, {cores}, {form}": Way(f"SET threads = {threads}", spell)
            for cores, threads in _thread_counts().items()
            for form, spell in (("prepared", _execute), ("literal text", _literal))
        }
        yield clients, ways


def _chdb_ways(web: Web) -> Arrangements:
    count = web.options.clients
    with _linked_copies(embedded.chdb_folder(web), count) as folders:
        for name, clients in _crowds(count, [partial(embedded.chdb_session, folder, web.name) for folder in folders]):
            counts = _thread_counts().items()
            yield clients, {f"chdb: {name}, {cores}": Way(f"SET max_threads = {threads}") for cores, threads in counts}


@contextmanager
def _linked_copies(folder: Path, count: int) -> Iterator[list[Path]]:
    """chDB locks its folder's `status` file, so each process needs a folder. Hard links share the page cache."""
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix="links-") as root:
        copy = partial(shutil.copytree, symlinks=True, ignore=shutil.ignore_patterns("status"), copy_function=os.link)
        yield [copy(folder, Path(root) / str(number)) for number in range(count)]


PEERS = {"duckdb": (embedded.open_duckdb, _duckdb_ways), "chdb": (embedded.open_chdb, _chdb_ways)}
