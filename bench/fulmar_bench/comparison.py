"""Times numbered queries on Fulmar and its peers, one at a time and warm, and holds their answers against each other."""

import math
import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version

from . import answers
from .answers import Rows
from .dataset import Dataset
from .peers import embedded, fulmar, wire
from .report import Report, megabytes, progress

PEERS = {"duckdb": embedded.open_duckdb, "datafusion": embedded.open_datafusion, "chdb": embedded.open_chdb}
SUMMARIES: dict[str, Callable[[Iterable[float]], float]] = {
    "sum": math.fsum,
    "geometric mean": statistics.geometric_mean,
}

Times = dict[str, dict[int, float]]
"""Seconds by engine and query. A query that failed, or got a wrong answer, has none."""


@dataclass(frozen=True)
class Comparison:
    data: Dataset
    queries: Mapping[int, str]
    peers: Sequence[str]
    spellings: Mapping[str, Mapping[str, str]]
    """For each peer, the text that it needs replaced."""
    difference_from_reference: Callable[[int, Rows], str | None] = lambda _number, _rows: None

    def measure(self, report: Report) -> Times:
        """The first peer to give an answer is the arbiter of the others'."""
        times: Times = {engine: {} for engine in ("fulmar", *self.peers) if engine in self.data.options.engines}
        arbiters: dict[int, tuple[str, Rows]] = {}
        for engine in sorted(times, key=lambda engine: engine == "fulmar"):
            with _open_fulmar(self.data, report) if engine == "fulmar" else PEERS[engine](self.data) as ask:
                progress(f"{self.data.name}: {engine}")
                for number in self.queries:
                    try:
                        rows, seconds = self._run(ask, engine, number)
                    except Exception as error:  # noqa: BLE001 - each engine has its own, and other queries still count
                        report.fail(f"{engine} Q{number}: {error}")
                        continue
                    if difference := self.difference_from_reference(number, rows):
                        report.fail(f"{engine} Q{number} differs from the reference: {difference}")
                        continue
                    arbiter, expected = arbiters.setdefault(number, (engine, rows))
                    if difference := answers.difference(rows, expected):
                        report.fail(f"{engine} Q{number} differs from {arbiter}: {difference}")
                    else:
                        times[engine][number] = seconds
        return times

    def _run(self, ask: embedded.Ask, engine: str, number: int) -> tuple[Rows, float]:
        sql = self.queries[number]
        for ours, theirs in self.spellings.get(engine, {}).items():
            sql = sql.replace(ours, theirs)
        rows = answers.as_text(ask(sql))
        seconds = []
        for _ in range(self.data.options.runs):
            start = time.perf_counter()
            ask(sql)
            seconds.append(time.perf_counter() - start)
        return rows, statistics.median(seconds)

    def summary(self, times: Times, label: str) -> dict[str, float]:
        """For the engines that have a time for every query."""
        return {
            engine: SUMMARIES[label](own.values()) for engine, own in times.items() if len(own) == len(self.queries)
        }

    def print(self, title: str, times: Times, report: Report) -> None:
        rivals = [engine for engine in times if engine != "fulmar"] if "fulmar" in times else []

        def line(label: str, seconds: dict[str, float]) -> list[str]:
            cells = [f"{seconds[engine] * 1000:,.1f}" if engine in seconds else "failed" for engine in times]
            ratios = [
                f"{seconds['fulmar'] / seconds[peer]:.2f}" if {"fulmar", peer} <= set(seconds) else ""
                for peer in rivals
            ]
            return [label, *cells, *ratios]

        rows = [line(f"Q{n}", {engine: own[n] for engine, own in times.items() if n in own}) for n in self.queries]
        rows += [line(label, self.summary(times, label)) for label in SUMMARIES]
        names = [f"{engine} {version(engine)}" if engine in PEERS else engine for engine in times]
        header = ["query", *names, *(f"fulmar / {peer}" for peer in rivals)]
        if times:
            report.table(f"{title}: milliseconds, median of {self.data.options.runs}", header, rows)


@contextmanager
def _open_fulmar(data: Dataset, report: Report) -> Iterator[embedded.Ask]:
    with fulmar.serve(data.options, fulmar.load_dataset(data)) as server, wire.connect(server) as connection:
        yield lambda sql: connection.execute(sql).fetchall()
        report.note(f"Fulmar's peak memory over the {data.name} queries: {megabytes(server.peak_memory_bytes())} MB.")
