"""Makes every query of a run read the same rows, though the source samples at random or is being written to."""

import re
from collections.abc import Collection
from dataclasses import replace

from sqlenc.compiler.facts import Source
from sqlenc.compiler.names import Namer
from sqlenc.compiler.plan import SOURCE
from sqlenc.engines.base import Subquery, Table
from sqlenc.engines.workspace import Workspace
from sqlenc.errors import DatabaseError, DataError
from sqlenc.io.sources import Opened


def take_snapshot(
    work: Workspace, opened: Opened, needed: Collection[str] | None, *, scoring: bool, into_table: bool
) -> Opened:
    """Unless the engine keeps the source steady, a copy of the `needed` columns (None is all) takes its place."""
    session, d, table, source = work.session, work.d, opened.table, opened.source
    if table is None:
        return opened
    wanted = {name.casefold() for name in needed or ()}
    columns = [name for name in source.columns if name.casefold() in wanted] or list(source.columns)
    steady, types = d.is_steady(table.sql(d), table.namespace, table.name), {}
    if not (steady and session.query(steady, f"examining {table}")):
        types = {name: held for name, held in session.types(table).items() if name in columns}  # a copy may lose them
        if copy := copied(work, table, "snapshot", columns, scoring=scoring):
            work.refs[SOURCE] = copy
            # A kind that depends on the values must come from the very rows that are encoded.
            source = replace(source, columns={**source.columns, **session.kinds(copy, types)})
        else:
            work.reads_source_once = session.may_build or work.may_be_view(table)
    if d.rewritten_tables:
        session.query(d.sql.select.nothing(work.refs[SOURCE].sql(d)), f"locking {table}")
        for (name,) in session.query(d.rewritten_tables, f"examining {table}"):
            raise DataError(f"The table {name} was emptied or replaced just as it was to be read. Run it again.")
    return replace(opened, source=_in_utc(work, source, types, into_table))


def copied(work: Workspace, table: Table, name: str, columns: list[str] | None, *, scoring: bool) -> Table | None:
    """A copy of the `columns` (None is all). None for a scorer who cannot make one: scoring needs no right to write."""
    session, d = work.session, work.d
    if work.in_place:
        return None
    temporary = bool({"scratch", "upload"} & set(session.temporary))
    if d.transactional and not (temporary or session.may_build):
        return None  # trying would end the transaction
    copy = work.scratch_table(name, () if temporary else None)
    values = {d.quote(each): d.sql.values.column(each) for each in columns or ()}
    select = d.sql.select.rows(table.sql(d), "source", [], values) if columns else d.sql.derived.added(table.sql(d), {})
    try:
        session.query((d.create_temporary if temporary else d.create_scratch)(copy.sql(d), select), f"reading {table}")
    except DatabaseError:
        if d.transactional or not scoring:
            raise
        work.forget(copy)
        return None
    work.tune(copy, ())
    return copy


def _in_utc(work: Workspace, source: Source, types: dict[str, str], into_table: bool) -> Source:
    """For an engine that shows instants on the session's clock. Into a table, kept columns go as they are."""
    d, column = work.d, work.d.sql.values.column
    instants = [name for name, type_name in types.items() if re.fullmatch(d.zoned, type_name) and d.in_utc(name)]
    if not instants:
        return source
    namer = Namer(source.columns)
    verbatim = {name: namer.claim(f"instant__{place}") for place, name in enumerate(instants) if into_table}
    values = {d.quote(name): d.in_utc(column(name)) if name in instants else column(name) for name in types}
    values |= {d.quote(hidden): column(name) for name, hidden in verbatim.items()}
    work.refs[SOURCE] = Subquery((), SOURCE, d.sql.select.rows(work.refs[SOURCE].sql(d), "source", [], values))
    return replace(source, verbatim=verbatim)
