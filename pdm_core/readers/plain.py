"""The short way through text that is nothing but rows of numbers. Other text is left alone."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl

# A call to Polars costs as much as parsing 100 kB, so small files share one.
GROUP_BYTES = 2 * 2**20
_MAX_CELL_BYTES = 32
_NUMBER = re.compile(r" *[-+]?[\d.]+([eE][-+]?\d+)?")


def is_plain(line: str, separator: str, width: int) -> bool:
    cells = line.rstrip("\r\n").split(separator)
    return len(cells) == width and all(map(_NUMBER.fullmatch, cells))


def parse_plain(data: bytes, separator: str, width: int, skip: int = 0) -> list[np.ndarray] | None:
    """The columns below `skip` lines, or None unless every line has exactly `width` numbers."""
    with suppress(pl.exceptions.PolarsError):
        columns = pl.read_csv(
            data,
            has_header=False,
            separator=separator,
            quote_char=None,
            skip_lines=skip,
            schema=dict.fromkeys(map(str, range(width)), pl.Float64),
        ).get_columns()
        if not any(column.has_nulls() for column in columns):
            return [column.to_numpy() for column in columns]
    return None


def read_grids(paths: Sequence[Path], rows: int, width: int) -> Iterator[list[np.ndarray] | None]:
    """For each file, its columns if it is a plain grid of just this shape, and otherwise None."""
    group: list[bytes] = []
    size = 0
    for position, path in enumerate(paths, start=1):
        group.append(_with_rows(path, rows, rows * width * _MAX_CELL_BYTES))
        size += len(group[-1])
        if size >= GROUP_BYTES or position == len(paths):
            grids = _parse_together([data for data in group if data], rows, width)
            yield from (next(grids) if data else None for data in group)
            group, size = [], 0


def _with_rows(path: Path, rows: int, max_bytes: int) -> bytes:
    """A file's bytes, or none unless it has this many whole lines."""
    try:
        data = path.read_bytes() if path.stat().st_size <= max_bytes else b""
    except OSError:
        return b""
    # Without a decimal point, the first line may be the headings 0, 1, 2, or have a decimal comma.
    is_data = data.endswith(b"\n") and b"." in data[: data.index(b"\n")]
    return data if is_data and count_lines(data) == rows else b""


def count_lines(data: bytes) -> int:
    """Five times as fast as `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))


def _parse_together(files: list[bytes], rows: int, width: int) -> Iterator[list[np.ndarray] | None]:
    separator = next((mark for mark in "\t;" if mark.encode() in files[0][:_MAX_CELL_BYTES]), ",")
    columns = parse_plain(b"".join(files), separator, width)
    if not columns or len(columns[0]) != rows * len(files):
        yield from [None] * len(files)
        return
    grids = [column.reshape(len(files), rows) for column in columns]
    # Among values like 987, a 1.234 may have a thousands separator, which only the text shows.
    sizes = np.array([np.maximum(grid.max(axis=1), -grid.min(axis=1)) for grid in grids])
    for index, own in enumerate(sizes.T.tolist()):
        yield None if any(99 < size < 1000 for size in own) else [grid[index] for grid in grids]
