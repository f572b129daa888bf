"""A machine.toml to start from, filled with what a folder's recordings show."""

import json
from contextlib import suppress
from pathlib import Path

from pdm_core.errors import BadFile, InputError
from pdm_core.readers.folders import Folder
from pdm_core.readers.formats import read_table
from pdm_core.readers.limits import MIN_SAMPLES
from pdm_core.readers.plant import is_recording
from pdm_core.readers.recordings import RATE_NAMES, RPM_NAMES
from pdm_core.readers.settings import Settings
from pdm_core.readers.table import Table, without_unit
from pdm_core.readers.times import find_time


def starter(folder: Folder) -> str | None:
    """The text for this folder, or None if none of its first files is a recording."""
    names = _candidates(folder)
    for name in names[:10]:
        with suppress(InputError, OSError):
            table, channels = _channels(folder.path / name)
            is_timed = bool(find_time(name) or table.start()) or len(names) == 1
            return _text(table, channels, is_timed)
    return None


def why_no_starter(folder: Folder) -> list[str]:
    """What is wrong with the first files that are named like recordings."""
    causes = []
    for name in _candidates(folder)[:3]:
        try:
            _channels(folder.path / name)
        except (InputError, OSError) as error:
            causes.append(f"{name}: {getattr(error, 'strerror', None) or error}")
    return causes


def _candidates(folder: Folder) -> list[str]:
    return [name for name in folder.own_files() if is_recording(name)]


def _channels(path: Path) -> tuple[Table, list[str | int]]:
    table = read_table(path, Settings())
    lengths = {
        label: len(column.values)
        for label, column in zip(table.labels(), table.columns, strict=True)
        if not (column.problem or column.is_clock)
        and without_unit(str(label)) not in RPM_NAMES + RATE_NAMES
    }
    if not lengths:
        problems = (column.problem for column in table.columns if column.problem)
        raise BadFile(next(problems, "no column holds a vibration"))
    if (longest := max(lengths.values())) < MIN_SAMPLES:
        raise BadFile(f"has only {longest} samples, and a recording needs at least {MIN_SAMPLES}")
    return table, [label for label, length in lengths.items() if length >= MIN_SAMPLES]


def _text(table: Table, channels: list[str | int], is_timed: bool) -> str:
    # What the files don't give is left as a comment: a made-up value would give wrong answers.
    has_rate = table.fact(*RATE_NAMES) or any(
        column.sample_rate_hz or column.clock_rate() for column in table.columns
    )
    unit = next(filter(None, (column.unit for column in table.columns)), "g")
    lines = [
        "" if has_rate else "# sample_rate_hz = 25600  # needed: fill in yours",
        "" if table.fact(*RPM_NAMES) else "# rpm = 1800  # the shaft's speed, to name a fault",
        "" if is_timed else "# interval_s = 600  # needed, unless recordings.csv gives the times",
        f'unit = "{unit}"  # one of "g", "m/s2" and "mm/s"',
        "\n[bearings.bearing_1]  # a table like this for each bearing, with its own channels",
        f"channels = {json.dumps(channels, ensure_ascii=False)}",
        "# geometry = { elements = 9, element_diameter = 7.94, pitch_diameter = 39.04 }",
    ]
    return "\n".join(filter(None, lines))
