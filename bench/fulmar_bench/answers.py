"""Answers as text, so that those of different engines compare."""

import math
from collections.abc import Iterable, Sequence

Rows = list[list[str]]


def as_text(rows: Iterable[Sequence[object]]) -> Rows:
    return [["" if cell is None else str(cell).strip() for cell in row] for row in rows]


def difference(rows: Rows, expected: Rows) -> str | None:
    if len(rows) != len(expected):
        return f"{len(rows)} rows, not {len(expected)}"
    for index, (row, other) in enumerate(zip(rows, expected, strict=True), start=1):
        if len(row) != len(other) or not all(map(_cells_agree, row, other)):
            return f"row {index} is {row}, not {other}"
    return None


def _cells_agree(cell: str, other: str) -> bool:
    try:
        # Engines keep different numbers of digits in a quotient, and some use floats.
        return math.isclose(float(cell), float(other), rel_tol=1e-12, abs_tol=1e-4)
    except ValueError:
        return cell == other
