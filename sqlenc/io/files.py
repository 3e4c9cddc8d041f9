"""Data files, read and written by DuckDB."""

import re
import secrets
import shutil
import tempfile
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from sqlenc.compiler.facts import Source
from sqlenc.compiler.names import Namer
from sqlenc.engines.base import Table, log
from sqlenc.engines.duck import DuckSession
from sqlenc.errors import DatabaseError, DataError
from sqlenc.io import parquet
from sqlenc.io.datafile import DAMAGED, DataFile, faults_of, folder_columns, refuse_repeats, require_same_columns
from sqlenc.io.layout import find_layout, is_regular, regular_copy
from sqlenc.io.reading import Reading
from sqlenc.io.spellings import Field, TypeDetector, Uses

_SIGNATURES = {b"PK\x03\x04": "an Excel workbook or a zip archive", b"\xd0\xcf\x11\xe0": "an Excel workbook"}


def read(
    session: DuckSession,
    pattern: str,
    files: Sequence[DataFile],
    reading: Reading,
    uses: Uses,
    keys: Collection[str],
    *,
    verbatim: bool,
    may_be_empty: bool,
) -> tuple[Table, Source, dict[str, Any]]:
    """A view of the files that `pattern` names, until the session ends, with its columns and the scan's Arrow `types`.

    `verbatim` asks for kept columns as they are spelled.
    """
    if not files:
        fix = "Download it first: only local files are read." if "://" in pattern else "Check the path."
        raise DataError(f"There is no file {pattern}. {fix}")
    for file in files:
        if file.format != files[0].format:
            raise DataError(f"{pattern} matches files of two formats, {files[0]} and {file}. Narrow the pattern.")
        _check_start(file)
    keep_order(session)
    uses = {name.casefold(): use for name, use in uses.items()}
    if files[0].format == "parquet":
        scan = parquet.scan(session, pattern, files, uses, {name.casefold() for name in keys})
    else:
        with tempfile.TemporaryDirectory(prefix="sqlenc-") as folder:
            scan = _load_text(session, pattern, files, reading, uses, verbatim, may_be_empty, Path(folder))
        for file in files:
            file.verify_unchanged()
    d = session.dialect
    view = _temporary(session, d.drop_view)
    session.query(d.create_view(view.sql(d), scan.select), f"reading {pattern}")
    hidden = {scan.position, *scan.verbatim.values()}
    columns = {name: kind for name, kind in session.columns(view).items() if name not in hidden}
    source = Source(pattern, columns, scan.position, scan.verbatim, forms=session.forms(view), orders=scan.orders)
    return view, source, scan.types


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


def keep_order(session: DuckSession) -> None:
    """A caller's connection may have been told that the order of rows is of no account."""
    d = session.dialect
    if not session.query(d.sql.files.keeps_order, "reading a setting")[0][0]:
        session.query(d.configure("preserve_insertion_order", "true"), "keeping the order of rows")
        _undo_later(session, d.configure("preserve_insertion_order", "false"))


def _temporary(session: DuckSession, drop: Callable[[str], str]) -> Table:
    table = Table((), f"sqlenc_file_{secrets.token_hex(6)}")
    _undo_later(session, drop(table.sql(session.dialect)))
    return table


def _readable_json(file: DataFile, reading: Reading, folder: Path, place: int) -> DataFile:
    """The file, or a copy of it in UTF-8 without a byte-order mark."""
    if reading.skip:
        raise DataError(f"{file} is JSON, which has no header. Remove --skip.")
    with file.open(reading.encoding) as text:
        start = text.read(1024)
        if file.extension != "json" and (array := re.match(r"\ufeff?\s*\[", start)):
            line = len(array[0].splitlines())
            raise DataError(
                f"{file}, line {line}: an array starts here. Name the file .json, or put an object on each line."
            )
        if not (reading.encoding or start.startswith("\ufeff")):
            return file
        with (path := folder / f"{place}.{file.extension}").open("w", encoding="utf-8", newline="") as copy:
            copy.write(start.removeprefix("\ufeff"))
            shutil.copyfileobj(text, copy)
    return DataFile(path)


def _load_text(
    session: DuckSession,
    pattern: str,
    files: Sequence[DataFile],
    reading: Reading,
    uses: Uses,
    verbatim: bool,
    may_be_empty: bool,
    folder: Path,
) -> parquet.Scan:
    """Loads every value as text, and then finds each column's type. Copies of the files may be made in `folder`."""
    d, sql = session.dialect, session.dialect.sql.files
    quoted: dict[str, bool] = {}  # for JSON, each key, and whether any of its values is a string
    readers = []
    if files[0].format == "csv":
        layouts = [find_layout(file, reading, uses.keys()) for file in files]
        require_same_columns(files, [layout.names for layout in layouts])
        names, unnamed = layouts[0].names, layouts[0].unnamed
        places = {name.casefold(): place for place, name in enumerate(names)}
        for number, (file, layout) in enumerate(zip(files, layouts, strict=True)):
            if not is_regular(file, reading, layout):
                file = regular_copy(file, reading, layout, folder / f"{number}.csv")
            readers.append(sql.csv(file, layout, [f"field_{places[name.casefold()]}" for name in layout.names]))
    else:
        readable = [_readable_json(file, reading, folder, place) for place, file in enumerate(files)]
        for file, copy in zip(files, readable, strict=True):
            with faults_of(file, "Every line must be one JSON object."):
                keys = session.query(sql.json_keys(copy), f"reading {file}")
            quoted |= {name: has_text or quoted.get(name, False) for name, has_text in keys}
        if not quoted:
            raise DataError(f"{files[0]} is empty, or holds no JSON objects. Every line must be one object.")
        names, unnamed = list(quoted), []
        refuse_repeats(str(files[0]), names)
        readers = [sql.json(file, names) for file in readable]

    added = folder_columns(files, names)
    fields = [
        Field(name, f"field_{place}", uses.get(name.casefold()), quoted.get(name))
        for place, name in enumerate([*names, *added])
    ]
    table = _temporary(session, d.drop_table).sql(d)
    session.query(d.define_table(table, {each.column: d.text_type for each in fields}, True), f"reading {pattern}")
    read = names if quoted else [each.column for each in fields[: len(names)]]
    for file, reader in zip(files, readers, strict=True):
        with faults_of(file, DAMAGED):
            session.query(sql.load(table, reader, read, [file.folders.get(name) for name in added]), f"reading {file}")
    table, first = _rows_of_data(session, pattern, table, fields[: len(names)], may_be_empty)

    typed = TypeDetector(session, table, first, pattern, reading).detect(fields)
    # A delimiter at the end of every line makes a column with neither name nor values.
    named = {each.name: how for each, how in typed.items() if not (how.is_empty and each.name in unnamed)}
    namer = Namer(named)
    position, columns, spelled = namer.claim("row__number"), [(name, how.value) for name, how in named.items()], {}
    for place, (name, how) in enumerate(named.items()):
        if how.is_rounded or (verbatim and how.value != how.spelled):
            spelled[name] = namer.claim(f"spelled__{place}")
            columns.append((spelled[name], how.spelled))
    return parquet.Scan(sql.typed(table, columns, first, position), position, spelled)


def _rows_of_data(
    session: DuckSession, pattern: str, table: str, fields: Sequence[Field], may_be_empty: bool
) -> tuple[str, int]:
    """The table without the bare delimiters that spreadsheets save for empty rows, and its first rowid."""
    d, sql, columns = session.dialect, session.dialect.sql.files, [each.column for each in fields]
    rows, filled, first, last = session.query(sql.extent(table, columns), f"reading {pattern}")[0]
    # In JSON, in one column, and where every column is a category, a row without values is still a row.
    may_be_blank = (
        fields[0].quoted is not None or not fields[1:] or all(f.use in ("category", "hashed", "text") for f in fields)
    )
    if not (may_be_empty or (rows if may_be_blank else filled)):
        raise DataError(f"{pattern} has a header but no rows. Check the step that made it.")
    if filled < rows and not may_be_blank:
        log.warning("%s: left out the rows that hold only delimiters (%s).", pattern, f"{rows - filled:,}")
        shorter = _temporary(session, d.drop_table).sql(d)
        session.query(d.create_scratch(shorter, sql.filled_rows(table, columns)), f"reading {pattern}")
        session.query(d.drop_table(table), f"reading {pattern}")
        return _rows_of_data(session, pattern, shorter, fields, may_be_empty)
    if re.fullmatch(r"(?i)(grand )?totals?:?", last or ""):
        log.warning("%s: the last row starts with %r, and is read as data. If it is a total, remove it.", pattern, last)
    return table, first or 0
