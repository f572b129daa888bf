"""Where the numbers are in delimited text: the separator, the decimal mark and the header."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from pdm_core.errors import BadFile

HEAD_LINES = 400  # title rows may take up most of these
_PROBE_LINES = 12
_NUMBER = re.compile(
    r"[-+\N{MINUS SIGN}]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE
)
_STAMP = re.compile(r"\d+[-/.]\d+[-/.]\d+([ T].*)?|\d+:\d\d.*")
_COMMA_NUMBER = re.compile(r"[-+]?\d+(,\d+)?(e[-+]?\d+)?", re.IGNORECASE)
_NO_INTEGER_PAIR = re.compile(r"-0,|.*,0\d|.*e|[^,]*$", re.IGNORECASE)
_FAILED_CELL = re.compile(r"#[a-z/0]+[!?]|#?n/?a|null|none|err(or)?|overflow", re.IGNORECASE)
_UNIT = re.compile(r"[(\[].*|[mu]?[gsv]|sec|mm?/s.{0,2}|", re.IGNORECASE)
DATE_THEN_CLOCK = re.compile(r"(\d[-/.]\d+[-/.]\d+) (?=\d+:\d)")


@dataclass(frozen=True)
class Layout:
    separator: str  # a space stands for any run of white space
    kinds: tuple[str, ...]  # of each column: number, stamp, text or empty

    def cells(self, line: str) -> list[str]:
        return _cells(line, self.separator)

    def holds_data(self, line: str) -> bool:
        """Whether a line starts as the data does. A damaged row counts, so that it is reported."""
        cells = self.cells(line)
        first = next(i for i, kind in enumerate(self.kinds) if kind in ("number", "stamp"))
        if first >= len(cells):
            return False
        kinds = tuple(map(_kind, cells))
        if kinds[first] == "empty":
            return "text" not in kinds
        others_fit = len(kinds) > first + 1 and kinds[first + 1 :] == self.kinds[first + 1 :]
        return bool(
            kinds[first] == self.kinds[first]
            or _FAILED_CELL.fullmatch(cells[first])
            or (others_fit and re.search(r"\d\W\d", cells[first]))
        )

    def first_row(self, lines: list[str]) -> int:
        """The index of the first line below the title and the header."""
        filled = (index for index, line in enumerate(lines) if self.cells(line))
        for index, following in pairwise(filled):
            cells, next_cells = self.cells(lines[index]), self.cells(lines[following])
            is_numbering = self._is_numbering(cells) and not all(
                cell.lstrip("-").isdigit() for cell in next_cells
            )
            # A lone number or date in the title has the header, or wider rows, below it.
            is_title = all(_kind(cell) in ("text", "empty") for cell in next_cells) or (
                len(self.kinds) > 1
                and self.separator not in lines[index].replace("\t", self.separator)
            )
            if self.holds_data(lines[index]) and not is_numbering and not is_title:
                return index
        raise BadFile("truncated: fewer than two rows of numbers")

    def names(self, above: list[str], has_row_numbers: bool) -> list[tuple[str, ...]]:
        """Each column's names, from the header rows (names, units) just above the data."""
        width = len(self.kinds)
        rows: list[list[str]] = []
        for line in reversed([line for line in above if self.cells(line)][-4:]):
            cells = self._header_cells(line.lstrip("#% "))
            if len(cells) == width - 1 and has_row_numbers and not line.endswith(self.separator):
                cells = ["", *cells]  # R and pandas give the row numbers no heading
            is_wide = len(cells) >= width or (len(cells) > 1 and self.separator != " ")
            if is_wide and not _states_values(cells):
                rows.append([*cells, *[""] * width][:width])
        # The row with the most different words names the columns; the nearest wins a tie.
        rows.sort(key=lambda row: -len({cell for cell in row if not _UNIT.fullmatch(cell)}))
        # A title like "Unit,g" is not about the second column.
        rows[1:] = [row for row in rows[1:] if not re.match(r"(?i).*unit", row[0])]
        return [tuple(row[index] for row in rows if row[index]) for index in range(width)]

    def _header_cells(self, line: str) -> list[str]:
        if self.separator != " ":
            return self.cells(line)
        words = re.findall(r'"[^"]*"|\S+(?: [(\[][^)\]]*[)\]])?', line)
        joined = re.sub(r"(?i)^date\s+time\b", "time", line).split()
        for cells in (words, joined, re.split(r"\s{2,}", line.strip())):
            if len(cells) == len(self.kinds):
                return [cell.strip('"') for cell in cells]
        return words if len(words) < len(self.kinds) else []

    def _is_numbering(self, cells: list[str]) -> bool:
        """Whether these are the headings 0, 1, 2 or 1, 2, 3 that a library writes by default."""
        cells = cells[1:] if cells[:1] == [""] else cells
        return len(self.kinds) > 1 and any(
            cells == [str(start + n) for n in range(len(cells))] for start in (0, 1)
        )


def find_layout(head: list[str], decimal: str | None) -> Layout:
    """Judge by the last of the first lines, which lie below any title."""
    filled = [line for line in head if line.strip(' \t,;|"')]
    if not filled:
        raise BadFile("empty file")
    body = filled[len(filled) // 2 :]
    probe = body[-3 * _PROBE_LINES :: 3] if len(body) > _PROBE_LINES else body
    separator = _separator(probe, body, filled, decimal)
    rows = [_cells(line, separator) for line in probe]
    width = Counter(map(len, rows)).most_common(1)[0][0]
    columns = list(zip(*(row for row in rows if len(row) == width), strict=True))
    kinds = tuple(Counter(map(_kind, column)).most_common(1)[0][0] for column in columns)
    if "number" not in kinds:
        raise BadFile(f"not a table of numbers: it has lines like {probe[-1][:40]!r}")
    if decimal is None:
        for column in columns:
            _refuse_grouped_digits(column)
    if separator != " " and probe[-1].rstrip(" ").endswith(separator):
        # Empty cells may stand below a column that ends early, such as a speed in the first row.
        starts = (_cells(line, separator) for line in filled[:50])
        widest = max((len(c) for c in starts if c and _kind(c[0]) == kinds[0]), default=0)
        kinds += ("empty",) * (min(widest, probe[-1].count(separator) + 1) - width)
    return Layout(separator, kinds)


def _separator(probe: list[str], body: list[str], lines: list[str], decimal: str | None) -> str:
    def most_have(mark: str) -> bool:
        return 2 * sum(mark in line.strip() for line in probe) > len(probe)

    if mark := next(filter(most_have, ";|\t"), None):
        return mark
    if not most_have(","):
        return next((mark for mark in ";\t" if probe[0].endswith(mark)), " ")
    words = [w for line in probe for w in line.strip(";").split() if not _STAMP.fullmatch(w)]
    if decimal == "." or 10 * sum(not _COMMA_NUMBER.fullmatch(w) for w in words) >= len(words):
        return ","
    # What is left reads like 12,345: one number with a decimal comma, or two whole numbers.
    alone = ";" if probe[0].endswith(";") else " "
    if decimal or len(probe[0].split()) > 1:
        return alone
    if sum(bool(_NO_INTEGER_PAIR.match(line.strip())) for line in body) > 1:
        return alone
    header = [line for line in lines if not _COMMA_NUMBER.fullmatch(line.strip())]
    if header and lines[0] == header[0]:
        return "," if "," in header[-1] else alone
    raise BadFile(
        f"{probe[0].strip()!r} is ambiguous: two columns, or one with a decimal comma; "
        'set decimal to "." or "," in machine.toml'
    )


def _states_values(cells: list[str]) -> bool:
    """Whether a row is a title like "Sample rate,25600"; headings may only number channels."""
    values = [cell for cell in cells if _kind(cell) in ("number", "stamp")]
    return not all(cell.isdigit() and len(cell) < 3 for cell in values)


def _refuse_grouped_digits(column: tuple[str, ...]) -> None:
    """Among values like 987, a 1.234 is more likely to be 1234 than a fraction."""
    grouped = [cell for cell in column if re.fullmatch(r"-?[1-9]\d?[.,]\d{3}", cell)]
    whole = [cell for cell in column if re.fullmatch(r"-?\d{1,3}", cell)] if grouped else []
    if len(grouped) + len(whole) == len(column) and any(abs(int(cell)) > 99 for cell in whole):
        raise BadFile(
            f"{grouped[0]!r} is ambiguous: it may have a thousands separator; "
            'set decimal to "." or "," in machine.toml'
        )


def _cells(line: str, separator: str) -> list[str]:
    """The cells of a line, without the empty ones at its end."""
    if separator == " ":
        cells = [cell.strip('"') for cell in DATE_THEN_CLOCK.sub(r"\1T", line).split()]
    elif '"' in line:
        cells = next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True))
    else:
        cells = line.split(separator)
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _kind(cell: str) -> str:
    if _NUMBER.fullmatch(cell):
        return "number"
    return "stamp" if _STAMP.fullmatch(cell) else "text" if cell else "empty"
