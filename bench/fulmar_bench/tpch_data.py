"""TPC-H's tables, rows, queries and answers, from the `fulmar-bench` program."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .answers import Rows
from .cache import cached
from .dataset import Dataset, Table
from .errors import BenchError
from .options import Options

LARGEST_KEPT_SCALE = 2
"""Above it each engine loads from a pipe, since the files would take 1.1 GB for each unit of scale."""


@dataclass(frozen=True)
class Tpch(Dataset):
    options: Options
    scale: float

    @property
    def name(self) -> str:
        return "tpch"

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
        folder = cached(self.folder / "csv", lambda folder: self._generate("csv", str(self.scale), str(folder)))
        return folder / f"{table.name}.csv"

    @contextmanager
    def stream(self, table: Table) -> Iterator[Path]:
        if self.scale <= LARGEST_KEPT_SCALE:
            yield self.csv(table)
            return
        with tempfile.TemporaryDirectory() as folder:
            os.mkfifo(pipe := Path(folder) / f"{table.name}.csv")
            with subprocess.Popen(
                [self.options.generator_binary, "csv", str(self.scale), folder, table.name]
            ) as writer:
                try:
                    yield pipe
                    if writer.wait(timeout=60):
                        raise BenchError(f"the generator of {table.name} ended with status {writer.returncode}")
                finally:
                    writer.kill()

    def difference_from_reference(self, number: int, rows: Rows) -> str | None:
        """Only scale factor 1 has reference answers."""
        if self.scale != 1:
            return None
        text = "".join("\t".join(row) + "\n" for row in rows)
        command = [str(self.options.generator_binary), "check", str(number)]
        result = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
        return result.stderr.strip() if result.returncode else None

    def _generate(self, *arguments: str) -> str:
        return subprocess.check_output([self.options.generator_binary, *arguments], text=True)
