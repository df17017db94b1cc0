"""TPC-H's 22 queries, one at a time, on warm caches."""

from ..comparison import PEERS, SUMMARIES, Comparison
from ..options import Options
from ..report import Report
from ..tpch_data import Tpch

# Query 6 does arithmetic on its bounds, which loses rows where a literal is a float.
EXACT_BOUNDS = {"0.06 - 0.01": "0.05", "0.06 + 0.01": "0.07"}


def run(options: Options, report: Report) -> None:
    tpch = Tpch(options, options.scale)
    queries = options.chosen(tpch.queries)
    spellings = {"datafusion": EXACT_BOUNDS, "chdb": EXACT_BOUNDS}
    comparison = Comparison(tpch, queries, list(PEERS), spellings, tpch.difference_from_reference)
    times = comparison.measure(report)
    comparison.print(f"TPC-H at scale factor {options.scale:g}", times, report)
    for label in SUMMARIES:
        if {"fulmar", "datafusion"} <= set(seconds := comparison.summary(times, label)):
            report.at_most(f"TPC-H time / DataFusion's, {label}", seconds["fulmar"] / seconds["datafusion"], 0.5)
    if {"fulmar", "duckdb"} <= set(means := comparison.summary(times, "geometric mean")):
        report.at_most("TPC-H time / DuckDB's, geometric mean", means["fulmar"] / means["duckdb"], 0.9)
        worst = max(times["fulmar"][number] / times["duckdb"][number] for number in queries)
        report.at_most("TPC-H time / DuckDB's, worst query", worst, 2)
