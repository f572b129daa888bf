"""Reading a source's files, with the checks that hold for every format."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pdm_core.errors import BadFile
from pdm_core.readers.base import RawFile, Signal, Source
from pdm_core.readers.limits import MIN_SAMPLES, check_length, checked_size

# Squares of larger values overflow float32 in a spectrum; no sensor's unit comes close.
MAX_MAGNITUDE = 1e12
LISTED_PER_CAUSE = 20


@dataclass(frozen=True)
class Unusable:
    cause: str
    may_mend: bool = False  # as permissions and mounts do, without the file changing


def read_checked(source: Source, file: RawFile) -> list[Signal]:
    checked_size(source.folder / file.name)
    return _checked(source.read(file))


def read_each(
    source: Source, files: Sequence[RawFile]
) -> Iterator[tuple[RawFile, list[Signal] | Unusable]]:
    """Each file with its signals, or with the reason why it has none."""
    for file, signals in zip(files, source.read_ahead(files), strict=True):
        try:
            if cause := file.refusal:
                raise BadFile(cause)
            yield file, _checked(signals) if signals else read_checked(source, file)
        except BadFile as error:
            yield file, Unusable(str(error))
        except OSError as error:
            yield file, Unusable(error.strerror or str(error), may_mend=True)


def warning_of(file: RawFile, signals: list[Signal]) -> str | None:
    return next((signal.warning for signal in signals if signal.warning), file.warning)


def listed(title: str, problems: list[tuple[Path, str]]) -> Iterator[str]:
    """A line for each file, until one cause has filled a screen and would hide the others."""
    seen: Counter[str] = Counter()
    for path, cause in problems:
        seen[cause] += 1
        if seen[cause] <= LISTED_PER_CAUSE:
            yield f"{title}: {path}: {cause}"
    for cause, count in seen.items():
        if count > LISTED_PER_CAUSE:
            yield f"{title}: {count - LISTED_PER_CAUSE} more files: {cause}"


def _checked(signals: list[Signal]) -> list[Signal]:
    if not signals:
        raise BadFile("holds none of the machine's channels")
    signals = _without_dead_sensors(signals)
    for signal in signals:
        samples = signal.samples
        check_length(len(samples))
        if len(samples) < MIN_SAMPLES:
            raise BadFile(
                f"truncated: channel {signal.channel} has {len(samples)} samples, "
                f"and at least {MIN_SAMPLES} are needed"
            )
        if not -MAX_MAGNITUDE < samples.min() <= samples.max() < MAX_MAGNITUDE:
            usable = np.abs(samples) < MAX_MAGNITUDE
            raise BadFile(
                f"sample {usable.argmin() + 1} of channel {signal.channel} is missing, "
                "not a number or out of range"
            )
    return signals


def _without_dead_sensors(signals: list[Signal]) -> list[Signal]:
    """A channel with no number at all costs only its own bearing, or it would blind the others."""
    suspects = [s for s in signals if len(s.samples) and math.isnan(s.samples[0])]
    dead = {s.bearing for s in suspects if np.isnan(s.samples).all()}
    if not dead:
        return signals
    warning = f"left out for bearing {', '.join(sorted(dead))}: a channel holds no numbers"
    return [replace(s, warning=warning) for s in signals if s.bearing not in dead] or signals
