"""Fulmar, with its default settings unless flags are given."""

import os
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path

from ..cache import cached
from ..dataset import Dataset, Table
from ..options import Options
from . import process, s3, wire


def serve(
    options: Options,
    data: Path,
    *flags: str,
    store: s3.Store | None = None,
    variables: Mapping[str, str] | None = None,
    is_ready: Callable[[process.Server], bool] = wire.accepts_connections,
) -> AbstractContextManager[process.Server]:
    port = process.free_port()
    arguments = ["serve", "--data", str(data), "--listen", f"{process.HOST}:{port}", "--http", "off", *flags]
    # The caller's own AWS_* and FULMAR_* variables would change what is measured, or where it is stored.
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "FULMAR_"))}
    environment |= variables or {}
    if store:
        arguments += ["--store", store.url]
        environment |= store.variables
    return process.serve([options.fulmar_binary, *arguments], port, is_ready, environment)


def ddl(table: Table, **parameters: str) -> str:
    """With the table's primary key, or else with only its sort order."""
    if not table.unique:
        parameters["sort_by"] = table.key
    listed = ", ".join(f"{name} = '{value}'" for name, value in parameters.items())
    return table.ddl(keyed=table.unique) + (f" WITH ({listed})" if listed else "")


def fill(server: process.Server, data: Dataset, **parameters: str) -> None:
    """Makes the tables with these storage parameters, loads them and vacuums."""
    with wire.connect(server) as connection:
        for table in data.tables.values():
            connection.execute(ddl(table, **parameters))
            with data.stream(table) as csv:
                wire.copy_csv(connection, table.name, csv)
        connection.execute("VACUUM")


def load(options: Options, folder: Path, fill: Callable[[process.Server], None]) -> Path:
    """A data folder as `fill` and a clean stop leave it."""

    def fill_folder(data: Path) -> None:
        with serve(options, data) as server:
            fill(server)

    return cached(folder, fill_folder, reuse=options.reuse)


def load_dataset(data: Dataset, **parameters: str) -> Path:
    folder = data.folder / "-".join(["fulmar", *parameters.values()])
    return load(data.options, folder, lambda server: fill(server, data, **parameters))
