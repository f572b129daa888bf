"""Delimited text, as loggers and spreadsheets save it. Polars parses the rows."""

from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from pdm_core.errors import BadFile, InputError
from pdm_core.readers.folders import open_text, read_text
from pdm_core.readers.layout import DATE_THEN_CLOCK, HEAD_LINES, Layout, find_layout
from pdm_core.readers.limits import MAX_COLUMNS, MAX_SAMPLES, check_length, checked_size
from pdm_core.readers.plain import count_lines, is_plain, parse_plain
from pdm_core.readers.settings import Settings
from pdm_core.readers.table import Column, Table
from pdm_core.readers.times import settle_order, to_time, whole_time

_FOOTER_LINES = 10
_MAX_LINE = 40 * MAX_COLUMNS
_COUNTING = ([0, 1, 2], [1, 2, 3])


def read_delimited(path: Path, settings: Settings) -> Table:
    size = checked_size(path)
    with open_text(path) as file:
        head = list(islice(iter(lambda: file.readline(_MAX_LINE + 1), ""), HEAD_LINES))
        has_usual_line_ends = file.newlines in ("\n", "\r\n")
    _refuse_binary("".join(head))
    head = [line.removesuffix("\n") for line in head]
    if max(map(len, head), default=0) > _MAX_LINE:
        raise BadFile("has very long lines; a recording needs a row for each sample")
    layout = find_layout(head, settings.decimal)
    if len(layout.kinds) > MAX_COLUMNS:
        raise BadFile(f"has over {MAX_COLUMNS} columns; a recording needs a row for each sample")
    first = layout.first_row(head)
    if size > 2 * MAX_SAMPLES:
        _refuse_many_rows(path)
    may_be_plain = has_usual_line_ends and settings.decimal != ","
    if may_be_plain and (values := _plain_columns(path, layout, head, first)):
        names = layout.names(head[:first], values[0][:3].tolist() in _COUNTING)
        return Table(list(map(Column, values, names)))
    return _untidy_table(read_text(path), layout, head, first, settings)


def _refuse_binary(text: str) -> None:
    if "\0" in text:
        raise BadFile("not UTF-8 text: it is binary, damaged or UTF-16; save it as CSV (UTF-8)")


def _refuse_many_rows(path: Path) -> None:
    rows = -HEAD_LINES - _FOOTER_LINES
    with path.open("rb") as file:
        while block := file.read(2**20):
            rows += count_lines(block)
            check_length(rows)


def _plain_columns(
    path: Path, layout: Layout, head: list[str], first: int
) -> list[np.ndarray] | None:
    """The first and the last row tell whether the short way is worth trying."""
    width = len(layout.kinds)
    if set(layout.kinds) != {"number"} or not is_plain(head[first], layout.separator, width):
        return None
    data = path.read_bytes()
    last = data[data.rfind(b"\n", 0, -1) + 1 :].decode(errors="replace")
    if not is_plain(last, layout.separator, width):
        return None
    return parse_plain(data, layout.separator, width, skip=first)


def _untidy_table(
    text: str, layout: Layout, head: list[str], first: int, settings: Settings
) -> Table:
    _refuse_binary(text)
    body = _without_footer(text[sum(map(len, head[:first])) + first :], layout)
    frame = _parse(body, layout, settings.decimal).with_row_index("line", offset=first + 1)
    if any(frame.null_count().row(0)):
        frame = frame.filter(pl.any_horizontal(pl.exclude("line").is_not_null()))
    row_numbers = frame["0"].head(3).cast(pl.Float64, strict=False).to_list()
    columns = []
    for index, names in enumerate(layout.names(head[:first], row_numbers in _COUNTING)):
        cells = frame.to_series(index + 1)
        if layout.kinds[index] == "stamp":
            columns.append(_stamps(cells, names, settings))
        else:
            columns.append(_numbers(cells, names, frame["line"], index + 1))
    return Table(columns)


def _without_footer(body: str, layout: Layout) -> str:
    body = body.rstrip("\n \t,;|\x1a")
    end = len(body)
    for _ in range(_FOOTER_LINES):
        start = body.rfind("\n", 0, end) + 1
        if layout.holds_data(body[start:end]):
            return body[:end]
        end = max(start - 1, 0)
    return body


def _parse(body: str, layout: Layout, decimal: str | None) -> pl.DataFrame:
    """Floats where the text is clean, which is the fast path; otherwise trimmed strings."""
    separator = layout.separator
    if separator == " " and (len(layout.kinds) > 1 or " " in body):
        if "stamp" in layout.kinds:
            body = DATE_THEN_CLOCK.sub(r"\1T", body)
        body = "\n".join([" ".join(line.split()) for line in body.split("\n")])
    names = [str(index) for index in range(len(layout.kinds))]
    grouping = {".": ",", ",": ".", None: None}[decimal]
    may_be_grouped = grouping is not None and grouping != separator and grouping in body
    if not may_be_grouped:
        kinds = dict(zip(names, layout.kinds, strict=True))
        schema = {name: pl.Float64 if kinds[name] == "number" else pl.String for name in names}
        pointed = body if separator == "," else body.replace(",", ".")
        with suppress(pl.exceptions.PolarsError):
            frame = pl.read_csv(
                _headed(pointed, names, separator), separator=separator, schema=schema
            )
            trimmed = pl.col(pl.String).str.strip_chars().replace("", None)
            return frame.with_columns(trimmed) if pl.String in schema.values() else frame
    try:
        frame = pl.read_csv(
            _headed(body, [*names, "spare"], separator),
            separator=separator,
            infer_schema=False,
            truncate_ragged_lines=True,
        )
    except pl.exceptions.PolarsError:
        raise BadFile("not a table of numbers: its quotation marks do not pair up") from None
    frame = frame.select(pl.all().str.strip_chars().str.strip_chars('"').replace("", None))
    if may_be_grouped:
        frame = frame.with_columns(_ungrouped(frame[name], str(grouping)) for name in names)
    frame = frame.select(pl.all().str.replace_many({",": ".", "\N{MINUS SIGN}": "-"}))
    # A further number shifts its neighbours; a remark at the end of a row does not.
    shifted = frame["spare"].cast(pl.Float64, strict=False).is_not_null()
    if shifted.any():
        row = shifted.arg_true()[0] + 1
        raise BadFile(f"row {row} of the data has more values than the {len(names)} of the others")
    return frame.drop("spare")


def _headed(body: str, names: list[str], separator: str) -> bytes:
    """With a heading of ours, since Polars would take the width from the first row."""
    return f"{separator.join(names)}\n{body}".encode()


def _ungrouped(cells: pl.Series, mark: str) -> pl.Series:
    """Drop thousands separators, unless a cell like 0.125 shows that they are none."""
    marked = cells.filter(cells.str.contains(mark, literal=True))
    if marked.str.contains(rf"^[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([^{mark}\d]\d+)?$").all():
        return cells.str.replace_all(mark, "", literal=True)
    return cells


def _numbers(cells: pl.Series, names: tuple[str, ...], lines: pl.Series, number: int) -> Column:
    values = cells.cast(pl.Float64, strict=False)
    if not values.has_nulls():
        return Column(values.to_numpy(), names)
    row = values.is_null().arg_true()[0]
    where = f"line {lines[row]}, column {number}"
    if row == len(cells) - 1:
        problem = f"truncated: {where} has no number"
    elif cells[row] is not None:
        problem = f"{where}: {cells[row][:30]!r} is not a number"
    elif row and cells[row:].is_null().all():
        return Column(values[:row].to_numpy(), names)  # a channel shorter than its neighbours
    else:
        problem = f"{where} has no value"
    return Column(values.to_numpy(), names, problem)


def _stamps(cells: pl.Series, names: tuple[str, ...], settings: Settings) -> Column:
    """A column of dates with clock times: the first in full, the rest by their clocks."""
    clocks = cells.str.extract_groups(r"(\d+):(\d\d):(\d\d(?:\.\d+)?)").struct.unnest()
    seconds = clocks.cast(pl.Float64).to_numpy() @ [3600, 60, 1]
    elapsed = (seconds - seconds[0]) % 86_400
    match = whole_time(cells[0] or "")
    if match and np.isfinite(elapsed).all():
        with suppress(InputError):  # its name or recordings.csv may still give the time
            start = to_time(match, settle_order([match], settings.date_order))
            return Column(np.datetime64(start, "ns") + (elapsed * 1e9).astype("m8[ns]"), names)
    return Column(elapsed, (*names, "time"), None if elapsed[-1] > 0 else "it holds times")
