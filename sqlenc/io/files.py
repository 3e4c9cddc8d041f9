"""Data files, read and written by DuckDB."""

import re
import secrets
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path

from sqlenc.compiler.facts import Source
from sqlenc.compiler.names import Namer
from sqlenc.engines.base import Table, log
from sqlenc.engines.duck import DuckSession
from sqlenc.errors import DatabaseError, DataError
from sqlenc.io.datafile import DataFile, faults_of, find, folder_columns, is_file, require_same_columns
from sqlenc.io.layout import find_layout, refuse_repeats
from sqlenc.io.reading import Reading
from sqlenc.io.spellings import Field, Typist, Use

__all__ = ["Opened", "Use", "is_file", "is_text", "paths", "read", "write"]

_POSITION = "row__number"
_SIGNATURES = {b"PK\x03\x04": "an Excel workbook or a zip archive", b"\xd0\xcf\x11\xe0": "an Excel workbook"}
_DAMAGED = "The file may be damaged or cut short; make it again."


@dataclass(frozen=True)
class Opened:
    table: Table
    source: Source


@dataclass(frozen=True)
class _Contents:
    """The columns of some text files, and the SQL that reads each file."""

    names: list[str]
    readers: list[str]
    unnamed: Sequence[str] = ()
    quoted: Mapping[str, bool] = field(default_factory=dict)  # see Field


def paths(pattern: str) -> list[Path]:
    """The files that a path or a glob names."""
    return [file.path for file in find(pattern)]


def read(session: DuckSession, pattern: str, reading: Reading, uses: Mapping[str, Use], *, verbatim: bool) -> Opened:
    """The rows of files, until the session ends. `verbatim` asks for kept columns as they are spelled."""
    files = find(pattern)
    if not files:
        fix = "Download it first: only local files are read." if "://" in pattern else "Check the path."
        raise DataError(f"There is no file {pattern}. {fix}")
    for file in files:
        if file.format != files[0].format:
            raise DataError(f"{pattern} matches files of two formats, {files[0]} and {file}. Narrow the pattern.")
        _check_start(file)
    _keep_order(session)
    if files[0].format == "parquet":
        return _read_parquet(session, pattern, files)
    contents = (_csv_contents if files[0].format == "csv" else _json_contents)(session, files, reading)
    return _read_text(session, pattern, files, contents, reading, uses, verbatim)


def is_text(path: Path) -> bool:
    """Whether a destination spells its values as text. Raises if its format is unknown."""
    return DataFile(path).format == "csv"


def write(session: DuckSession, select: str, path: Path, like: Path) -> int:
    """Write rows to `path`, in the format that the name `like` has, and return their number."""
    statement = session.dialect.sql.files.write(select, str(path.absolute()), DataFile(like))
    try:
        return int(session.query(statement, f"writing {like}")[0][0])
    except DatabaseError as error:
        if not re.search(r"IO Error|Permission|No space left", str(error)):
            raise
        with faults_of(f"Cannot write {like}", "Check the folder and its permissions."):
            raise


def _check_start(file: DataFile) -> None:
    try:
        with file.path.open("rb") as stream:
            start = stream.read(4)
    except OSError as error:
        raise DataError(f"Cannot read {file}: {error.strerror}. Check its permissions.") from None
    if start in _SIGNATURES:
        raise DataError(f"{file} is {_SIGNATURES[start]}, whatever its name says. Save or unpack it as CSV.")
    if not start and file.format != "json":
        raise DataError(f"{file} is empty. Check the step that made it.")


def _undo_later(session: DuckSession, statement: str) -> None:
    def undo() -> None:
        with suppress(DatabaseError):
            session.query(statement, "cleaning up")

    session.cleanup.callback(undo)


def _keep_order(session: DuckSession) -> None:
    """A caller's connection may have been told that the order of rows is of no account."""
    sql = session.dialect.sql.files
    if not session.query(sql.keeps_order, "reading a setting")[0][0]:
        session.query(sql.keep_order(True), "keeping the order of rows")
        _undo_later(session, sql.keep_order(False))


def _temporary(session: DuckSession, drop: Callable[[str], str]) -> Table:
    table = Table((), f"sqlenc_file_{secrets.token_hex(6)}")
    _undo_later(session, drop(table.sql(session.dialect)))
    return table


def _view(session: DuckSession, pattern: str, select: str, position: str, verbatim: Mapping[str, str]) -> Opened:
    d = session.dialect
    view = _temporary(session, d.drop_view)
    session.query(d.create_view(view.sql(d), select), f"reading {pattern}")
    hidden = {position, *verbatim.values()}
    columns = {name: kind for name, kind in session.columns(view).items() if name not in hidden}
    return Opened(view, Source(pattern, columns, position, verbatim))


def _read_parquet(session: DuckSession, pattern: str, files: Sequence[DataFile]) -> Opened:
    d, sql = session.dialect, session.dialect.sql.files
    columns, sizes = [], []
    for file in files:
        with faults_of(f"{file} cannot be read as Parquet", _DAMAGED):
            columns.append([name for name, _ in session.query(d.describe(sql.parquet([file])), f"reading {file}")])
            sizes += [session.query(sql.parquet_rows(file), f"reading {file}")[0][0]] if files[1:] else []
    require_same_columns(files, columns)
    own, added = {name.lower() for name in columns[0]}, folder_columns(files, columns[0])
    if added and "file_index" in own:
        raise DataError(f"{pattern} has a column file_index, which DuckDB needs for reading folders. Rename it.")
    folders = []
    for name in added:
        values = [file.folders.get(name) for file in files]
        folders.append((name, values, all(v is None or re.fullmatch(r"0|-?[1-9][0-9]{0,17}", v) for v in values)))
    counted = "file_row_number" in own or ("file_index" in own and len(files) > 1)
    position = Namer([*own, *added]).claim(_POSITION)
    select = sql.numbered_parquet(files, list(accumulate(sizes[:-1], initial=0)), folders, position, counted)
    return _view(session, pattern, select, position, {})


def _csv_contents(session: DuckSession, files: Sequence[DataFile], reading: Reading) -> _Contents:
    layouts = []
    for file in files:
        with faults_of(file, _DAMAGED):
            layouts.append(find_layout(session, file, reading))
    require_same_columns(files, [layout.names for layout in layouts])
    readers = [session.dialect.sql.files.csv(*pair, reading.codec) for pair in zip(files, layouts, strict=True)]
    return _Contents(layouts[0].names, readers, layouts[0].unnamed)


def _json_contents(session: DuckSession, files: Sequence[DataFile], reading: Reading) -> _Contents:
    sql = session.dialect.sql.files
    if reading.codec != "utf-8" or reading.skip:
        raise DataError(f"{files[0]} is JSON, which is always UTF-8 and has no header. Remove --encoding and --skip.")
    quoted: dict[str, bool] = {}
    for file in files:
        with faults_of(file, "Every line must be one JSON object, in UTF-8."):
            for name, is_quoted in session.query(sql.json_keys(file), f"reading {file}"):
                quoted[name] = quoted.get(name, False) or is_quoted
    if not quoted:
        raise DataError(f"{files[0]} is empty, or holds no JSON objects. Every line must be one object.")
    refuse_repeats(str(files[0]), list(quoted))
    return _Contents(list(quoted), [sql.json(file, list(quoted)) for file in files], quoted=quoted)


def _read_text(
    session: DuckSession,
    pattern: str,
    files: Sequence[DataFile],
    contents: _Contents,
    reading: Reading,
    uses: Mapping[str, Use],
    verbatim: bool,
) -> Opened:
    d, sql = session.dialect, session.dialect.sql.files
    added, use_of = folder_columns(files, contents.names), {name.casefold(): use for name, use in uses.items()}
    fields = [
        Field(name, f"field_{place}", use_of.get(name.casefold()), contents.quoted.get(name))
        for place, name in enumerate([*contents.names, *added])
    ]
    table = _temporary(session, d.drop_table).sql(d)
    session.query(sql.create(table, [each.column for each in fields]), f"reading {pattern}")
    for file, reader in zip(files, contents.readers, strict=True):
        with faults_of(file, _DAMAGED):
            constants = [file.folders.get(name) for name in added]
            session.query(sql.load(table, reader, contents.names, constants), f"reading {file}")
    table, first = _rows_of_data(session, pattern, table, fields[: len(contents.names)])

    typed = Typist(session, table, first, pattern, reading).decide(fields)
    # A delimiter at the end of every line makes a column with neither name nor values.
    named = {each.name: how for each, how in typed.items() if not (how.is_empty and each.name in contents.unnamed)}
    namer = Namer(named)
    position, columns, spelled = namer.claim(_POSITION), [(name, how.value) for name, how in named.items()], {}
    for place, (name, how) in enumerate(named.items()):
        if verbatim and how.value != how.spelled:
            spelled[name] = namer.claim(f"spelled__{place}")
            columns.append((spelled[name], how.spelled))
    return _view(session, pattern, sql.typed(table, columns, first, position), position, spelled)


def _rows_of_data(session: DuckSession, pattern: str, table: str, fields: Sequence[Field]) -> tuple[str, int]:
    """The table without the bare delimiters that spreadsheets save for empty rows, and its first rowid."""
    d, sql, columns = session.dialect, session.dialect.sql.files, [each.column for each in fields]
    rows, filled, first, last = session.query(sql.extent(table, columns), f"reading {pattern}")[0]
    # In JSON, in one column, and where every column is a category, a row without values is still a row.
    may_be_blank = (
        fields[0].quoted is not None or not fields[1:] or all(f.use in ("category", "hashed", "text") for f in fields)
    )
    if not (rows if may_be_blank else filled):
        raise DataError(f"{pattern} has a header but no rows. Check the step that made it.")
    if filled < rows and not may_be_blank:
        log.warning("%s: left out the rows that hold only delimiters (%s).", pattern, f"{rows - filled:,}")
        shorter = _temporary(session, d.drop_table).sql(d)
        session.query(d.create_scratch(shorter, sql.filled_rows(table, columns)), f"reading {pattern}")
        session.query(d.drop_table(table), f"reading {pattern}")
        return _rows_of_data(session, pattern, shorter, fields)
    if re.fullmatch(r"(?i)(grand )?totals?:?", last or ""):
        log.warning("%s: the last row starts with %r, and is read as data. If it is a total, remove it.", pattern, last)
    return table, first
