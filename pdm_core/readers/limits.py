"""How large one raw file may be. Each limit is checked before the samples are parsed."""

import math
from collections.abc import Iterable
from pathlib import Path

from pdm_core.errors import BadFile

MAX_FILE_BYTES = 2**30
MAX_COLUMNS = 1024
MIN_SAMPLES, MAX_SAMPLES = 64, 2**25  # in one channel
MAX_VALUES = 2**29  # in all channels; a compressed file may hold more than its size suggests


def checked_size(path: Path) -> int:
    size = path.stat().st_size
    if size == 0:
        raise BadFile("empty file")
    if size > MAX_FILE_BYTES:
        raise BadFile(f"{size / 2**30:.1f} GiB is over the limit of 1 GiB for one recording")
    return size


def check_length(samples: int) -> None:
    if samples > MAX_SAMPLES:
        raise BadFile(f"has over {MAX_SAMPLES:,} samples in a channel, the limit for one recording")


def check_shapes(shapes: Iterable[tuple[int, ...]]) -> None:
    """Check all the arrays of one file. The longest side of each is time."""
    channels = values = 0
    for shape in shapes:
        size, samples = math.prod(shape), max(shape, default=1)
        check_length(samples)
        values += size
        if samples >= MIN_SAMPLES and sum(side > 1 for side in shape) <= 2:
            channels += size // samples
    if channels > MAX_COLUMNS:
        raise BadFile(f"has {channels:,} channels, over the limit of {MAX_COLUMNS:,} for one file")
    if values > MAX_VALUES:
        raise BadFile(f"holds {values:,} values, over the limit of {MAX_VALUES:,} for one file")
