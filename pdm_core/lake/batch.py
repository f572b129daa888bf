"""A worker's share of an ingest: some raw files to one signal part and its features."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from pdm_core.errors import BadFile
from pdm_core.features import extract
from pdm_core.lake.tables import FileRecord
from pdm_core.machine import Machine
from pdm_core.readers import RawFile, Signal, Source
from pdm_core.readers.base import MIN_SAMPLES
from pdm_core.storage import Location, replacing

MAX_FILE_BYTES = 2**30
MAX_SAMPLES = 2**25
# Squares of larger values overflow float32 in a spectrum; no sensor's unit comes close.
MAX_MAGNITUDE = 1e12
SIGNAL_SCHEMA = pa.schema(
    dict.fromkeys(["file", "bearing", "channel"], pa.string()) | {"samples": pa.list_(pa.float32())}
)


@dataclass(frozen=True)
class Batch:
    source: Source
    stamps: dict[RawFile, str]
    part: Location
    witness: tuple[str, int, int]  # one of its files as the flow saw it: name, size and mtime_ns


def ingest_if_visible(batch: Batch) -> tuple[dict[str, FileRecord], pl.DataFrame] | None:
    """None on a worker that lacks the raw folder, or has other files under its path."""
    name, size, mtime_ns = batch.witness
    try:
        stat = (batch.source.folder / name).stat()
    except OSError:
        return None
    return ingest_batch(batch) if (stat.st_size, stat.st_mtime_ns) == (size, mtime_ns) else None


def ingest_batch(batch: Batch) -> tuple[dict[str, FileRecord], pl.DataFrame]:
    """Read, store and describe one file at a time, so that memory holds one file."""
    records: dict[str, FileRecord] = {}
    rows: list[dict[str, Any]] = []
    stored = 0
    with replacing(batch.part) as draft, open_part(draft) as writer:
        for file, stamp in batch.stamps.items():
            try:
                signals = read_checked(batch.source, file)
            except BadFile as error:
                records[file.name] = FileRecord(stamp=stamp, cause=str(error))
                continue
            except OSError as error:
                # No stamp: permissions and mounts get mended without the file changing.
                records[file.name] = FileRecord(stamp="", cause=error.strerror or str(error))
                continue
            writer.write_table(_signal_table(file, signals))
            rows += [_feature_row(batch.source.machine, file, signal) for signal in signals]
            warning = next((signal.warning for signal in signals if signal.warning), file.warning)
            records[file.name] = FileRecord(
                stamp=stamp, part=batch.part.stem, row_group=stored, warning=warning
            )
            stored += 1
    return records, pl.DataFrame(rows, infer_schema_length=None)


def open_part(path: Path) -> pq.ParquetWriter:
    # A converter gives few distinct values, which a dictionary stores in half the space. The
    # small limit abandons it early for samples that have been filtered or simulated.
    return pq.ParquetWriter(
        path,
        SIGNAL_SCHEMA,
        compression="zstd",
        use_dictionary=["samples.list.element"],
        dictionary_pagesize_limit=16_384,
        write_statistics=["file"],
    )


def read_checked(source: Source, file: RawFile) -> list[Signal]:
    """Read a file, with the checks that hold for every format."""
    size = (source.folder / file.name).stat().st_size
    if size == 0:
        raise BadFile("empty file")
    if size > MAX_FILE_BYTES:
        raise BadFile(f"{size / 2**30:.1f} GiB is over the limit of 1 GiB for one recording")
    signals = source.read(file)
    if not signals:
        raise BadFile("holds none of the machine's channels")
    signals = _without_dead_sensors(signals)
    for signal in signals:
        if len(signal.samples) > MAX_SAMPLES:
            raise BadFile(
                f"channel {signal.channel} has {len(signal.samples):,} samples, "
                f"over the limit of {MAX_SAMPLES:,} for one recording"
            )
        if len(signal.samples) < MIN_SAMPLES:
            raise BadFile(
                f"truncated: channel {signal.channel} has {len(signal.samples)} samples, "
                f"and at least {MIN_SAMPLES} are needed"
            )
        usable = np.abs(signal.samples) < MAX_MAGNITUDE
        if not usable.all():
            raise BadFile(
                f"sample {usable.argmin() + 1} of channel {signal.channel} is missing, "
                "not a number or out of range"
            )
    return signals


def _without_dead_sensors(signals: list[Signal]) -> list[Signal]:
    """A channel with no number at all costs only its own bearing, or it would blind the others."""
    dead = {
        s.bearing for s in signals if np.isnan(s.samples[:1]).any() and np.isnan(s.samples).all()
    }
    if not dead:
        return signals
    warning = f"left out for bearing {', '.join(sorted(dead))}: a channel holds no numbers"
    return [replace(s, warning=warning) for s in signals if s.bearing not in dead] or signals


def _signal_table(file: RawFile, signals: list[Signal]) -> pa.Table:
    offsets = np.cumsum([0, *(len(signal.samples) for signal in signals)], dtype=np.int32)
    values = np.concatenate([signal.samples for signal in signals], dtype=np.float32)
    columns = [
        [file.name] * len(signals),
        [signal.bearing for signal in signals],
        [signal.channel for signal in signals],
        pa.ListArray.from_arrays(offsets, values),
    ]
    return pa.table(columns, schema=SIGNAL_SCHEMA)


def _feature_row(machine: Machine, file: RawFile, signal: Signal) -> dict[str, Any]:
    bearing = machine.bearing(signal.bearing)
    rpm = None if signal.rpm is None else signal.rpm * bearing.speed_ratio
    samples = signal.samples.astype(np.float32, copy=False)
    shaft_hz = rpm / 60 if rpm else None
    return {
        "machine": machine.name,
        "bearing": signal.bearing,
        "channel": signal.channel,
        "time": signal.time,
        "file": file.name,
        "sample_rate_hz": float(signal.sample_rate_hz),
        "duration_s": len(samples) / signal.sample_rate_hz,
        "rpm": rpm,
        "label": signal.label,
        **signal.extra,
        **extract(samples, signal.sample_rate_hz, shaft_hz, bearing.fault_orders, machine.unit),
    }
