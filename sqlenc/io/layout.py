"""Finds a CSV file's header. DuckDB sniffs only the delimiter, as its choice of header can pass over rows unseen."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from sqlenc.compiler.names import Namer
from sqlenc.engines.base import log
from sqlenc.engines.duck import DuckSession
from sqlenc.errors import DataError
from sqlenc.io.datafile import DataFile
from sqlenc.io.reading import Reading

_LINES = 100  # that are looked at


@dataclass(frozen=True)
class Layout:
    delimiter: str
    skip: int  # lines above the header
    names: list[str]
    unnamed: list[str]  # those of the names that stand for an empty heading


@dataclass(frozen=True)
class _Row:
    line: int  # from 0
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell.strip() for cell in self.cells if cell.strip()]


def find_layout(session: DuckSession, file: DataFile, reading: Reading) -> Layout:
    sql, skip, what = session.dialect.sql.files, reading.skip or 0, f"reading {file}"
    lines = [f"{line or ''}\n" for (line,) in session.query(sql.first_lines(file, reading.codec, skip, _LINES), what)]
    written = [place for place, line in enumerate(lines) if line.strip()]
    if not written:
        raise DataError(f"{file} is empty{f' after line {skip}' if skip else ''}. It needs a header and rows.")
    delimiter = reading.delimiter or file.delimiter
    if not reading.delimiter:
        # The delimiter is sniffed from below any title. One that the header lacks is a part of some value.
        commonest = max(",;|\t", key=lambda mark: sum(mark in line for line in lines))
        start = next((place for place in written if commonest in lines[place]), written[0])
        ((sniffed,),) = session.query(sql.delimiter(file, reading.codec, skip + start), what)
        if len(_header(_rows(file, lines, sniffed), reading).cells) > 1:
            delimiter = sniffed
    rows = _rows(file, lines, delimiter)
    header = _header(rows, reading)
    if header is not rows[0]:
        log.warning("%s: the header is taken to be line %d. If it is not, use --skip.", file, skip + header.line + 1)
    table = rows[rows.index(header) :]
    if all(cell.startswith(" ") for row in table for cell in row.cells[1:]) and len(header.cells) > 1:
        delimiter += " "
        header = _header(_rows(file, lines, delimiter), reading)
    headings = [cell.strip() for cell in header.cells]
    refuse_repeats(f"{file}, line {skip + header.line + 1}", list(filter(None, headings)))
    namer = Namer(headings)
    names = [heading or namer.claim(f"column_{place}") for place, heading in enumerate(headings, 1)]
    return Layout(delimiter, skip + header.line, names, [name for name in names if name not in headings])


def refuse_repeats(where: str, names: Sequence[str]) -> None:
    counts = Counter(name.casefold() for name in names)
    if repeated := [name for name in names if counts[name.casefold()] > 1]:
        raise DataError(f"{where}: more than one column is called {repeated[0]!r}, ignoring case. Rename all but one.")


def _rows(file: DataFile, lines: Sequence[str], delimiter: str) -> list[_Row]:
    """The rows that hold something."""
    reader, rows, line = csv.reader(lines, delimiter=delimiter[0], skipinitialspace=len(delimiter) > 1), [], 0
    with suppress(csv.Error):  # at a field too long for this reader, the rows above it are enough
        for cells in reader:
            rows.append(_Row(line, cells))
            line = reader.line_num
    if not (rows := [row for row in rows if row.filled]):
        raise DataError(f"{file} has no header in its first lines. Add one, or say where it is with --skip.")
    return rows


def _header(rows: list[_Row], reading: Reading) -> _Row:
    """The first row, unless that begins a title: a few short rows above a row of names that fills the table."""
    width = Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]
    header = next((row for row in rows if 2 * len(row.filled) > width or not row.cells[0].strip()), rows[0])
    if reading.skip is not None or header is rows[0] or header is rows[-1]:
        return rows[0]
    are_names = not any(re.fullmatch(r"[-+.,\d]+", cell) for cell in header.filled)
    set_apart = header.line > rows[rows.index(header) - 1].line + 1
    return header if len(header.cells) == width and (set_apart or are_names) else rows[0]
