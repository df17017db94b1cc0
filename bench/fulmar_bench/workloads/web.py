"""Queries of a wide table of page views, one at a time, on warm caches."""

from ..comparison import Comparison
from ..options import Options
from ..report import Report
from ..web_data import Web
from ..web_queries import QUERIES, SPELLINGS

PEERS = ("duckdb", "chdb")


def run(options: Options, report: Report) -> None:
    comparison = Comparison(Web(options, options.web_rows), options.chosen(QUERIES), PEERS, SPELLINGS)
    times = comparison.measure(report)
    if set(PEERS) <= set(times):
        first, second = (times[peer] for peer in PEERS)
        times["faster of the two"] = {
            number: min(first[number], second[number]) for number in first if number in second
        }
    comparison.print(f"Web analytics on {options.web_rows:,} rows", times, report)
    if {"fulmar", *PEERS} <= set(means := comparison.summary(times, "geometric mean")):
        faster = min(means[peer] for peer in PEERS)
        report.at_most("web time / the faster peer's, geometric mean", means["fulmar"] / faster, 0.9)
