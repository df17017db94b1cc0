"""Fulmar, with its default settings unless flags are given."""

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path

from ..cache import cached
from ..options import Options
from ..tpch_data import Tpch
from . import process, s3, wire


def serve(
    options: Options, data: Path, *flags: str, store: s3.Store | None = None, variables: Mapping[str, str] | None = None
) -> AbstractContextManager[process.Server]:
    port = process.free_port()
    arguments = ["serve", "--data", str(data), "--listen", f"{process.HOST}:{port}", "--http", "off", *flags]
    # The caller's own AWS_* and FULMAR_* variables would change what is measured, or where it is stored.
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "FULMAR_"))}
    environment |= variables or {}
    if store:
        arguments += ["--store", store.url]
        environment |= store.variables
    return process.serve([options.fulmar_binary, *arguments], port, wire.accepts_connections, environment)


def load(options: Options, folder: Path, tables: dict[str, tuple[str, Path]]) -> Path:
    """A data folder with each named table made by its DDL and filled from its file, after VACUUM and a clean stop."""

    def fill(data: Path) -> None:
        with serve(options, data) as server, wire.connect(server) as connection:
            for name, (ddl, csv) in tables.items():
                connection.execute(ddl)
                wire.copy_csv(connection, name, csv)
            connection.execute("VACUUM")

    return cached(folder / "fulmar", fill, reuse=options.reuse)


def load_tpch(tpch: Tpch) -> Path:
    tables = {name: (table.ddl(keyed=True), tpch.csv(table)) for name, table in tpch.tables.items()}
    return load(tpch.options, tpch.folder, tables)
