"""Decides whether a write may go ahead.

A command never replaces anything that it reads or holds, however it reaches it, nor a table that is tied to others.
Whatever else is in the way is replaced only with `overwrite`.
"""

import glob
import os
import re
from collections.abc import Mapping
from pathlib import Path

from sqlenc.engines.base import Table
from sqlenc.engines.duck_views import reads_of
from sqlenc.engines.workspace import Workspace
from sqlenc.errors import DatabaseError, DataError
from sqlenc.io.sources import Opened

Held = Mapping[Path, str]  # files, each with what it is to the command

_OWN_TABLE = re.compile(r"sqlenc_(tmp__|\w+__v\d)", re.IGNORECASE)
# What each word of a dialect's `ties` says of a table.
_TIES = {
    "read": "is read by the source",
    "view": "is not a plain table",
    "partitioned": "is partitioned",
    "child": "is a partition or child of {}",
    "parent": "is the parent of {}",
    "needed": "is needed by {}",
}


def held_files(work: Workspace, opened: Opened | None) -> Held:
    """The files of the source and of the database."""
    held = {file.path: "the source" for file in (opened.files if opened else ())}
    for pattern in (os.path.expanduser(str(each)) for each in _reads(work, opened)):
        found = [pattern, *glob.glob(pattern, recursive=True)] if re.search(r"\w", pattern) else []
        held |= {Path(name): "read by the source" for name in found if os.path.isfile(name)}
    if work.d.database_files:
        found = [name for (name,) in work.session.query(work.d.database_files, "listing the database's files")]
        held |= dict.fromkeys(map(Path, found), "part of the database")
    return {path.absolute(): role for path, role in held.items()}


def check_file(path: Path, held: Held, *, overwrite: bool) -> None:
    if (os.path.exists(path) and not path.is_file()) or not os.path.isdir(path.absolute().parent):
        raise DataError(f"Cannot write {path}: it must be a file in a folder that exists.")
    for other, role in held.items():
        if _same_file(path, other):
            raise _never(path, f"is {role}")
    if os.path.lexists(path) and not overwrite:
        raise already_exists(path)


def check_table(work: Workspace, table: Table, opened: Opened, *, overwrite: bool) -> Table | None:
    """Returns the table that is there, and may be replaced."""
    if _OWN_TABLE.match(table.name):
        raise DataError(f"Names like {table.name} are kept for the tables of stored models. Choose another name.")
    if (existing := work.session.find(table)) is None:
        return None
    if opened.table and _same_table(work, existing, opened.table):
        raise _never(existing, "is the source")
    if not overwrite:
        raise already_exists(f"The table {existing}")
    check_ties(work, existing)
    if any(_same_table(work, existing, each) for each in _reads(work, opened)) or (
        opened.table and _breaks_without(work, opened.table, existing)
    ):
        raise _never(existing, _TIES["read"])
    return existing


def check_ties(work: Workspace, table: Table) -> None:
    """Refuse a table whose replacement would harm others, or could not be what it was."""
    if select := work.d.ties(table.sql(work.d), table.namespace, table.name):
        ties = {row[0]: row[1] for row in work.session.query(select, f"examining {table}")}
        if tie := next((tie for tie in _TIES if tie in ties), None):
            raise _never(table, _TIES[tie].format(ties[tie]))


def already_exists(destination: object) -> DataError:
    return DataError(
        f"{destination} already exists. Choose another name, or replace it with --overwrite (overwrite=True)."
    )


def _never(destination: object, reason: str) -> DataError:
    return DataError(f"{destination} {reason}, so it is never replaced. Choose another destination.")


def _reads(work: Workspace, opened: Opened | None) -> set[Table]:
    return reads_of(work.session, opened.table) if opened and opened.table and work.session.is_local else set()


def _same_file(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)
    except OSError:  # a database's log exists only at times
        return one.name == other.name and os.path.realpath(one) == os.path.realpath(other)


def _same_table(work: Workspace, one: Table, other: Table) -> bool:
    """`clicks` and `public.clicks` can be one table. They are if a new table shows up in both schemas."""
    if one.name.casefold() != other.name.casefold():
        return False
    d, marker = work.d, work.scratch_table("marker", one.namespace)
    work.session.query(d.create_table(marker.sql(d), d.sql.select.one_row()), f"comparing {one} with {other}")
    found = work.session.find(Table(other.namespace, marker.name))
    work.drop(marker)
    return found is not None


def _breaks_without(work: Workspace, source: Table, table: Table) -> bool:
    """Where the catalog does not say what a view reads, it is tried for a moment with the table out of the way."""
    if work.d.traces_views or not work.may_be_view(source):
        return False
    aside = work.set_aside(table)
    try:
        work.session.query(work.d.sql.select.nothing(source.sql(work.d)), f"examining {source}")
    except DatabaseError:
        return True
    finally:
        work.rename(aside, table)
    return False
