"""What every file format is read into: named columns, and the facts that the file states."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache

import numpy as np

from pdm_core.errors import BadFile

_UNIT = re.compile(r"\s*[(\[][^()\[\]]*[)\]]\s*$")
_TIME_NAME = re.compile(
    r"(?:t|time|times|timestamp|datetime|elapsed|elapsedtime|reltime|relativetime|xvalue|zeit)?"
    r"(?P<unit>s|secs?|seconds|ms|us|µs|μs|ns)?"
)
_PER_SECOND = {"ms": 1e3, "us": 1e6, "μs": 1e6, "ns": 1e9}
# A clock column that gives a rate outside these is not counting seconds.
_CLOCK_RATES_HZ = (500, 1e6)
_UNITS = {"g": "g", "ms2": "m/s2", "mms": "mm/s"}


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """A name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


@lru_cache(maxsize=4096)
def without_unit(name: str) -> str:
    return plain(_UNIT.sub("", name))


@lru_cache(maxsize=4096)
def _stated_unit(label: str, names: tuple[str, ...]) -> str | None:
    brackets = [match[0] for match in map(_UNIT.search, names) if match]
    spellings = (plain(text.replace("²", "2")) for text in (label, *brackets, *names[1:]))
    return next((_UNITS[spelling] for spelling in spellings if spelling in _UNITS), None)


@lru_cache(maxsize=4096)
def _ticks_per_second(names: tuple[str, ...]) -> float:
    """Of a clock with these names, or 0 if they are not a clock's."""
    named = [m for name in names if (m := _TIME_NAME.fullmatch(plain(name))) and m[0]]
    return max((_PER_SECOND.get(m["unit"], 1) for m in named), default=0 if names else 1)


@lru_cache(maxsize=4096)
def _named(headings: tuple[tuple[str, ...], ...], wanted: tuple[str, ...]) -> list[int]:
    """Which columns have one of these plain names. A machine's files all ask the same."""
    return [
        index
        for index, names in enumerate(headings)
        if any(plain(name) in wanted or without_unit(name) in wanted for name in names)
    ]


@dataclass(frozen=True)
class Column:
    values: np.ndarray  # numbers, or datetime64
    names: tuple[str, ...] = ()  # the usual one first
    problem: str | None = None  # matters only if the column is asked for
    sample_rate_hz: float | None = None
    unit_label: str = ""

    @property
    def unit(self) -> str | None:
        """The unit that the file states, in a heading like "x (m/s²)" or in a row below it."""
        return _stated_unit(self.unit_label, self.names)

    @property
    def is_clock(self) -> bool:
        """Whether it counts time or samples: no vibration rises from its start to its end."""
        values = self.values
        if values.dtype.kind == "M":
            return True
        if len(values) < 3 or not values[0] <= values[1] <= values[2] <= values[-1] != values[0]:
            return False
        # One step is a dead sensor changing level.
        return bool((values[1:] >= values[:-1]).all() and (values[1:] > values[:-1]).sum() > 8)

    def clock_rate(self) -> tuple[float, float] | None:
        """The sample rate that an evenly spaced clock gives, and its relative uncertainty."""
        is_dated, per_second = self.values.dtype.kind == "M", _ticks_per_second(self.names)
        if self.problem or not (is_dated or per_second) or not self.is_clock:
            return None
        if is_dated:
            seconds = (self.values - self.values[0]) / np.timedelta64(1, "s")
        else:
            seconds = (self.values - self.values[0]).astype(np.float64) / per_second
        if not seconds[-1] > 0:
            return None
        rate = (len(seconds) - 1) / seconds[-1]
        jitter = np.abs(seconds - np.arange(len(seconds)) / rate).max()
        uncertainty = float(2 * jitter / seconds[-1]) + 1e-9
        if not _CLOCK_RATES_HZ[0] <= rate <= _CLOCK_RATES_HZ[1] or uncertainty > 0.02:
            return None
        return roundest(rate, uncertainty), uncertainty


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    facts: dict[str, float] = field(default_factory=dict)  # scalars, by name
    time: datetime | None = None
    numbered: bool = True  # whether the columns have an order that a user can rely on

    @property
    def _headings(self) -> tuple[tuple[str, ...], ...]:
        return tuple([column.names for column in self.columns])

    def labels(self) -> list[str | int]:
        """How machine.toml can ask for each column."""
        return [c.names[0] if c.names else n for n, c in enumerate(self.columns, start=1)]

    def channel(self, wanted: str | int) -> Column:
        column = self._by_number(wanted) if isinstance(wanted, int) else self._by_name(wanted)
        if column.values.dtype.kind == "M" or (str(wanted).isdecimal() and column.is_clock):
            raise BadFile(
                f"channel {wanted} only rises, so it is a time or a counter; "
                "column numbers count every column of the file, from 1"
            )
        if column.problem:
            raise BadFile(column.problem)
        return column

    def fact(self, *names: str) -> float | None:
        """The scalar with one of these plain names, or else the median of such a column."""
        for name, value in self.facts.items():
            if without_unit(name.rpartition(".")[2]) in names and np.isfinite(value):
                return float(value)
        for index in _named(self._headings, names):
            if not (column := self.columns[index]).problem:
                known = column.values[np.isfinite(column.values)]
                # What swings about zero is a vibration under a title that names a speed or rate.
                middle = float(np.median(known)) if len(known) else np.nan
                if np.isfinite(middle) and np.median(np.abs(known - middle)) <= abs(middle):
                    return middle
        return None

    def clock_rate(self, length: int) -> tuple[float, float] | None:
        """From a time column of this length. Without names, only the first can be one."""
        offered = [c for c in self.columns if c.names] or self.columns[:1]
        return next(
            filter(None, (c.clock_rate() for c in offered if len(c.values) == length)), None
        )

    def start(self) -> datetime | None:
        clocks = (c.values for c in self.columns if c.values.dtype.kind == "M" and not c.problem)
        return self.time or next((c[0].astype("M8[us]").item() for c in clocks if len(c)), None)

    def _by_number(self, number: int) -> Column:
        if not self.numbered:
            raise BadFile(f"its variables have no order, so name the channel: {self._listing()}")
        if number > len(self.columns):
            raise BadFile(f"has no column {number}, only {len(self.columns)}")
        return self.columns[number - 1]

    def _by_name(self, wanted: str) -> Column:
        spellings: list[Callable[[str], str]] = [str, str.casefold, plain, without_unit]
        for spell in spellings:
            key = plain(wanted) if spell is without_unit else spell(wanted)
            found = [c for c in self.columns if key and key in map(spell, c.names)]
            if len(found) > 1:
                raise BadFile(f"{len(found)} columns are named {wanted!r}: {self._listing()}")
            if found:
                return found[0]
        if wanted.isdecimal() and int(wanted) > 0:
            return self._by_number(int(wanted))
        raise BadFile(f"has no channel {wanted!r}: {self._listing()}")

    def _listing(self) -> str:
        if not any(column.names for column in self.columns):
            return f"it has no names, so number its {len(self.columns)} columns from 1"
        labels = [repr(label)[:40] for label in self.labels()]
        return f"it has {', '.join(labels[:20])}{', ...' * (len(labels) > 20)}"


def roundest(value: float, uncertainty: float) -> float:
    """The number with the fewest digits that a rounded measurement allows: 25600 for 25600.03."""
    candidates = (float(f"{value:.{digits}g}") for digits in range(1, 18))
    return next(c for c in candidates if abs(c - value) <= uncertainty * value)
