"""Bring the lake up to date with folders of raw files, reading only what is new or changed."""

import os
import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from pdm_core import features
from pdm_core.errors import InputError
from pdm_core.features.history import DERIVED, with_history
from pdm_core.lake.batch import Batch, ingest_batch, ingest_if_visible, open_part
from pdm_core.lake.tables import FileRecord, Lake, MachineTables, Manifest
from pdm_core.parallel import InProcess, Workers
from pdm_core.readers import RawFile, Source, discover
from pdm_core.readers.checked import listed, read_checked
from pdm_core.storage import digest, readable, replacing

BATCH_BYTES = 64 * 2**20
BATCH_FILES = 500
UNSETTLED = "it may still be being copied, and is left for the next run"


@dataclass
class Ingested:
    """The outcome of one ingest. `broken` holds the cause for each machine that is left out."""

    machines: list[MachineTables] = field(default_factory=list)
    broken: dict[str, str] = field(default_factory=dict)
    read: int = 0
    dropped: int = 0  # files that were in the lake, and are gone from their folder

    def summary(self) -> list[str]:
        """Lines for the user: the counts, then every file and machine with a problem."""
        records = [
            (tables.manifest.folder, name, record)
            for tables in self.machines
            for name, record in tables.manifest.files.items()
        ]
        kept_out = [
            (folder / name, record.cause) for folder, name, record in records if record.cause
        ]
        warned = [
            (folder / name, record.warning) for folder, name, record in records if record.warning
        ]
        return [
            f"{len(records) - len(kept_out)} files in the lake, {len(kept_out)} kept out, "
            f"{self.read} read in this run; machines: {len(self.machines)}",
            *(
                [f"dropped from the lake, as gone from the folder: {self.dropped}"]
                if self.dropped
                else []
            ),
            *listed("kept out", kept_out),
            *listed("check", warned),
            *(f"machine left out: {cause}" for cause in self.broken.values()),
        ]


def ingest(
    lake: Lake,
    root: Path,
    workers: Workers | None = None,
    settle_seconds: float = 0,
    alone: Workers | None = None,
    alone_bytes: int | None = None,
) -> Ingested:
    """Ingest every machine in or below `root`. It is an error if none has a usable file.

    A file written in the last `settle_seconds` may be half copied, and is left for the next run.
    Up to `alone_bytes` of new files, by default one batch, are read by `alone`, in this process.
    """
    found = discover(root)
    outcome = Ingested(broken=dict(found.broken))
    updates: dict[str, _Update] = {}
    uses = Counter(source.machine.name for source in found.sources)
    for source in found.sources:
        name = source.machine.name
        try:
            if name in updates:
                raise _name_in_use(source, updates[name].source.folder)
            updates[name] = _Update(lake[name], source, settle_seconds)
        except InputError as error:
            outcome.broken[str(source.folder) if uses[name] > 1 else name] = str(error)

    batches = [batch for update in updates.values() for batch in update.batches()]
    outcome.read = sum(len(batch.stamps) for batch in batches)
    fresh_bytes = sum(update.fresh_bytes for update in updates.values())
    is_small = fresh_bytes <= (alone_bytes or BATCH_BYTES)
    chosen = (alone or InProcess()) if workers is None or is_small else workers
    try:
        for update in updates.values():
            update.make_room()
        for batch, result in chosen.map(ingest_if_visible, batches, "Reading files"):
            if isinstance(result, Exception):
                raise result
            # What a worker cannot see is read here.
            updates[batch.source.machine.name].add(*(result or ingest_batch(batch)))
        for name, update in updates.items():
            try:
                outcome.machines.append(update.commit())
                outcome.dropped += update.dropped
            except InputError as error:
                outcome.broken[name] = str(error)
    except ConnectionError:
        raise  # a commit that got no answer may yet arrive, and would then need its parts
    except BaseException:
        for name in {batch.source.machine.name for batch in batches}:
            with suppress(OSError):
                lake[name].sweep()  # on a full disk, the stores need that room too
        raise
    if not outcome.machines:
        raise InputError("\n".join(outcome.broken.values()))
    return outcome


class _Update:
    """The difference between one machine's folder and its tables."""

    def __init__(self, tables: MachineTables, source: Source, settle_seconds: float) -> None:
        self.tables, self.source = tables, source
        files = source.files()
        self.old = tables.manifest if tables.exists() else None
        if self.old and self.old.folder != source.folder and not self._is_a_copy(files):
            raise _name_in_use(source, self.old.folder)

        # Events only regroup snapshots, so editing them re-reads nothing.
        described = source.machine.model_dump(exclude={"bearings": {"__all__": {"events"}}})
        settings = digest(features.VERSION, described, source.settings())
        known = self.old.files if self.old else {}
        self.records: dict[str, FileRecord] = {}
        self.fresh: list[tuple[RawFile, str, int, int]] = []  # with stamp, size and mtime_ns
        for file in files:
            if file.storable_name != file.name:
                self.records[file.storable_name] = FileRecord(stamp="", cause=file.refusal)
                continue
            path = f"{source.folder}/{file.name}"  # joining Paths would cost more than the stat
            if settle_seconds and _is_recent(path, settle_seconds):
                if file.name not in known or not known[file.name].part:
                    self.records[file.name] = FileRecord(stamp="", cause=UNSETTLED)
                    continue
                # What the lake has of it stands, unless that describes another machine.
                if self.old and self.old.machine == source.machine:
                    self.records[file.name] = known[file.name]
                    continue
            if file.problem:
                self.records[file.name] = FileRecord(stamp="", cause=file.problem)
                continue
            try:
                stat = os.stat(path)  # noqa: PTH116
            except OSError as error:
                self.records[file.name] = FileRecord(stamp="", cause=error.strerror)
                continue
            stamp = digest(f"{settings} {file} {stat.st_size} {stat.st_mtime_ns}".encode())
            if file.name in known and known[file.name].stamp == stamp:
                self.records[file.name] = known[file.name]
            else:
                self.fresh.append((file, stamp, stat.st_size, stat.st_mtime_ns))
        self.fresh_bytes = sum(size for _, _, size, _ in self.fresh)
        self.rows: list[pl.DataFrame] = []

    def batches(self) -> Iterator[Batch]:
        stamps: dict[RawFile, str] = {}
        total = 0
        for position, (file, stamp, size, mtime_ns) in enumerate(self.fresh, start=1):
            stamps[file] = stamp
            total += size
            if total >= BATCH_BYTES or len(stamps) == BATCH_FILES or position == len(self.fresh):
                part = self.tables.part_path(uuid.uuid4().hex)
                yield Batch(self.source, stamps, part, (file.name, size, mtime_ns))
                stamps, total = {}, 0

    def add(self, records: dict[str, FileRecord], rows: pl.DataFrame) -> None:
        self.records |= records
        self.rows.append(rows)

    def make_room(self) -> None:
        """Drop what a killed run has left, before writing as much again."""
        if self.fresh:
            self.tables.sweep()

    @property
    def dropped(self) -> int:
        """How many files of the lake are no longer in the folder."""
        known = self.old.files if self.old else {}
        return sum(bool(known[name].part) for name in known.keys() - self.records.keys())

    def commit(self) -> MachineTables:
        if not any(record.part for record in self.records.values()):
            causes = [f"{name}: {record.cause}" for name, record in sorted(self.records.items())]
            shown = "; ".join(causes[:3]) or "no files"
            raise InputError(f"{self.source.folder}: no usable recording ({shown})")
        if self._manifest() == self.old:
            return self.tables
        rows = with_history(self._take_rows(), self.source.machine)
        return self.tables.commit(rows, self._manifest())

    def _take_rows(self) -> pl.DataFrame:
        """The new rows, and the old ones that still hold."""
        frames, self.rows = self.rows, []
        if self.old:
            kept = self.tables.read_features().drop(DERIVED)
            stale = {
                name: record.part
                for name, record in self.old.files.items()
                if record.part and self.records.get(name) is not record
            }
            frames.append(kept.filter(~pl.col("file").is_in(list(stale))) if stale else kept)
            self._drop_stale_signals(set(stale.values()))
        return pl.concat([rows for rows in frames if rows.height], how="diagonal_relaxed")

    def _manifest(self) -> Manifest:
        files = {name: self.records[name] for name in sorted(self.records)}
        return Manifest(machine=self.source.machine, folder=self.source.folder, files=files)

    def _drop_stale_signals(self, stale: set[str]) -> None:
        """Copy what still holds out of each part that has a changed or removed file."""
        survivors = defaultdict(list)
        for name, record in self.records.items():
            if record.part and record.part in stale:
                survivors[record.part].append(name)
        for part, names in survivors.items():
            copy = self.tables.part_path(uuid.uuid4().hex)
            with (
                pq.ParquetFile(readable(self.tables.part_path(part))) as reader,
                replacing(copy) as draft,
                open_part(draft) as writer,
            ):
                for row_group, name in enumerate(names):
                    writer.write_table(reader.read_row_group(self.records[name].row_group))
                    moved = replace(self.records[name], part=copy.stem, row_group=row_group)
                    self.records[name] = moved

    def _is_a_copy(self, files: list[RawFile]) -> bool:
        """Whether the folder holds every ingested file, judged by names and a sample's content."""
        offered = {file.name: file for file in files}
        stored = [name for name, record in self.tables.manifest.files.items() if record.part]
        if not offered.keys() >= set(stored):
            return False
        for name in stored[:: max(1, len(stored) // 16)] + stored[-1:]:
            before = self.tables.signals(name)
            try:
                signals = read_checked(self.source, offered[name])
            except InputError:
                return False
            for signal in signals:
                samples = signal.samples.astype(np.float32)
                if not np.array_equal(before.get((signal.bearing, signal.channel), ()), samples):
                    return False
        return True


def _is_recent(path: str, seconds: float) -> bool:
    try:
        # A file dated far ahead by a wrong clock must not wait until then.
        return abs(time.time() - os.stat(path).st_mtime) < seconds  # noqa: PTH116
    except OSError:
        return False


def _name_in_use(source: Source, holder: Path) -> InputError:
    return InputError(
        f"{source.folder}: the name {source.machine.name!r} is in use for the recordings of "
        f"{holder}; give this machine another name in its machine.toml, or use another workspace"
    )
