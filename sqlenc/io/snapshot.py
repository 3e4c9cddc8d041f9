"""Makes every query of a run read the same rows, though the source samples at random or is being written to."""

import re
from collections.abc import Collection
from dataclasses import replace

from sqlenc.compiler.names import Namer
from sqlenc.compiler.plan import SOURCE
from sqlenc.engines.base import Subquery, Table, plain_type
from sqlenc.engines.workspace import Workspace
from sqlenc.errors import DatabaseError, DataError
from sqlenc.io.sources import Opened


def take_snapshot(work: Workspace, opened: Opened, needed: Collection[str] | None, *, into_table: bool) -> Opened:
    """Unless the engine keeps the source steady, a copy of the `needed` columns (None is all) takes its place."""
    session, d, table, source = work.session, work.d, opened.table, opened.source
    if table is None:
        return opened
    wanted = {name.casefold() for name in needed or ()}
    columns = [name for name in source.columns if name.casefold() in wanted] or list(source.columns)
    steady = d.is_steady(table.sql(d), table.namespace, table.name)
    if not (steady and session.query(steady, f"examining {table}")):
        if copy := _copy(work, table, columns):
            work.refs[SOURCE] = copy
        else:
            work.reads_source_once = work.may_be_view(table)
    if d.rewritten_tables:
        session.query(d.sql.select.nothing(work.refs[SOURCE].sql(d)), f"locking {table}")
        for (name,) in session.query(d.rewritten_tables, f"examining {table}"):
            raise DataError(f"The table {name} was emptied or replaced just as it was to be read. Run it again.")
    return _in_utc(work, opened, table, columns, into_table) if d.in_utc("") else opened


def _copy(work: Workspace, table: Table, columns: list[str]) -> Table | None:
    """None for a scorer who has no right to make a table."""
    session, d = work.session, work.d
    temporary = bool({"scratch", "upload"} & set(session.temporary))
    if d.transactional and d.nests_with and not (temporary or session.may_build):
        return None  # trying would end the transaction
    copy = work.scratch_table("snapshot", () if temporary else None)
    select = d.sql.snapshot.columns(table.sql(d), {name: d.sql.values.column(name) for name in columns})
    try:
        session.query((d.create_temporary if temporary else d.create_scratch)(copy.sql(d), select), f"reading {table}")
    except DatabaseError as error:
        if session.may_build or not re.search(d.no_right, str(error)):
            raise
        work.forget(copy)
        return None
    work.tune(copy, ())
    return copy


def _in_utc(work: Workspace, opened: Opened, table: Table, columns: list[str], into_table: bool) -> Opened:
    """For an engine that shows instants on the session's clock. Into a table, kept columns go as they are."""
    d, column = work.d, work.d.sql.values.column
    types = work.session.query(d.list_columns(table.sql(d), table.namespace, table.name), f"examining {table}")
    instants = [row[0] for row in types if row[0] in columns and re.fullmatch(d.zoned, plain_type(row[1]))]
    if not instants:
        return opened
    namer = Namer(opened.source.columns)
    verbatim = {name: namer.claim(f"instant__{place}") for place, name in enumerate(instants) if into_table}
    values = {name: d.in_utc(column(name)) if name in instants else column(name) for name in columns}
    values |= {hidden: column(name) for name, hidden in verbatim.items()}
    work.refs[SOURCE] = Subquery((), table.name, d.sql.snapshot.columns(work.refs[SOURCE].sql(d), values))
    return replace(opened, source=replace(opened.source, verbatim=verbatim))
