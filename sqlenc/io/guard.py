"""Decides whether a write may go ahead.

A command never replaces anything that it reads or holds, however it reaches it, nor a table that is tied to others.
Whatever else is in the way is replaced only with `overwrite`.
"""

import glob
import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from sqlenc.engines.base import Table
from sqlenc.engines.duck_views import reads_of
from sqlenc.engines.workspace import Workspace
from sqlenc.errors import DatabaseError, DataError
from sqlenc.io.sources import Opened

Held = Mapping[Path, str]  # files, each with what it is to the command

_OWN_TABLE = re.compile(r"sqlenc_(tmp__|appends__|\w+__v\d)", re.IGNORECASE)
# What each word of a dialect's `ties` says of a table.
_TIES = {
    "read": "is read by the source",
    "view": "is not a plain table",
    "partitioned": "is partitioned",
    "child": "is a partition or child of {}",
    "parent": "is the parent of {}",
    "needed": "is needed by {}",
    "referenced": "is needed by {}",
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
    if (existing := find_destination(work, table, opened)) is None:
        return None
    if not overwrite:
        raise DataError(f"{already_exists(f'The table {existing}')} To write into it, use --mode (mode=).")
    check_ties(work, existing)
    _refuse_if_read(work, existing, opened)
    return existing


def check_into(work: Workspace, table: Table, opened: Opened, mode: str) -> Table | None:
    """Returns the table that is there, and may be written into. The source may be a view of the rows that it lacks."""
    if (existing := find_destination(work, table, opened)) is None:
        return None
    ties = _ties(work, existing)
    if work.view_definition(existing) is not None:
        raise DataError(f"{existing} is a view. Give the name of a table to {mode}.")
    if "untransacted" in ties:
        raise DataError(
            f"{existing} is a {ties['untransacted']} table, which a failed write would leave half-written. "
            "Give it an engine that has transactions."
        )
    if "referenced" in ties and mode != "append":
        raise DataError(
            f"{existing} is needed by {ties['referenced']}, and a {mode} deletes rows. "
            "Append to it, or choose another destination."
        )
    if mode == "replace":
        _refuse_if_read(work, existing, opened)
    return existing


def find_destination(work: Workspace, table: Table, opened: Opened) -> Table | None:
    """What has the name now, unless that is a model's table or the source."""
    if _OWN_TABLE.match(table.name):
        raise DataError(f"Names like {table.name} are kept for the tables of stored models. Choose another name.")
    existing = work.session.find(table)
    if existing and opened.table and _same_table(work, existing, opened.table):
        raise _never(existing, "is the source")
    return existing


def _refuse_if_read(work: Workspace, existing: Table, opened: Opened) -> None:
    if any(_same_table(work, existing, each) for each in _reads(work, opened)) or (
        opened.table and _breaks_without(work, opened.table, existing)
    ):
        raise _never(existing, _TIES["read"])


def check_ties(work: Workspace, table: Table, among: Collection[str] = _TIES) -> None:
    """Refuse a table whose replacement would harm others, or could not be what it was."""
    ties = _ties(work, table)
    if tie := next((tie for tie in among if tie in ties), None):
        stays = tie in ("partitioned", "child", "needed") and (work.d.transactional or work.d.changes_rows)
        raise _never(table, _TIES[tie].format(ties[tie]), ", or replace its rows with --mode replace" if stays else "")


def _ties(work: Workspace, table: Table) -> dict[str, str]:
    select = work.d.ties(table.sql(work.d), table.namespace, table.name)
    return {row[0]: row[1] for row in work.session.query(select, f"examining {table}")} if select else {}


def already_exists(destination: object) -> DataError:
    return DataError(
        f"{destination} already exists. Choose another name, or replace it with --overwrite (overwrite=True)."
    )


def _never(destination: object, reason: str, way_out: str = "") -> DataError:
    return DataError(f"{destination} {reason}, so it is never replaced. Choose another destination{way_out}.")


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
    if work.is_dry:
        return one.namespace == other.namespace
    d, marker = work.d, work.scratch_table("marker", one.namespace)
    work.session.query(d.create_table(marker.sql(d), d.sql.select.one_row()), f"comparing {one} with {other}")
    found = work.session.find(Table(other.namespace, marker.name))
    work.drop(marker)
    return found is not None


def _breaks_without(work: Workspace, source: Table, table: Table) -> bool:
    """Where the catalog does not say what a view reads, it is tried for a moment with the table out of the way."""
    if work.d.traces_views or work.is_dry or not work.may_be_view(source):
        return False
    aside = work.set_aside(table)
    try:
        work.session.query(work.d.sql.select.nothing(source.sql(work.d)), f"examining {source}")
    except DatabaseError:
        return True
    finally:
        work.rename(aside, table)
    return False
