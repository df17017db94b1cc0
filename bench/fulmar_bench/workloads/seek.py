"""A seek to one row and ten of its columns, in Artus and in the `parquet` crate, with no server."""

import subprocess

from ..options import Options
from ..report import Report, megabytes

ROWS = 1_000_000


def run(options: Options, report: Report) -> None:
    output = subprocess.check_output([options.generator_binary, "seek", str(ROWS)], text=True)
    files = [line.split("\t") for line in output.splitlines()]
    micros = {name: int(nanos) / 1000 for name, _, nanos in files}
    rows = [[name, megabytes(int(size)), f"{micros[name]:,.2f}"] for name, size, _ in files]
    report.table(f"A seek among {ROWS:,} rows, with 10 columns", ["format", "MB", "µs"], rows)
    artus = micros.pop("Artus")
    report.at_least("the faster Parquet's seek time / Artus's", min(micros.values()) / artus, 50)
