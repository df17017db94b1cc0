"""The bytes that TPC-H's tables take on disk."""

from ..cache import folder_bytes
from ..options import Options
from ..peers import embedded, fulmar
from ..report import Report, megabytes
from ..tpch_data import Tpch

FOLDERS = {"fulmar": fulmar.load_tpch, "duckdb": embedded.duckdb_folder, "datafusion": embedded.parquet_folder}


def run(options: Options, report: Report) -> None:
    tpch = Tpch(options, options.scale)
    sizes = {engine: folder_bytes(folder(tpch)) for engine, folder in FOLDERS.items() if engine in options.engines}
    if not sizes:
        return
    csv_bytes = sum(tpch.csv(table).stat().st_size for table in tpch.tables.values())
    labels = {"datafusion": "Parquet with Snappy"}
    rows = [[labels.get(engine, engine), megabytes(size), f"{csv_bytes / size:.2f}"] for engine, size in sizes.items()]
    report.table(f"Stored size of TPC-H at scale factor {options.scale:g}", ["store", "MB", "CSV / stored"], rows)
    if {"fulmar", "duckdb"} <= set(sizes):
        report.at_most("stored size / DuckDB's", sizes["fulmar"] / sizes["duckdb"], 1)
