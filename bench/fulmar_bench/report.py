"""Prints results as Markdown on standard output, and progress on standard error."""

import os
import platform
import re
import sys
import time
from collections.abc import Sequence
from pathlib import Path

_START = time.monotonic()


def progress(message: str) -> None:
    print(f"[{time.monotonic() - _START:4.0f} s] {message}", file=sys.stderr, flush=True)


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.1f}"


class Report:
    def __init__(self) -> None:
        self._marks: list[list[str]] = []
        self._failures: list[str] = []
        model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        cores = len(os.sched_getaffinity(0))
        self.note(f"{cores} cores of {model[1] if model else platform.machine()}, {memory / 2**30:.0f} GiB of memory.")

    def note(self, text: str) -> None:
        print(f"{text}\n", flush=True)

    def table(self, title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        """The first column is a label, and the others are aligned as numbers."""
        widths = [max(4, *map(len, column)) for column in zip(header, *rows, strict=True)]
        rule = ["-" * widths[0], *(":".rjust(width, "-") for width in widths[1:])]
        print(f"## {title}\n")
        for label, *cells in (header, rule, *rows):
            print(f"| {' | '.join([label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])} |")
        print(flush=True)

    def at_most(self, what: str, ratio: float, limit: float) -> None:
        self._marks.append([what, f"{ratio:.2f}", f"at most {limit:.3g}", "met" if ratio <= limit else "MISSED"])

    def at_least(self, what: str, ratio: float, limit: float) -> None:
        self._marks.append([what, f"{ratio:.2f}", f"at least {limit:.3g}", "met" if ratio >= limit else "MISSED"])

    def fail(self, what: str) -> None:
        progress(f"FAILED: {what}")
        self._failures.append(what)

    def finish(self) -> int:
        """Prints the summary and returns the exit status. A missed mark is a result, not a failure."""
        if self._marks:
            self.table("Marks", ["ratio", "measured", "mark", "verdict"], self._marks)
        for failure in self._failures:
            print(f"- FAILED: {failure}")
        return 1 if self._failures else 0
