"""The labelled recordings of one kind of machine, at one rate and in one band."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from pdm_core.errors import InputError
from pdm_core.lake import MachineTables
from pdm_core.machine import Bearing
from pdm_core.storage import Location, digest
from pdm_core.tasks.diagnosis.predictor import RATE_TOLERANCE
from pdm_core.tasks.diagnosis.signals import LONGEST_S, conditioned
from pdm_core.trials import Dataset

CWRU_RATE_HZ = 12_000.0
MAX_SAMPLES = 2**27  # half a GiB in each worker; past that, each recording gives an equal share
MIN_SAMPLES = 256
MAX_LABELS = 100
SHOWN_FILES = 5
COLUMNS = ("machine", "bearing", "channel", "file", "label", "rpm", "sample_rate_hz", "duration_s")
CWRU_COLUMNS = ("record", "fault", "fault_size_in", "load_hp")
LIKENESS = ("std", "peak_to_peak", "kurtosis", "skewness", "band_5")

Member = tuple[MachineTables, Bearing]


@dataclass(frozen=True)
class Corpus:
    """`table` has a row per recording, whose `start` and `end` point into the data's `samples`."""

    members: Sequence[Member]
    sample_rate_hz: float
    table: pl.DataFrame
    data: Dataset
    notes: list[str]

    @property
    def kind(self) -> str:
        tables, bearing = self.members[0]
        return tables.machine.kind(bearing, self.sample_rate_hz)

    @property
    def machines(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(tables.machine.name for tables, _ in self.members))

    @property
    def chosen_bearing(self) -> str | None:
        """The one name that was picked, if the machines have labels on other bearings too."""
        names = {bearing.name for _, bearing in self.members}
        labelled = {
            name
            for tables, _ in self.members
            for name in tables.features.drop_nulls("label")["bearing"]
        }
        return min(names) if len(names) == 1 and labelled > names else None

    @property
    def title(self) -> str:
        return _listed(self.machines)

    @property
    def is_cwru(self) -> bool:
        return self.members[0][0].machine.origin == "cwru"

    @property
    def simulated(self) -> bool:
        return self.members[0][0].machine.simulated


def gather(
    machines: Sequence[MachineTables],
    folder: Location,
    bearing: str | None,
    rate: float | None = None,
) -> list[Corpus]:
    """A corpus for each kind of machine that has labels, from each bearing's first channel.

    It has the recordings' lowest rate, or else `rate` and none that is slower.
    """
    kinds: dict[tuple[str, str], list[Member]] = defaultdict(list)
    for tables in machines:
        machine = tables.machine
        for own in _labelled_bearings(tables, bearing):
            kinds[machine.origin, machine.kind(own, 0)].append((tables, own))
    if not kinds:
        names = _listed([tables.machine.name for tables in machines])
        raise InputError(
            f"{names}: no labelled recordings{f' of bearing {bearing}' if bearing else ''}; "
            "diagnosis needs CWRU records, or a recordings.csv with the columns file and label"
        )
    return [_corpus(members, folder, rate) for members in kinds.values()]


def recording_names(table: pl.DataFrame) -> list[str]:
    """A name for each row. Bearings that were recorded in one file share it."""
    return [f"{machine}/{file}" for machine, file in table.select("machine", "file").rows()]


def recording_marks(table: pl.DataFrame) -> dict[str, str]:
    """By name, what a recording shares with its copies."""
    marks = [digest(row) for row in table.select("duration_s", *LIKENESS).rows()]
    return dict(zip(recording_names(table), marks, strict=True))


def _labelled_bearings(tables: MachineTables, wanted: str | None) -> list[Bearing]:
    labels = tables.features.drop_nulls("label").group_by("bearing").agg(pl.n_unique("label"))
    counts = dict(labels.rows())
    bearings = [
        own for own in tables.machine.bearings if own.name in counts and wanted in (None, own.name)
    ]
    if tables.machine.origin == "cwru":
        # Its two ends are separate experiments, and normal records bring both along.
        return sorted(bearings, key=lambda own: -counts[own.name])[:1]
    return bearings


def _corpus(members: list[Member], folder: Location, rate: float | None) -> Corpus:
    is_cwru = members[0][0].machine.origin == "cwru"
    table = pl.concat(
        tables.features.filter(bearing=bearing.name)
        .drop_nulls("label")
        .unique("file", keep="first", maintain_order=True)
        .select(*COLUMNS, *CWRU_COLUMNS * is_cwru, *LIKENESS)
        .with_columns(pl.col("rpm").cast(pl.Float64).replace(0, None))
        for tables, bearing in members
    )
    if is_cwru:
        table = table.unique("record", keep="first").sort("record")
    if (count := table["label"].n_unique()) > MAX_LABELS:
        raise InputError(
            f"{table['machine'][0]}: {count} different labels are over the limit of {MAX_LABELS}; "
            "a label names a condition that several recordings share"
        )
    notes = []

    def without(cause: str, is_unusable: pl.Expr) -> pl.DataFrame:
        kept = table.remove(is_unusable)
        if files := table.filter(is_unusable)["file"].to_list():
            notes.append(f"Left out as {cause}: {_listed(files)}.")
        if lost := sorted(set(table["label"]) - set(kept["label"])):
            notes.append(f"No data is left for {', '.join(lost)}.")
        if kept.is_empty():
            raise InputError(f"{table['machine'][0]}: no usable recording. {' '.join(notes)}")
        return kept

    table = without("constant", pl.col("std") == 0)
    # All go down to the lowest rate, so a stray slow one must not cost the others their band.
    rates = pl.col("sample_rate_hz")
    if rate:
        table = without("sampled too slowly", rates < rate * (1 - RATE_TOLERANCE))
    table = without("sampled far below the rest", rates < rates.median().over("label").min() / 2)
    length = (pl.col("duration_s") * rates.min()).round()
    # Every window has to fit the shortest recording, so a few stubs must not set the size.
    usual = pl.min_horizontal(length.median(), rates.min())
    table = without("too short", (length < MIN_SAMPLES) | (length < usual / 4))
    # A copy could land on the other side of a split. Equal features give it away.
    table = without("copies", ~pl.struct("label", "duration_s", *LIKENESS).is_first_distinct())
    rate = rate or min(*table["sample_rate_hz"], CWRU_RATE_HZ if is_cwru else np.inf)
    if table.select("machine", "file").is_duplicated().any():
        notes.append("Each file's label is given to all its bearings; --bearing picks one.")

    longest_s = min(LONGEST_S, MAX_SAMPLES / len(table) / rate)
    lake = {tables.machine.name: tables for tables, _ in members}
    signals = []
    for row in table.iter_rows(named=True):
        samples = lake[row["machine"]].signals(row["file"])[row["bearing"], row["channel"]]
        own_rate = max(row["sample_rate_hz"], rate)
        signals.append(conditioned(samples[: round(longest_s * own_rate)], own_rate, rate))
    bounds = np.cumsum([0, *map(len, signals)])
    arrays = {"samples": np.concatenate(signals), "rpm": table["rpm"].to_numpy()}
    table = table.with_columns(start=bounds[:-1], end=bounds[1:], recording=pl.int_range(pl.len()))
    data = Dataset.save(folder, arrays, {"sample_rate_hz": rate})
    return Corpus(members, rate, table, data, notes)


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - SHOWN_FILES} more" if len(names) > SHOWN_FILES else ""
    return ", ".join(names[:SHOWN_FILES]) + more
