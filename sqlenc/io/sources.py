"""Opens a source, whether it is a table, a file or a frame, as a table that the engine can read."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from sqlenc.compiler.facts import Facts, Form, Kind, Source
from sqlenc.compiler.names import Namer
from sqlenc.compiler.plan import SOURCE
from sqlenc.engines.base import Session, Table
from sqlenc.engines.workspace import Workspace
from sqlenc.errors import DataError, suggest
from sqlenc.io import files
from sqlenc.io.datafile import DataFile, find, is_file
from sqlenc.io.reading import Reading
from sqlenc.io.spellings import Use, Uses
from sqlenc.spec import Spec

if TYPE_CHECKING:
    import pyarrow as pa

    from sqlenc.io.frames import Frame

Rows = Any  # a frame, or the name of a file or table

_FEW_VALUES = 10**6
_LOST_ON_UPLOAD = ("float32", "nanoseconds")
_USE_OF_KIND: dict[Kind, Use] = {"float": "label", "date": "time", "timestamp": "time"}


@dataclass(frozen=True)
class Opened:
    """A source, and what it was given as: a table, files or a frame."""

    source: Source
    table: Table | None = None
    files: Sequence[DataFile] = ()
    frame: "Frame | None" = None
    types: Mapping[str, Any] = field(default_factory=dict)  # the Arrow types of columns, which an engine may change
    rows: "pa.Table | None" = None  # the columns of a frame that were read

    def verify_unchanged(self) -> None:
        """Call it after the last query of the source, and before anything is stored. Each query reads Parquet anew."""
        for file in self.files:
            if file.format == "parquet":
                file.verify_unchanged()


def column_uses(spec: Spec, facts: Facts | None = None, *, scoring: bool = False) -> dict[str, Use]:
    """What each source column that the spec reads is for. A column fitted as text is read as text."""
    uses: dict[str, Use] = dict.fromkeys(spec.training_columns, "category")
    hashed = [name for encoding, feature in spec.features if encoding.hashes for name in feature.columns]
    uses |= dict.fromkeys(filter(None, [*hashed, *spec.ids, spec.training.group]), "hashed")
    special: dict[str | None, Use] = {spec.training.time: "time", spec.roles.weight: "number"}
    keys = {*spec.scoring_columns, *spec.measured("distinct"), *spec.ids}
    for name in set(spec.numbers) - keys:
        special.setdefault(name, "number")
    for target in spec.targets:
        special[target.column] = "category" if target.task == "multiclass" else "number" if target.task else "label"
    kinds = facts.kinds if facts else spec.types
    uses |= {name: _USE_OF_KIND[kind] for name, kind in kinds.items() if kind in _USE_OF_KIND}
    uses |= {name: use for name, use in special.items() if name and name in uses}
    split = [name for encoding, feature in spec.features if encoding.splits for name in feature.columns]
    texts = [
        name
        for name, kind in kinds.items()
        if kind == "text" and special.get(name) != "time" and name not in set(spec.numbers) - keys
    ]
    uses |= dict.fromkeys([*split, *texts], "text")
    scored = {*spec.scoring_columns, *spec.ids, spec.training.time if spec.spans and facts and facts.is_timed else None}
    derivation = spec.derivation(scoring=scoring)
    uses = {name: use for name, use in uses.items() if not scoring or name in scored or derivation.reads(name)}
    for column in derivation.columns.values():
        if column.origin:
            uses.setdefault(column.origin, "text" if column.clean else "time" if column.part else "number")
    derived = {name.casefold() for name in spec.derive}
    return {name: use for name, use in uses.items() if name.casefold() not in derived}


def open_source(
    work: Workspace,
    given: Rows,
    uses: Uses,
    reading: Reading | None = None,
    *,
    whole: bool = False,
    verbatim: bool = False,
    keys: Collection[str] | None = None,
    also: Callable[[str], bool] = lambda name: False,
    may_be_empty: bool = False,
) -> Opened:
    """Makes `given` the workspace's source. Of a frame, it reads the columns in `uses` and `also`, or the `whole`.

    `keys` are the columns in which a narrow float stands for its digits; by default, all that are used. A text file
    without rows is refused, unless it `may_be_empty`.
    """
    session, keys = work.session, uses if keys is None else keys
    if not isinstance(given, str | os.PathLike):
        return _open_frame(work, given, None if whole else list(uses), keys, also)
    if not is_file(given):
        work.refs[SOURCE] = table = _existing_table(session, str(given))
        source = Source(f"The table {table}", session.columns(table), table=table.name, forms=session.forms(table))
        return Opened(source, table)
    local, found = work.local, find(pattern := os.fspath(given))
    table, source, types = files.read(
        local, pattern, found, reading or Reading(), uses, keys, verbatim=verbatim, may_be_empty=may_be_empty
    )
    if local is not session:
        rows = local.stream(local.dialect.sql.select.everything(table.sql(local.dialect)))
        types = {each.name: each.type for each in rows.schema} | types
        table, source = _upload(work, rows, source, keys)
    work.refs[SOURCE] = table
    return Opened(source, files=found, types=types)


def _existing_table(session: Session, name: str) -> Table:
    wanted = Table.parse(name, session.dialect)
    if found := session.find(wanted):
        return found
    others = [each for each in session.tables(wanted.namespace) if not each.lower().startswith("sqlenc_")]
    hint = "Check the name and the database; a file's name needs its extension."
    raise DataError(f"There is no table {name}. {suggest(wanted.name, others) if others else hint}")


def _open_frame(
    work: Workspace, given: Rows, needed: list[str] | None, keys: Collection[str], also: Callable[[str], bool]
) -> Opened:
    import pyarrow as pa

    from sqlenc.io.frames import as_frame

    frame = as_frame(given)
    unread: dict[str, Kind] = dict.fromkeys(frame.names, "text")
    source = Source("The frame", unread, Namer(unread).claim("row__number"))
    names = frame.names if needed is None else list(dict.fromkeys(filter(None, map(source.find, needed))))
    names = list(dict.fromkeys([*names, *filter(also, frame.names)]))
    if "" in names:
        raise DataError("The frame has a column without a name, which SQL cannot hold. Name it, or drop it.")
    if len({name.lower() for name in names}) < len(names):
        raise DataError(
            "The frame has columns whose names differ only in case, which SQL cannot tell apart. Rename one."
        )
    columns = frame.to_arrow(names, set(map(source.find, keys)))
    rows = pa.table(columns | {source.position: pa.arange(0, len(frame))})
    forms: dict[str, Form] = {each.name: "float32" for each in rows.schema if pa.types.is_float32(each.type)}
    forms |= {each.name: "decimal" for each in rows.schema if pa.types.is_decimal(each.type) and each.type.scale}
    zoned = [each.name for each in rows.schema if each.type == pa.timestamp("ns", "UTC")]
    forms |= dict.fromkeys(zoned, "nanoseconds")
    source = replace(source, forms=forms, orders={name: order for name in names if (order := frame.order(name))})
    if work.session.is_local:
        work.local.is_brief = len(frame) * len(names) < _FEW_VALUES
    table, source = (
        (work.adopt(SOURCE, rows), source) if work.session.is_local else _upload(work, rows.to_reader(), source, keys)
    )
    work.refs[SOURCE] = table
    kinds = dict(zip(rows.column_names, work.session.columns(table).values(), strict=True))  # some engines change case
    source = replace(source, columns={name: kinds.get(name, "text") for name in unread})
    return Opened(source, frame=frame, types=frame.types, rows=rows)


def _upload(
    work: Workspace, rows: "pa.RecordBatchReader", source: Source, keys: Collection[str]
) -> tuple[Table, Source]:
    """Not every engine has 32-bit floats, so keys of that type become the doubles of their digits on the way."""
    from sqlenc.engines.conversions import with_doubles

    narrow = {name for name, form in source.forms.items() if form == "float32"}
    table = work.upload(SOURCE, with_doubles(rows, narrow.intersection(map(source.find, keys))))
    return table, replace(
        source, forms={name: form for name, form in source.forms.items() if form not in _LOST_ON_UPLOAD}
    )
