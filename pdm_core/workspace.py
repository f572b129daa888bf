"""The one folder that holds the lake, the stores and the reports."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from pdm_core.errors import InputError
from pdm_core.storage import write_text

if TYPE_CHECKING:
    import polars as pl

    from pdm_core.lake import Lake

FORMAT = 1


class Workspace:
    """A workspace folder. Opening one changes nothing; `writing` creates and locks it."""

    def __init__(self, path: str | os.PathLike[str] = "workspace") -> None:
        self.path = Path(path).expanduser().resolve()
        self.reports = self.path / "reports" / "latest"
        self.trials = self.path / "trials"
        self.datasets = self.path / "datasets"
        self._stamp = self.path / "workspace.json"
        if self.path.is_file():
            raise InputError(f"{self.path}: a workspace is a folder, but this is a file")
        if self._stamp.exists():
            self._check_format()

    @property
    def lake(self) -> Lake:
        from pdm_core.lake import Lake  # Polars and SciPy would slow down --help

        return Lake(self.path / "lake")

    def features(self) -> pl.DataFrame:
        """A row per machine, bearing, channel and snapshot."""
        return self.lake.features()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the workspace for one writer. The lock ends with its process, however that ends."""
        from filelock import FileLock, Timeout

        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / "workspace.lock").acquire(timeout=0)
        except Timeout:
            raise InputError(
                f"{self.path}: another flow is using this workspace; try again when it has finished"
            ) from None
        with lock:
            if not self._stamp.exists():
                write_text(self._stamp, json.dumps({"format": FORMAT}))
            yield

    def _check_format(self) -> None:
        try:
            found = int(json.loads(self._stamp.read_bytes())["format"])
        except (ValueError, KeyError, TypeError):
            raise InputError(f'{self._stamp}: expected {{"format": {FORMAT}}}') from None
        if found > FORMAT:
            raise InputError(
                f"{self.path}: workspace format {found} is newer than this release reads "
                f"({FORMAT}); upgrade bearing-pdm"
            )
