"""A user's own machine: a folder of recordings in any format, described by its machine.toml."""

import fnmatch
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import numpy as np

from pdm_core.errors import BadFile, InputError
from pdm_core.readers.base import UNDATED_START, RawFile, Signal, Source
from pdm_core.readers.folders import SETTINGS_FILE, Folder
from pdm_core.readers.formats import SUFFIXES, read_table
from pdm_core.readers.recordings import RATE_NAMES, RECORDINGS_FILE, RPM_NAMES, read_recordings
from pdm_core.readers.settings import Settings, check_rate
from pdm_core.readers.table import Column, Table
from pdm_core.readers.times import find_time, settle_order, to_time

STANDARD_GRAVITY = 9.80665
_NOT_A_RECORDING = re.compile(
    r"(recordings\.csv|(read_?me|licen[cs]e|notes?|changelog)(\.txt)?)$", re.IGNORECASE
)
_ENDS_IN_DIGITS = re.compile(r"[-_./\d]\d\d$")


@dataclass(frozen=True)
class PlantFile(RawFile):
    bearings: tuple[str, ...] = ()  # those that it holds; none stands for all
    counted_time: datetime | None = None  # from interval_s, if the file holds no time itself
    needs_time: bool = False


@dataclass(frozen=True)
class PlantSource(Source):
    config: Settings

    def settings(self) -> object:
        return self.config.for_reading()

    def files(self) -> list[RawFile]:
        everything = Folder.scan(self.folder).own_files()
        table = next((name for name in everything if name.lower() == RECORDINGS_FILE), None)
        listed = read_recordings(self.folder / table, everything, self.config) if table else {}
        names = [name for name in everything if name in listed or is_recording(name)]
        groups = self._groups(names, everything)
        files = [
            file
            for bearings, group in groups.items()
            for file in self._timed([listed.get(name) or RawFile(name) for name in group], bearings)
        ]
        return [*files, *(listed[name] for name in sorted(listed.keys() - set(everything)))]

    def read(self, file: RawFile) -> list[Signal]:
        return self.signals(read_table(self.folder / file.name, self.config), file)

    def signals(self, table: Table, file: RawFile) -> list[Signal]:
        """Pick the channels. recordings.csv outranks the file, and the file machine.toml."""
        plan = file if isinstance(file, PlantFile) else PlantFile(file.name)
        columns = {
            (bearing, str(channel)): table.channel(channel)
            for bearing in plan.bearings or self.config.bearings
            for channel in self.config.bearings[bearing].channels
        }
        time = file.time or table.start() or plan.counted_time
        if time is None and plan.needs_time:
            raise BadFile(
                "nothing gives its time: put one like 2026-03-04T08-00-00 in its name or in "
                "recordings.csv, or set interval_s in machine.toml (or date_order, for dates "
                "like 03-04-26)"
            )
        speeds = file.rpm, table.fact(*RPM_NAMES), self.config.rpm
        rpm = next((abs(speed) for speed in speeds if speed is not None), None)
        signals = []
        for (bearing, channel), column in columns.items():
            rate, warning = self._rate(file, table, column)
            scale, unit_warning = self._scale(column)
            samples = np.asarray(column.values, np.float64)
            samples = samples if scale == 1 else samples * scale
            warning = warning or unit_warning
            signals.append(
                Signal(bearing, channel, samples, rate, rpm, time, file.label, warning=warning)
            )
        return signals

    def _scale(self, column: Column) -> tuple[float, str | None]:
        """Where machine.toml is silent on unit and scale, the file's own unit counts."""
        config, own = self.config, column.unit
        if own in (None, config.unit) or config.scale != 1:
            return config.scale, None
        if "unit" in config.model_fields_set:
            return 1.0, f"its unit is {own}, but machine.toml has {config.unit}"
        if own == "m/s2":
            return 1 / STANDARD_GRAVITY, None
        raise BadFile(f'it holds velocity: set unit = "{own}" in machine.toml')

    def _rate(self, file: RawFile, table: Table, column: Column) -> tuple[float, str | None]:
        if file.sample_rate_hz:
            return file.sample_rate_hz, None
        stated = self.config.sample_rate_hz
        own, uncertainty = column.sample_rate_hz or table.fact(*RATE_NAMES), 0.0
        if not own:
            own, uncertainty = table.clock_rate(len(column.values)) or (None, 0.0)
        if stated and (not own or abs(own / stated - 1) <= uncertainty + 1e-3):
            return stated, None
        if not own:
            raise BadFile("nothing gives its sample rate: set sample_rate_hz in machine.toml")
        check_rate(own)
        conflict = f"read at its own rate of {own:g} Hz, not the {stated or 0:g} of machine.toml"
        return own, conflict if stated else None

    def _groups(self, names: list[str], everything: list[str]) -> dict[tuple[str, ...], list[str]]:
        """The files, by the bearings that they hold. Those without `files` take the rest."""
        holders = defaultdict(list)
        rest = tuple(name for name, bearing in self.config.bearings.items() if not bearing.files)
        for name, bearing in self.config.bearings.items():
            if not bearing.files:
                continue
            # A pattern that ends in a suffix of its own takes files of that kind as text.
            offered = everything if re.search(r"\.\w+$", bearing.files) else names
            matched = list(filter(_glob(bearing.files).match, offered))
            if not matched:
                raise InputError(
                    f"{self.folder / SETTINGS_FILE}: bearings.{name}.files = {bearing.files!r} "
                    "matches no recording"
                )
            for file in matched:
                if file.lower() != RECORDINGS_FILE:
                    holders[file].append(name)
        shared = set(names) - holders.keys() or set(names)
        groups = defaultdict(list)
        for file in everything:
            if bearings := (*holders.get(file, ()), *(rest if file in shared else ())):
                groups[bearings].append(file)
        return groups

    def _timed(self, files: list[RawFile], bearings: tuple[str, ...]) -> list[PlantFile]:
        order = self.config.date_order
        spelled = [None if f.time or f.problem else find_time(_stem(f.name), order) for f in files]
        try:
            order = settle_order(spelled, order)
        except InputError as error:
            raise InputError(f"{self.folder}: in the file names, {error}") from None
        interval = self.config.interval_s
        # Most files decide, so that a stray one with a date in its name changes nothing.
        dated = sum(bool(match or file.time) for file, match in zip(files, spelled, strict=True))
        is_counted = 2 * dated < len(files)
        at_time: dict[datetime, list[str]] = defaultdict(list)
        timed = []
        for position, (file, match) in enumerate(zip(files, spelled, strict=True)):
            plan = PlantFile(
                **vars(file), bearings=bearings, needs_time=len(files) > 1 and not file.label
            )
            if match:
                try:
                    plan = replace(plan, time=to_time(match, order))
                except InputError as error:
                    plan = replace(plan, problem=f"in its name, {error}")
            elif interval and is_counted:
                counted = UNDATED_START + timedelta(seconds=position * interval)
                plan = replace(plan, counted_time=counted)
            if plan.time:
                twins = at_time[plan.time]
                if twins and interval:  # names with a date and a counter
                    plan = replace(plan, time=plan.time + timedelta(seconds=len(twins) * interval))
                elif twins and not file.label:
                    plan = replace(plan, warning=f"has the same time as {twins[0]}")
                twins.append(file.name)
            timed.append(plan)
        return timed


def is_recording(name: str) -> bool:
    """Whether a file has a known suffix, or none and ends in a time or number."""
    if _NOT_A_RECORDING.match(name.rpartition("/")[2]):
        return False
    return name.lower().endswith(SUFFIXES) or bool(_ENDS_IN_DIGITS.search(name))


def _stem(name: str) -> str:
    return name.rpartition(".")[0] if name.lower().endswith(SUFFIXES) else name


def _glob(pattern: str) -> re.Pattern[str]:
    """A pattern over relative paths, in any case. `*` crosses folders; a folder means its files."""
    pattern = pattern.replace("\\", "/").removeprefix("./").replace("**/", "*").rstrip("/")
    either = f"{fnmatch.translate(pattern)}|{fnmatch.translate(pattern + '/*')}"
    return re.compile(either, re.IGNORECASE)
