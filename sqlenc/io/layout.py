"""Finds a CSV file's header and delimiter. DuckDB's own choice of header can pass over rows of data in silence."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from sqlenc.compiler.names import Namer
from sqlenc.engines.base import log
from sqlenc.errors import DataError
from sqlenc.io.datafile import DataFile, refuse_repeats
from sqlenc.io.reading import Reading

_LINES = 100  # that are looked at


@dataclass(frozen=True)
class Layout:
    delimiter: str
    skip: int  # lines above the first row of data
    names: list[str]
    unnamed: list[str]  # those of the names that stand for an empty heading


@dataclass(frozen=True)
class _Row:
    start: int  # its first line, from 0
    lines: list[str]
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell.strip() for cell in self.cells if cell.strip()]

    def matches(self, wanted: Set[str]) -> int:
        return len(wanted & {cell.casefold() for cell in self.filled})


def find_layout(file: DataFile, reading: Reading, wanted: Set[str]) -> Layout:
    """`wanted` has the names of the columns that the spec reads, in folded case."""
    skip = reading.skip or 0
    with file.open(reading.encoding) as text:
        lines = [line.removeprefix("\ufeff") for line in islice(text, skip, skip + _LINES)]

    def table(delimiter: str) -> list[_Row]:
        rows = [row for row in _rows(lines, delimiter) if row.filled]
        return rows[rows.index(_header(rows, wanted)) :] if rows and reading.skip is None else rows

    def merit(delimiter: str) -> tuple[int, ...]:
        """The spec's columns that it finds, then the rows that it splits as it does the header, then the columns."""
        if not (rows := table(delimiter)):
            raise DataError(f"{file} is empty{f' after line {skip}' if skip else ''}. It needs a header and rows.")
        width = len(rows[0].cells)
        return rows[0].matches(wanted), sum(len(row.cells) == width > 1 for row in rows), width

    delimiter = max(reading.delimiter or file.delimiter + ",;\t|", key=merit)
    # Outside quotes, is each delimiter followed by a space?
    unquoted = re.sub('"[^"]*"', "", "".join(line for row in table(delimiter + " ") for line in row.lines))
    if 0 < unquoted.count(delimiter) == unquoted.count(delimiter + " ") and table(delimiter)[0].cells[1:]:
        delimiter += " "
    header = table(delimiter)[0]
    line, headings = skip + header.start + 1, [cell.strip() for cell in header.cells]
    if any(row.filled for row in _rows(lines[: header.start], delimiter)):
        log.warning("%s: the header is taken to be line %d. If it is not, use --skip.", file, line)
    if "\0" in "".join(headings):
        raise DataError(f"{file}, line {line}: the header has NUL characters. If it is UTF-16, give --encoding.")
    refuse_repeats(f"{file}, line {line}", list(filter(None, headings)))
    namer = Namer(headings)
    names = [heading or namer.claim(f"column_{place}") for place, heading in enumerate(headings, 1)]
    return Layout(delimiter, line - 1 + len(header.lines), names, [name for name in names if name not in headings])


def _header(rows: list[_Row], wanted: Set[str]) -> _Row:
    """The row that names the spec's columns, below any shorter rows of title. Failing that, the first full row."""
    width = Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]
    used = len({place for row in rows for place, cell in enumerate(row.cells[:width]) if cell.strip()})
    full = next((row for row in rows if 2 * len(row.filled) > used or not row.cells[0].strip()), rows[0])
    above = rows[: rows.index(full)]
    are_names = not any(re.fullmatch(r"[-+.,\d]+", cell) for cell in full.filled)
    set_apart = above and full.start > above[-1].start + len(above[-1].lines)
    candidates = [full] if full is not rows[-1] and len(full.cells) == width and (set_apart or are_names) else []
    longest = 0
    for row in rows:
        if len(row.filled) > longest:
            candidates.append(row)
            longest = len(row.filled)
    return max(candidates, key=lambda row: row.matches(wanted))


def _rows(lines: Iterable[str], delimiter: str) -> Iterator[_Row]:
    """Each row, with the lines that hold it: a quoted field may span several."""
    held: list[str] = []

    def holding() -> Iterator[str]:
        for line in lines:
            held.append(line)
            yield line

    csv.field_size_limit(max(csv.field_size_limit(), 2**21))  # the longest row that DuckDB reads
    reader = csv.reader(holding(), delimiter=delimiter[0], skipinitialspace=len(delimiter) > 1)
    for cells in reader:
        yield _Row(reader.line_num - len(held), held.copy(), cells)
        held.clear()


def is_regular(file: DataFile, reading: Reading, layout: Layout) -> bool:
    """Whether DuckDB reads it as it is: UTF-8, with one line of header, one kind of line end and no line of spaces."""
    if reading.encoding or layout.skip > 1:
        return False
    with file.open(None) as text:
        while block := text.read(2**20) + text.readline():
            if any(re.search(rf"{end}[ \t]+(?![^\r\n])", end + block) for end in "\r\n" if end in block):
                return False
        return not isinstance(text.newlines, tuple)


def regular_copy(file: DataFile, reading: Reading, layout: Layout, path: Path) -> DataFile:
    """A copy that DuckDB reads, with the same values on the same lines."""
    with file.open(reading.encoding) as text, path.open("w", encoding="utf-8", newline="") as copy:
        copy.write(f"{layout.delimiter.join('x' * len(layout.names))}\n" * layout.skip)  # in place of title and header
        for row in _rows(islice(text, layout.skip, None), layout.delimiter):
            spelled = "".join(row.lines).rstrip("\r\n")
            is_blank = len(row.cells) == 1 < len(layout.names) and spelled.isspace()
            copy.write("\n" if is_blank else spelled + "\n")
    return DataFile(path)
