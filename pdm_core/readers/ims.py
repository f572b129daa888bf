"""The IMS run-to-failure sets (Lee, Qiu, Yu, Lin and Rexnord Technical Services, 2007).

A file is named by its time and holds one second of four bearings: 20,480 tab-separated rows of
4 columns, or 8 in Set 1.
"""

import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl

from pdm_core.errors import BadFile
from pdm_core.machine import Bearing, Event, FaultOrders, Machine
from pdm_core.readers.base import RawFile, Signal, Source

FILE_NAME = re.compile(r"\d{4}(\.\d\d){5}")
ROWS = 20_480
# Documented as 20 kHz, but the outer-race line falls where it should only at this rate.
SAMPLE_RATE_HZ = 20_480.0
RPM = 2000.0
ORDERS = FaultOrders.from_geometry(16, 0.331, 2.815, 15.17)


@dataclass(frozen=True)
class _Set:
    name: str
    start: datetime
    end: datetime
    channels_per_bearing: int
    failed: str


SETS = (
    _Set("ims-set1", datetime(2003, 10, 22), datetime(2003, 11, 25, 23, 39, 56), 2, "34"),
    _Set("ims-set2", datetime(2004, 2, 12), datetime(2004, 2, 19, 6, 22, 39), 1, "1"),
    _Set("ims-set3", datetime(2004, 3, 4), datetime(2004, 4, 18, 2, 42, 55), 1, "3"),
)


class ImsSource(Source):
    def files(self) -> list[RawFile]:
        return [
            RawFile(name, _time(name))
            for name in sorted(p.name for p in self.folder.iterdir())
            if FILE_NAME.fullmatch(name)
        ]

    def read(self, file: RawFile) -> list[Signal]:
        layout = [(b.name, channel) for b in self.machine.bearings for channel in b.channels]
        schema = {channel: pl.Float32 for _, channel in layout}
        try:
            table = pl.read_csv(
                self.folder / file.name, has_header=False, separator="\t", schema=schema
            )
        except pl.exceptions.PolarsError as error:
            raise BadFile(f"not a table of numbers: {error}") from None
        if table.height != ROWS:
            raise BadFile(f"truncated: {table.height} rows of {ROWS}")
        return [
            Signal(bearing, channel, np.asarray(table[channel]), SAMPLE_RATE_HZ, RPM, file.time)
            for bearing, channel in layout
        ]


def _time(name: str) -> datetime:
    return datetime.strptime(name, "%Y.%m.%d.%H.%M.%S")


def recognise(folder: Path, names: list[str]) -> ImsSource | None:
    times = sorted(_time(name) for name in names if FILE_NAME.fullmatch(name))
    known = times and next((s for s in SETS if s.start <= times[0] <= s.end), None)
    if not known:
        return None
    per = known.channels_per_bearing
    bearings = tuple(
        Bearing(
            name=name,
            channels=tuple(str(index * per + k + 1) for k in range(per)),
            fault_orders=ORDERS,
            events=(Event(time=known.end, kind="failed"),) if name in known.failed else (),
        )
        for index, name in enumerate("1234")
    )
    return ImsSource(folder, Machine(name=known.name, origin="ims", bearings=bearings))
