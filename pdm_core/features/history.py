"""The columns that place a signal among its bearing's other snapshots, or depend on those."""

from typing import Any

import polars as pl

from pdm_core.features.time_domain import PAPER_FEATURES, waveform_entropy
from pdm_core.machine import Bearing, Machine
from pdm_core.readers import RawFile, Signal

DERIVED = ("snapshot", "life", "waveform_entropy")
LEADING = ("machine", "bearing", "channel", "snapshot", "time", *PAPER_FEATURES, "life")


def identity(machine: Machine, file: RawFile, signal: Signal) -> dict[str, Any]:
    return {
        "machine": machine.name,
        "bearing": signal.bearing,
        "channel": signal.channel,
        "time": signal.time,
        "file": file.name,
    }


def with_history(rows: pl.DataFrame, machine: Machine) -> pl.DataFrame:
    """Number each bearing's snapshots and lives from 0, and add the waveform entropy."""
    # A column that is empty throughout has no type of its own.
    rows = rows.cast({"time": pl.Datetime("us"), "label": pl.String}).cast({pl.Null: pl.Float64})
    # The work is done on a few columns, and the others follow one by one, to spare memory.
    narrow = rows.select("bearing", "channel", "time", "file", "waveform_factor").with_row_index()
    parts = narrow.partition_by("bearing", as_dict=True)
    order = pl.concat(_numbered(parts[b.name,], b) for b in machine.bearings if (b.name,) in parts)
    columns = [rows.drop_in_place(name).gather(order["index"]) for name in rows.columns]
    ordered = pl.DataFrame(columns).with_columns(order.select(DERIVED))
    return ordered.select(*LEADING, pl.exclude(LEADING))


def _numbered(own: pl.DataFrame, bearing: Bearing) -> pl.DataFrame:
    renewed = [(pl.col("time") > time).fill_null(False) for time in bearing.renewals]
    channel_order = {channel: index for index, channel in enumerate(bearing.channels)}
    return (
        own.sort("time", "file", pl.col("channel").replace_strict(channel_order, default=-1))
        .with_columns(
            snapshot=pl.col("file").rle_id().cast(pl.Int64),
            # `failed` and then `replaced`, with no recording between, start one life.
            life=pl.sum_horizontal(pl.col("time").is_null(), *renewed).rle_id().cast(pl.Int64),
        )
        .with_columns(waveform_entropy=waveform_entropy().over("channel", "life"))
    )
