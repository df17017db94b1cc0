"""Folders that are costly to fill, kept between runs."""

import shutil
from collections.abc import Callable
from pathlib import Path

from .report import progress

_filled: set[Path] = set()


def cached(folder: Path, fill: Callable[[Path], object], *, reuse: bool = True) -> Path:
    """Fills `folder` unless this run has, or an earlier run has and `reuse` is set. A half-filled one never counts."""
    if folder not in _filled and not (reuse and folder.exists()):
        progress(f"making {folder}")
        partial = folder.with_name(f"{folder.name}.partial")
        for stale in (folder, partial):
            shutil.rmtree(stale, ignore_errors=True)
        partial.mkdir(parents=True)
        fill(partial)
        partial.rename(folder)
        _filled.add(folder)
    return folder


def folder_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
