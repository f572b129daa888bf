"""recordings.csv: the time, speed, sample rate and label of single files."""

import csv
import difflib
import io
import re
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from pdm_core.errors import InputError
from pdm_core.readers.base import RawFile
from pdm_core.readers.folders import read_text
from pdm_core.readers.settings import Settings, check_rate
from pdm_core.readers.table import plain, without_unit
from pdm_core.readers.times import DateOrder, settle_order, to_time, whole_time

RECORDINGS_FILE = "recordings.csv"
RATE_NAMES = ("sampleratehz", "samplerate", "samplingrate", "samplingratehz", "fs")
RPM_NAMES = ("rpm", "speedrpm")
_COLUMNS = {
    **dict.fromkeys(("file", "filename"), "file"),
    **dict.fromkeys(("time", "timestamp", "datetime"), "time"),
    **dict.fromkeys(RPM_NAMES, "rpm"),
    **dict.fromkeys(RATE_NAMES, "sample_rate_hz"),
    "label": "label",
    "date": "date",
}
_UNKNOWN = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none")


def read_recordings(path: Path, names: list[str], settings: Settings) -> dict[str, RawFile]:
    """What the table says of each file that it lists. A bad row costs only its own file."""
    try:
        rows, separator = _rows(read_text(path))
        times = {line: whole_time(row.get("time", "")) for line, row in rows.items()}
        order = settle_order(times.values(), settings.date_order)
    except (InputError, csv.Error, OSError) as error:
        raise InputError(f"{path}: {error}") from None
    _unify_labels(list(rows.values()))
    by_spelling = _spellings(names)
    decimal = settings.decimal or ("." if separator == "," else None)
    listed: dict[str, RawFile] = {}
    for line, row in rows.items():
        written = row["file"].replace("\\", "/").removeprefix("./")
        written = written.removeprefix(f"{path.parent.as_posix()}/")
        matches = by_spelling.get(written) or by_spelling.get(written.casefold(), [])
        matches = [written] if written in matches else matches
        name = matches[0] if len(matches) == 1 else written
        try:
            if len(matches) != 1:
                raise InputError(f"{len(matches) or 'no'} files in the folder have this name")
            file = _described(name, row, times[line], order, decimal)
            if listed.get(name, file) != file:
                raise InputError("an earlier row says something else of this file")
        except InputError as error:
            file = RawFile(name, problem=f"{path.name}, line {line}: {error}")
            for match in matches:
                listed[match] = replace(file, name=match)
        listed[name] = file
    return listed


def _unify_labels(rows: list[dict[str, str]]) -> None:
    """Labels that differ only in case or spacing are one class, spelled the commonest way."""

    def folded(label: str) -> str:
        return " ".join(label.casefold().split()).rstrip(".")

    counts = Counter(row.get("label", "") for row in rows)
    usual = {folded(label): label for label in sorted(counts, key=lambda x: (counts[x], x))}
    for row in rows:
        row["label"] = usual[folded(row.get("label", ""))]


def _spellings(names: list[str]) -> dict[str, list[str]]:
    """The files that a cell can mean: it may leave out the folder, the suffix or the case."""
    found = defaultdict(list)
    for name in names:
        folded = name.casefold()
        base = folded.rpartition("/")[2]
        for spelling in {name, folded, base, folded.rpartition(".")[0], base.rpartition(".")[0]}:
            found[spelling].append(name)
    return found


def _rows(text: str) -> tuple[dict[int, dict[str, str]], str]:
    """The filled rows below the header, by line number, and the separator."""
    for separator in ",;\t| ":
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        header = next((row for row in reader if _is_header(row)), None)
        if header:
            break
    else:
        raise InputError(
            "no header with `file` and any of `time`, `rpm`, `sample_rate_hz` and `label`"
        )
    columns = [_column(cell) for cell in header]
    if repeated := next((c for c in columns if c and columns.count(c) > 1), None):
        raise InputError(f"two columns give the {repeated}")
    rows = {}
    for cells in reader:
        if not "".join(cells).strip() or cells == header or cells[0].startswith("#"):
            continue
        if "".join(cells[len(columns) :]).strip():
            raise InputError(
                f"line {reader.line_num} has more cells than the header; "
                f"put values that hold {separator!r} in quotation marks"
            )
        row = {column: cell.strip() for column, cell in zip(columns, cells, strict=False)}
        if "date" in row:
            row["time"] = f"{row['date']} {row.get('time', '')}".strip()
        if row.get("file"):
            rows[reader.line_num] = row
    return rows, separator


def _is_header(cells: list[str]) -> bool:
    """A title may mention a file too, but names no second column."""
    known = [_COLUMNS.get(without_unit(cell)) or _COLUMNS.get(plain(cell)) for cell in cells]
    near = [cell for cell in cells if _nearest(cell)]
    return "file" in known and (len(near) > 1 or len(cells) == 1)


def _nearest(heading: str) -> str | None:
    name = without_unit(heading)
    swapped = [known for known in _COLUMNS if sorted(known) == sorted(name)]
    close = difflib.get_close_matches(plain(heading), _COLUMNS, n=1, cutoff=0.8)
    return next((_COLUMNS[known] for known in swapped + close), None)


def _column(heading: str) -> str:
    """The meaning of a heading. Other columns are ignored, unless they look like a slip."""
    if column := _COLUMNS.get(plain(heading)) or _COLUMNS.get(without_unit(heading)):
        if "khz" in heading.lower():
            raise InputError(f"column {heading!r}: give the rate in Hz")
        return column
    if meant := "rpm" if without_unit(heading) == "speed" else _nearest(heading):
        raise InputError(f"unknown column {heading.strip()!r}: did you mean {meant}?")
    return ""


def _described(
    name: str,
    row: dict[str, str],
    time: re.Match[str] | None,
    order: DateOrder | None,
    decimal: str | None,
) -> RawFile:
    if not time and row.get("time", "").lower() not in _UNKNOWN:
        raise InputError(f"cannot read the time {row['time']!r}; write it like 2026-03-04 08:00")
    rate = _number(row, "sample_rate_hz", "hz", decimal)
    if rate is not None:
        check_rate(rate)
    return RawFile(
        name,
        time=to_time(time, order) if time else None,
        rpm=_number(row, "rpm", "rpm", decimal),
        sample_rate_hz=rate,
        label=row.get("label") or None,
    )


def _number(row: dict[str, str], column: str, unit: str, decimal: str | None) -> float | None:
    cell = row.get(column, "")
    if cell.lower() in _UNKNOWN:
        return None
    text = re.sub(r"[\s'\N{RIGHT SINGLE QUOTATION MARK}]", "", cell.lower().removesuffix(unit))
    if grouped := re.fullmatch(r"[1-9]\d{0,2}([.,])\d{3}", text):
        if decimal is None:
            raise InputError(
                f"{column} {cell!r} is ambiguous: it may have a thousands separator; "
                'set decimal to "." or "," in machine.toml'
            )
        text = text if grouped[1] == decimal else text.replace(grouped[1], "")
    elif grouped := re.fullmatch(r"\d{1,3}([.,])\d{3}(?!\1)[.,]\d+", text):
        text = text.replace(grouped[1], "")
    text = text.replace(",", ".")
    if not re.fullmatch(r"\+?(\d{1,9}\.?\d*|\.\d+)(e[-+]?0*\d)?", text):
        raise InputError(f"{column} {cell!r} is not a number of zero or more")
    return float(text)
