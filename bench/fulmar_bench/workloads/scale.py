"""The catalog, pruning and placement with 1,000 data servers and up to a million tablets, with no server."""

import subprocess
from collections.abc import Sequence

from ..options import Options
from ..report import Report, progress

MILLION = 1_000_000
# A heading, a shape of table and its number of tablets.
RUNS = (
    ("1,000", "both", 1_000),
    ("30,000", "both", 30_000),
    ("1,000,000", "both", MILLION),
    ("1,000,000 keyed", "keyed", MILLION),
    ("1,000,000 appended", "appended", MILLION),
)
QUERIES = (("key", "a key"), ("day", "a day"), ("key_and_day", "a key and a day"))
ENTRIES = (
    ("insert", "a commit of a row"),
    ("load", "a commit of a file"),
    ("delete", "a delete of a row"),
    ("flush", "a flush"),
    ("merge", "a merge of four files"),
)
MEMORY = (
    ("catalog_bytes", "the catalog"),
    ("layout_bytes", "the layout"),
    ("opened_bytes", "more once a query has opened it"),
    ("snapshot_bytes", "in a snapshot"),
)
PLACEMENT = (
    ("fullest_server", "the fullest server's files / an equal share"),
    ("moved_by_join_percent", "% of files that move when a server joins"),
    ("moved_by_leave_percent", "% that move when one leaves"),
    ("join_us", "µs to apply a join"),
    ("placement_us", "µs to work the placement out anew"),
)
WALKS = (
    ("walk_ms", "testing every tablet"),
    ("policy_ms", "a pass of the merge policy"),
    ("snapshot_ms", "encoding a snapshot"),
    ("restore_ms", "decoding it"),
    ("first_view_ms", "the first view after that"),
    ("old_version_ms", "the catalog of an old version"),
    ("alter_ms", "ADD COLUMN and the next view"),
    ("expire_ms", "expiring the version before it"),
)

Figures = dict[str, float]


def simulate(options: Options, shape: str, tablets: int) -> Figures:
    progress(f"simulating {tablets:,} tablets ({shape})")
    output = subprocess.check_output([options.generator_binary, "scale", shape, str(tablets)], text=True)
    return {name: float(figure) for name, figure in (line.split("\t") for line in output.splitlines())}


def shown(figure: float | None) -> str:
    if figure is None:
        return ""
    return f"{figure:,.0f}" if figure >= 10 else f"{figure:.2g}" if figure < 1 else f"{figure:.3g}"


def run(options: Options, report: Report) -> None:
    runs = [simulate(options, shape, tablets) for _, shape, tablets in RUNS]

    def table(title: str, lines: Sequence[tuple[str, str]]) -> None:
        rows = [[label, *(shown(figures.get(name)) for figures in runs)] for name, label in lines]
        report.table(title, ["tablets", *(heading for heading, _, _ in RUNS)], rows)

    steps = (
        ("tablets", "tablets found"),
        ("place_us", "prune and place"),
        ("place_p99_us", "the same, p99"),
        ("open_us", "prune and open"),
    )
    pruning = [(f"{kind}_{step}", f"{query}: {label}") for kind, query in QUERIES for step, label in steps]
    table("Pruning with 1,000 data servers, in µs", [*pruning, ("seek_us", "a seek finds its tablets")])
    halves = (("apply_us", "apply"), ("view_us", "the next view and its statistics"))
    table(
        "Entries, in µs",
        [(f"{kind}_{half}", f"{entry}: {label}") for kind, entry in ENTRIES for half, label in halves],
    )
    table("Bytes a tablet", MEMORY)
    table("Placement", PLACEMENT)
    table("What walks every tablet, in ms", WALKS)

    largest = [figures for figures, (_, _, tablets) in zip(runs, RUNS, strict=True) if tablets == MILLION]
    for kind, query in QUERIES[:2]:
        slowest = max(figures.get(f"{kind}_place_p99_us", 0) for figures in largest)
        report.at_most(f"ms to prune and place for {query} among a million tablets, p99", slowest / 1000, 5)

    def commit_time(figures: Figures) -> float:
        return sum(figures[f"{kind}_{half}"] for kind, _ in ENTRIES for half, _ in halves)

    report.at_most(
        "an entry and its view at 1,000,000 tablets / at 30,000", commit_time(runs[2]) / commit_time(runs[1]), 2
    )
