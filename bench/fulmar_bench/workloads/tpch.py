"""TPC-H's 22 queries, one at a time, on warm caches."""

import math
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version

from ..options import Options
from ..peers import embedded, fulmar, wire
from ..report import Report, megabytes, progress
from ..tpch_data import Rows, Tpch

PEERS = {"duckdb": embedded.open_duckdb, "datafusion": embedded.open_datafusion, "chdb": embedded.open_chdb}


@dataclass(frozen=True)
class Result:
    seconds: float
    rows: Rows


def run(options: Options, report: Report) -> None:
    tpch = Tpch(options, options.scale)
    results: dict[str, dict[int, Result]] = {}
    for engine in (engine for engine in ("fulmar", *PEERS) if engine in options.engines):
        with _open_fulmar(tpch, report) if engine == "fulmar" else PEERS[engine](tpch) as ask:
            progress(f"tpch: {engine}")
            results[engine] = {}
            for number in options.queries:
                try:
                    results[engine][number] = _measure(ask, tpch.queries[number], options.runs)
                except Exception as error:  # noqa: BLE001 - each engine has its own, and other queries still count
                    report.fail(f"{engine} Q{number}: {error}")
    if results:
        _drop_wrong_answers(tpch, results, report)
        _print(options, results, report)


@contextmanager
def _open_fulmar(tpch: Tpch, report: Report) -> Iterator[embedded.Ask]:
    with fulmar.serve(tpch.options, fulmar.load_tpch(tpch)) as server, wire.connect(server) as connection:
        yield lambda sql: connection.execute(sql).fetchall()
        report.note(f"Fulmar's peak memory over the TPC-H queries: {megabytes(server.peak_memory_bytes())} MB.")


def _measure(ask: embedded.Ask, sql: str, runs: int) -> Result:
    rows = [["" if cell is None else str(cell).strip() for cell in row] for row in ask(sql)]
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        ask(sql)
        seconds.append(time.perf_counter() - start)
    return Result(statistics.median(seconds), rows)


def _drop_wrong_answers(tpch: Tpch, results: dict[str, dict[int, Result]], report: Report) -> None:
    """Holds each answer against the reference, if there is one, and against the first peer's."""
    for number in tpch.options.queries:
        arbiter: tuple[str, Rows] | None = None
        for engine in (engine for engine in (*PEERS, "fulmar") if number in results.get(engine, {})):
            rows = results[engine][number].rows
            if tpch.scale == 1 and (difference := tpch.difference_from_reference(number, rows)):
                report.fail(f"{engine} Q{number} differs from the reference: {difference}")
            elif arbiter and (difference := _difference(rows, arbiter[1])):
                report.fail(f"{engine} Q{number} differs from {arbiter[0]}: {difference}")
            else:
                arbiter = arbiter or (engine, rows)
                continue
            del results[engine][number]


def _difference(rows: Rows, expected: Rows) -> str | None:
    if len(rows) != len(expected):
        return f"{len(rows)} rows, not {len(expected)}"
    for index, (row, other) in enumerate(zip(rows, expected, strict=True), start=1):
        if len(row) != len(other) or not all(map(_cells_agree, row, other)):
            return f"row {index} is {row}, not {other}"
    return None


def _cells_agree(cell: str, other: str) -> bool:
    try:
        # Engines keep different numbers of digits in a quotient, and some use floats.
        return math.isclose(float(cell), float(other), rel_tol=1e-12, abs_tol=1e-4)
    except ValueError:
        return cell == other


def _print(options: Options, results: dict[str, dict[int, Result]], report: Report) -> None:
    rivals = [engine for engine in results if engine != "fulmar"] if "fulmar" in results else []

    def line(label: str, seconds: dict[str, float]) -> list[str]:
        times = [f"{seconds[engine] * 1000:,.1f}" if engine in seconds else "failed" for engine in results]
        ratios = [
            f"{seconds['fulmar'] / seconds[peer]:.2f}" if {"fulmar", peer} <= set(seconds) else "" for peer in rivals
        ]
        return [label, *times, *ratios]

    def summary(combine: Callable[[Iterable[float]], float]) -> dict[str, float]:
        complete = {engine: own for engine, own in results.items() if set(own) == set(options.queries)}
        return {engine: combine(result.seconds for result in own.values()) for engine, own in complete.items()}

    rows = [
        line(f"Q{number}", {engine: own[number].seconds for engine, own in results.items() if number in own})
        for number in options.queries
    ]
    summaries = {"sum": summary(math.fsum), "geometric mean": summary(statistics.geometric_mean)}
    for label, seconds in summaries.items():
        rows.append(line(label, seconds))
        if {"fulmar", "datafusion"} <= set(seconds):
            report.at_most(f"TPC-H time / DataFusion's, {label}", seconds["fulmar"] / seconds["datafusion"], 0.5)
    names = [engine if engine == "fulmar" else f"{engine} {version(engine)}" for engine in results]
    header = ["query", *names, *(f"fulmar / {peer}" for peer in rivals)]
    report.table(f"TPC-H at scale factor {options.scale:g}: milliseconds, median of {options.runs}", header, rows)
