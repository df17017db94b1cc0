"""The bytes that TPC-H's tables and the web table take on disk."""

from collections.abc import Callable
from pathlib import Path

from ..cache import folder_bytes
from ..dataset import Dataset
from ..options import Options
from ..peers import embedded, fulmar
from ..report import Report, megabytes
from ..tpch_data import Tpch
from ..web_data import Web

SMALLEST = "fulmar, optimize_for = 'size'"
ZSTD = "Parquet with zstd"
STORES: dict[str, tuple[str, Callable[[Dataset], Path]]] = {
    "fulmar": ("fulmar", fulmar.load_dataset),
    SMALLEST: ("fulmar", lambda data: fulmar.load_dataset(data, optimize_for="size")),
    "duckdb": ("duckdb", lambda data: embedded.duckdb_file(data).parent),
    ZSTD: ("datafusion", lambda data: embedded.parquet_folder(data, "zstd")),
}
"""Each with the engine that `--engines` must name."""


def run(options: Options, report: Report) -> None:
    if "tpch" in options.parts:
        _measure(Tpch(options, options.scale), f"TPC-H at scale factor {options.scale:g}", report)
    if "web" in options.parts:
        _measure(Web(options, options.web_rows), f"the web table of {options.web_rows:,} rows", report)


def _measure(data: Dataset, title: str, report: Report) -> None:
    engines = data.options.engines
    sizes = {store: folder_bytes(folder(data)) for store, (engine, folder) in STORES.items() if engine in engines}
    if sizes:
        rows = [[store, megabytes(size)] for store, size in sizes.items()]
        report.table(f"Stored size of {title}", ["store", "MB"], rows)
    if {"fulmar", "duckdb"} <= set(sizes):
        report.at_most(f"stored size / DuckDB's, {data.name}", sizes["fulmar"] / sizes["duckdb"], 0.85)
    if {SMALLEST, ZSTD} <= set(sizes):
        report.at_most(f"smallest stored size / Parquet's with zstd, {data.name}", sizes[SMALLEST] / sizes[ZSTD], 1.1)
