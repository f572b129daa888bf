"""A worker's share of an ingest: some raw files to one signal part and its features."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from pdm_core.features import extract
from pdm_core.features.history import identity
from pdm_core.lake.tables import FileRecord
from pdm_core.machine import Machine
from pdm_core.readers import RawFile, Signal, Source
from pdm_core.readers.checked import Unusable, read_each, warning_of
from pdm_core.storage import Location, replacing

_SAMPLES = pa.list_(pa.float32())
SIGNAL_SCHEMA = pa.schema(
    dict.fromkeys(["file", "bearing", "channel"], pa.string()) | {"samples": _SAMPLES}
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
    """Store and describe each file as it is read, so that memory holds few samples."""
    records: dict[str, FileRecord] = {}
    rows: list[dict[str, Any]] = []
    stored = 0
    with replacing(batch.part) as draft, open_part(draft) as writer:
        for file, signals in read_each(batch.source, list(batch.stamps)):
            stamp = batch.stamps[file]
            if isinstance(signals, Unusable):
                # Without a stamp, the next run tries again.
                stamp = "" if signals.may_mend else stamp
                records[file.name] = FileRecord(stamp=stamp, cause=signals.cause)
                continue
            writer.write_table(_signal_table(file, signals))
            rows += [_feature_row(batch.source.machine, file, signal) for signal in signals]
            warning = warning_of(file, signals)
            records[file.name] = FileRecord(
                stamp=stamp, part=batch.part.stem, row_group=stored, warning=warning
            )
            stored += 1
    pa.default_memory_pool().release_unused()  # or it would idle beside the commit's tables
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


def _signal_table(file: RawFile, signals: list[Signal]) -> pa.Table:
    """Built from buffers, since `pa.array` imports pandas, which takes a quarter of a second."""
    values = np.concatenate([signal.samples for signal in signals], dtype=np.float32)
    samples = pa.Array.from_buffers(pa.float32(), len(values), [None, pa.py_buffer(values)])
    starts = _starts(len(signal.samples) for signal in signals)
    columns = [
        _strings([file.name] * len(signals)),
        _strings([signal.bearing for signal in signals]),
        _strings([signal.channel for signal in signals]),
        pa.Array.from_buffers(_SAMPLES, len(signals), [None, starts], children=[samples]),
    ]
    return pa.Table.from_arrays(columns, schema=SIGNAL_SCHEMA)


def _strings(texts: list[str]) -> pa.Array:
    encoded = [text.encode() for text in texts]
    starts = _starts(map(len, encoded))
    return pa.StringArray.from_buffers(len(texts), starts, pa.py_buffer(b"".join(encoded)))


def _starts(lengths: Iterable[int]) -> pa.Buffer:
    return pa.py_buffer(np.array([0, *accumulate(lengths)], np.int32))


def _feature_row(machine: Machine, file: RawFile, signal: Signal) -> dict[str, Any]:
    bearing = machine.bearing(signal.bearing)
    rpm = None if signal.rpm is None else signal.rpm * bearing.speed_ratio
    samples = signal.samples.astype(np.float32, copy=False)
    shaft_hz = rpm / 60 if rpm else None
    return {
        **identity(machine, file, signal),
        "sample_rate_hz": float(signal.sample_rate_hz),
        "duration_s": len(samples) / signal.sample_rate_hz,
        "rpm": rpm,
        "label": signal.label,
        **signal.extra,
        **extract(samples, signal.sample_rate_hz, shaft_hz, bearing.fault_orders, machine.unit),
    }
