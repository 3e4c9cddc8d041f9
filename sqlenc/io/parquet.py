"""Parquet files. DuckDB scans them in place, and Arrow reads the few types that DuckDB would change."""

import base64
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

from sqlenc.compiler.names import Namer
from sqlenc.engines.base import Subquery
from sqlenc.engines.duck import DuckSession
from sqlenc.errors import DataError
from sqlenc.io.datafile import DAMAGED, DataFile, faults_of, folder_columns, refuse_repeats, require_same_columns
from sqlenc.io.spellings import Uses


@dataclass(frozen=True)
class Scan:
    """A SELECT of the rows of some files. `position`, `verbatim` and `orders` are those of a Source."""

    select: str
    position: str
    verbatim: dict[str, str] = field(default_factory=dict)
    types: dict[str, Any] = field(default_factory=dict)  # the Arrow types of columns that DuckDB holds in another
    orders: dict[str, list[Any]] = field(default_factory=dict)


def scan(session: DuckSession, pattern: str, files: Sequence[DataFile], uses: Uses, keys: Collection[str]) -> Scan:
    """The names in `uses` and `keys` are in folded case."""
    d, sql = session.dialect, session.dialect.sql.files
    columns, sizes, needs_arrow = [], [], False
    for file in files:
        with faults_of(f"{file} cannot be read as Parquet", DAMAGED):
            size, tree, is_exotic, arrow_schema = session.query(sql.parquet_footer(file), f"reading {file}")[0]
        sizes.append(size)
        columns.append(_top_level(tree))
        refuse_repeats(str(file), columns[-1])
        needs_arrow = needs_arrow or is_exotic or _has_duration_or_order(base64.b64decode(arrow_schema or b""))
    require_same_columns(files, columns)
    own, added = {name.lower() for name in columns[0]}, folder_columns(files, columns[0])
    if added and "file_index" in own:
        raise DataError(f"{pattern} has a column file_index, which DuckDB needs for reading folders. Rename it.")
    folders = []
    for name in added:
        values = [file.folders.get(name) for file in files]
        folders.append((name, values, all(v is None or re.fullmatch(r"0|-?[1-9][0-9]{0,17}", v) for v in values)))
    counted = "file_row_number" in own or ("file_index" in own and len(files) > 1)
    namer = Namer([*own, *added])
    position = namer.claim("row__number")
    # pandas saves an index that has no name as a column.
    indexes = [name for name in columns[0] if re.fullmatch(r"__index_level_\d+__", name) and name not in uses]
    select = sql.numbered_parquet(files, list(accumulate(sizes[:-1], initial=0)), indexes, folders, position, counted)
    if files[1:]:
        _check_union(session, files)
    if not needs_arrow:
        return Scan(select, position)

    import pyarrow as pa

    from sqlenc.io.frames import Frame

    exact, orders = _read_with_arrow(files, [name for name in columns[0] if name not in indexes])
    if not (names := exact.column_names):
        return Scan(select, position, orders=orders)

    def is_number(name: str) -> bool:
        """Such a column keeps DuckDB's reading for its use, and is passed on from a further column."""
        use, is_key = uses.get(name.casefold()), name.casefold() in keys
        is_counted = use in ("label", "number", "time") and not pa.types.is_floating(exact[name].type)
        return is_counted if is_key else use is not None

    frame, verbatim = Frame(exact), {name: namer.claim("exact") for name in names if is_number(name)}
    table = session.register(pa.table(frame.to_arrow(names, names)))
    select = sql.with_exact(select, table.sql(d), [name for name in names if name not in verbatim], verbatim)
    return Scan(select, position, verbatim, frame.types, orders)


def _top_level(tree: Sequence[tuple[str, int]]) -> list[str]:
    """The columns' names, from the name and the number of children of each node. DuckDB would rename a repeated one."""
    names, nested = [], 0
    for name, children in tree[1:]:
        if nested:
            nested -= 1
        else:
            names.append(name)
        nested += children
    return names


def _check_union(session: DuckSession, files: Sequence[DataFile]) -> None:
    """A column that holds floats in one file is read as floats from all."""
    d, sql = session.dialect, session.dialect.sql.files

    def types(files: Sequence[DataFile]) -> dict[str, str]:
        return session.types(Subquery((), str(files[0]), d.sql.select.everything(sql.parquet(files))))

    together = types(files)
    refuse_repeats(f"{files[0]} and the other files", list(together))  # DuckDB tells É from é
    floats = {name.casefold(): held for name, held in together.items() if held in ("float", "double")}
    for file in files if floats else ():
        for name, own in types([file]).items():
            merged = floats.get(name.casefold())
            is_exact = merged and re.search("int|decimal", own)
            if is_exact and (found := session.query(sql.rounded(file, name, own, merged), f"reading {file}")):
                raise DataError(
                    f"{file}: column {name!r} holds floats in another file, and as a float {found[0][0]} would be "
                    "rounded. Give the column one type in all the files."
                )


def _has_duration_or_order(schema: bytes) -> bool:
    """Whether a saved Arrow schema has a duration or an ordered dictionary. Importing Arrow to ask would be slow.

    It is a FlatBuffer, whose members are numbered as in Arrow's Message.fbs and Schema.fbs.
    """

    def number(at: int, size: int = 4) -> int:
        return int.from_bytes(schema[at : at + size], "little", signed=True)

    def member(pointer: int, index: int) -> int:
        """Where a member of the table at the end of a pointer is, or 0 if there is none."""
        table = pointer + number(pointer)
        offsets, entry = table - number(table), 4 + 2 * index
        offset = number(offsets + entry, 2) if pointer and entry < number(offsets, 2) else 0
        return offset and table + offset

    def byte(at: int) -> int:
        return at and number(at, 1)

    def search(pointer: int) -> bool:
        """In a list of Fields, member 2 is the type (18 for a duration), 4 the dictionary and 5 the children."""
        start = pointer + number(pointer)
        fields = range(start + 4, min(start + 4 + 4 * number(start), len(schema)), 4) if 0 < pointer < start else ()
        return any(
            byte(member(each, 2)) == 18 or byte(member(member(each, 4), 2)) or search(member(each, 5))
            for each in fields
        )

    return search(member(member(8, 2), 1))  # Message.header, then Schema.fields


def _read_with_arrow(files: Sequence[DataFile], names: Sequence[str]) -> tuple[Any, dict[str, list[Any]]]:
    """A table of the columns that DuckDB would change, and the levels of ordered columns where all files agree."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    from sqlenc.engines.conversions import is_beyond_duckdb
    from sqlenc.io.frames import Frame

    def is_changed(held: Any) -> bool:
        return is_beyond_duckdb(held) or held == pa.float16()

    spelled = {name.casefold(): name for name in names}
    try:
        schemas = [pq.read_schema(file.path) for file in files]
        changed = {each.name.casefold() for schema in schemas for each in schema if is_changed(each.type)}
        tables, orders = [], []
        for file, schema in zip(files, schemas, strict=True):
            own = {each.name: each.type for each in schema if each.name.casefold() in spelled}
            ordered = [name for name, held in own.items() if getattr(held, "ordered", False)]
            with pq.ParquetFile(file.path) as reader:
                table, levels = reader.read([name for name in own if name.casefold() in changed]), reader.read(ordered)
            tables.append(table.rename_columns([spelled[name.casefold()] for name in table.column_names]))
            orders.append({spelled[name.casefold()]: Frame(levels).order(name) for name in ordered})
        exact = pa.concat_tables(tables, promote_options="permissive")
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"Cannot read {files[0]}: {error}. Give each column one type in all the files.") from None
    agreed = {
        name: levels for name, levels in orders[0].items() if levels and all(o.get(name) == levels for o in orders)
    }
    return exact, agreed
