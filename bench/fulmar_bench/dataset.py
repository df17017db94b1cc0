"""Tables whose rows come as CSV, which every engine loads into its own storage."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa  # type: ignore[import-untyped]

from .options import Options


@dataclass(frozen=True)
class Table:
    name: str
    key: str
    """The columns that the rows are sorted by."""
    columns: dict[str, str]
    unique: bool = True
    """Whether `key` is a primary key."""
    few_values: frozenset[str] = frozenset()
    """The text columns that one would declare as such, to an engine that asks."""

    def ddl(self, *, keyed: bool, spell_type: Callable[[str], str] | None = None) -> str:
        """`spell_type` is given a column's name."""
        parts = [f"{name} {spell_type(name) if spell_type else sql} NOT NULL" for name, sql in self.columns.items()]
        if keyed:
            parts.append(f"PRIMARY KEY ({self.key})")
        return f"CREATE TABLE {self.name} ({', '.join(parts)})"

    def arrow_schema(self) -> Any:
        types = {
            "smallint": pa.int16(),
            "integer": pa.int32(),
            "bigint": pa.int64(),
            "date": pa.date32(),
            "timestamp": pa.timestamp("s"),
            "numeric(15,2)": pa.decimal128(15, 2),
        }
        return pa.schema((name, types.get(sql, pa.string()), False) for name, sql in self.columns.items())


class Dataset(ABC):
    options: Options

    @property
    @abstractmethod
    def name(self) -> str:
        """Fit to name a file or a database."""

    @property
    @abstractmethod
    def folder(self) -> Path:
        """Where the rows, and each engine's copy of them, are kept."""

    @property
    @abstractmethod
    def tables(self) -> Mapping[str, Table]: ...

    @abstractmethod
    def csv(self, table: Table) -> Path:
        """The table's rows in key order, with no header."""

    @abstractmethod
    def stream(self, table: Table) -> AbstractContextManager[Path]:
        """The same, to be read once from start to end. It may be a pipe."""
