"""TPC-H's tables, rows, queries and answers, from the `fulmar-bench` program."""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .cache import cached
from .options import Options

Rows = list[list[str]]


@dataclass(frozen=True)
class Table:
    name: str
    key: str
    columns: dict[str, str]

    def ddl(self, *, keyed: bool, spell_type: Callable[[str], str] = str) -> str:
        parts = [f"{name} {spell_type(sql_type)} NOT NULL" for name, sql_type in self.columns.items()]
        if keyed:
            parts.append(f"PRIMARY KEY ({self.key})")
        return f"CREATE TABLE {self.name} ({', '.join(parts)})"


@dataclass(frozen=True)
class Tpch:
    options: Options
    scale: float

    @property
    def folder(self) -> Path:
        return self.options.cache / f"tpch-{self.scale:g}"

    @cached_property
    def tables(self) -> dict[str, Table]:
        lines = (line.split("\t") for line in self._generate("schema").splitlines())
        return {name: Table(name, key, dict(column.split() for column in columns)) for name, key, *columns in lines}

    @cached_property
    def queries(self) -> dict[int, str]:
        return dict(enumerate(self._generate("queries", str(self.scale)).split(";\n")[:-1], start=1))

    def csv(self, table: Table) -> Path:
        """The table's rows in key order, with no header."""
        folder = cached(self.folder / "csv", lambda folder: self._generate("csv", str(self.scale), str(folder)))
        return folder / f"{table.name}.csv"

    def difference_from_reference(self, number: int, rows: Rows) -> str | None:
        """Only scale factor 1 has reference answers."""
        text = "".join("\t".join(row) + "\n" for row in rows)
        command = [str(self.options.generator_binary), "check", str(number)]
        result = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
        return result.stderr.strip() if result.returncode else None

    def _generate(self, *arguments: str) -> str:
        return subprocess.check_output([self.options.generator_binary, *arguments], text=True)
