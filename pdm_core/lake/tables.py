"""The lake's layout, and reading it.

    lake/MACHINE/features.parquet      a row per channel and snapshot; the manifest is in its footer
    lake/MACHINE/signals/PART.parquet  the samples, a row group per raw file

Parts never change, so replacing features.parquet is the one step that commits an ingest,
on a disk and on S3 alike.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

import numpy as np
import polars as pl
import pyarrow.parquet as pq
from pydantic import BaseModel

from pdm_core.errors import InputError
from pdm_core.machine import Machine
from pdm_core.storage import Location, fetched, readable, replacing

MANIFEST_KEY = "pdm.manifest"


@dataclass(frozen=True, slots=True)  # a fifth of a model's memory, and there is one for each file
class FileRecord:
    """What became of one raw file: it is in a part, or was kept out for a cause."""

    stamp: str
    part: str | None = None
    row_group: int = 0
    cause: str | None = None
    warning: str | None = None


class Manifest(BaseModel):
    machine: Machine
    folder: Path
    files: dict[str, FileRecord]


@dataclass(frozen=True)
class MachineTables:
    """One machine's tables, as they were when first read."""

    path: Location

    @property
    def features_path(self) -> Location:
        return self.path / "features.parquet"

    def part_path(self, part: str) -> Location:
        return self.path / "signals" / f"{part}.parquet"

    def exists(self) -> bool:
        return self.features_path.exists()

    @cached_property
    def manifest(self) -> Manifest:
        footer = pq.read_metadata(readable(self.features_path)).metadata
        return Manifest.model_validate_json(footer[MANIFEST_KEY.encode()])

    @property
    def machine(self) -> Machine:
        return self.manifest.machine

    @cached_property
    def features(self) -> pl.DataFrame:
        """Sorted by bearing, snapshot and channel."""
        return self.read_features()

    def read_features(self) -> pl.DataFrame:
        """As `features`, without keeping them in memory."""
        return pl.read_parquet(fetched(self.features_path), glob=False)

    def signals(self, file: str) -> dict[tuple[str, str], np.ndarray]:
        """The float32 samples of one raw file, by bearing and channel."""
        record = self.manifest.files[file]
        if record.part is None:
            raise InputError(f"{file}: kept out of the lake: {record.cause}")
        with pq.ParquetFile(readable(self.part_path(record.part))) as part:
            rows = part.read_row_group(record.row_group)
        keys = zip(rows["bearing"].to_pylist(), rows["channel"].to_pylist(), strict=True)
        # Arrow's own to_numpy imports pandas.
        arrays = (np.from_dlpack(cell.values) for cell in rows["samples"])
        return dict(zip(keys, arrays, strict=True))

    def commit(self, features: pl.DataFrame, manifest: Manifest) -> "MachineTables":
        """Replace the tables in one step, and return the new ones."""
        with replacing(self.features_path) as draft:
            footer = {MANIFEST_KEY: manifest.model_dump_json(exclude_none=True)}
            features.write_parquet(draft, metadata=footer)
        new = MachineTables(self.path)
        vars(new)["manifest"] = manifest  # as if read, which takes long for a long history
        new.sweep()
        return new

    def sweep(self) -> None:
        """Drop the drafts, and the parts that the manifest does not name."""
        parts = {record.part for record in self.manifest.files.values()} if self.exists() else ()
        for pattern in ("signals/*", ".*.tmp"):
            for path in self.path.glob(pattern):
                if path.stem not in parts:
                    path.unlink()


@dataclass(frozen=True)
class Lake:
    path: Location

    def __getitem__(self, machine: str) -> MachineTables:
        # Quoted, so that no name can point outside the lake.
        return MachineTables(self.path / quote(machine, safe=" ").replace(".", "%2E"))

    def __iter__(self) -> Iterator[MachineTables]:
        folders = [path.parent for path in self.path.glob("*/features.parquet")]
        return map(MachineTables, sorted(folders, key=lambda folder: folder.name))

    def features(self) -> pl.DataFrame:
        frames = [tables.features for tables in self]
        if not frames:
            raise InputError(f"{self.path.parent}: nothing has been ingested into this workspace")
        return pl.concat(frames, how="diagonal_relaxed")
