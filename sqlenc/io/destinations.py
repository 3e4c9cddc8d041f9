"""Where encoded rows go. Nothing stands under a destination's name until all of it is written."""

import os
import secrets
import shutil
import sys
import tempfile
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from sqlenc.compiler.plan import Plan, Shape
from sqlenc.engines.base import Table
from sqlenc.engines.workspace import Workspace
from sqlenc.errors import DataError
from sqlenc.io import files, results
from sqlenc.io.partial import PartialFile
from sqlenc.io.sources import Opened

Out = str | os.PathLike[str] | None


class Destination(ABC):
    """Its methods are called in the order in which they stand here; `discard` always is."""

    needs_write = False  # to the database
    carries_kept = True  # whether kept columns go through the engine
    is_text = False

    @abstractmethod
    def prepare(self, work: Workspace, opened: Opened) -> Shape:
        """Refuse early what cannot be written, and say what shape of result is needed."""

    @abstractmethod
    def write(self, work: Workspace, opened: Opened, plan: Plan) -> Any:
        """Write the result aside, and return what the caller gets."""

    def commit(self, work: Workspace) -> None:  # noqa: B027
        """The last step inside the transaction."""

    def publish(self) -> None:  # noqa: B027
        """The step after it."""

    def discard(self) -> None:  # noqa: B027
        """Remove whatever was not published."""


def destination(out: Out, *, overwrite: bool, sparse: bool) -> Destination:
    if out is None:
        return _Matrix() if sparse else _Returned()
    if sparse:
        raise DataError("A sparse matrix is returned, not written. Remove `out`, or use hash with `layout: sparse`.")
    if out == "-":
        return _StandardOutput()
    return _File(Path(out).expanduser(), overwrite) if files.is_file(out) else _Table(str(out), overwrite)


class _Returned(Destination):
    """A frame of the source's kind; pandas for a file or table."""

    carries_kept = False

    def prepare(self, work: Workspace, opened: Opened) -> Shape:
        return "ordered" if opened.frame is None else "beside"

    def write(self, work: Workspace, opened: Opened, plan: Plan) -> Any:
        return results.as_frame(work, opened, plan, self.prepare(work, opened))


class _Matrix(Destination):
    """A SciPy sparse matrix of the encoded columns."""

    carries_kept = False

    def prepare(self, work: Workspace, opened: Opened) -> Shape:
        if opened.source.position is None:
            raise DataError("The rows of a table have no order for a matrix to follow. Give a frame or a file.")
        return "compact"

    def write(self, work: Workspace, opened: Opened, plan: Plan) -> Any:
        return results.as_matrix(work, opened, plan)


class _File(Destination):
    def __init__(self, path: Path, overwrite: bool) -> None:
        self._file, self._overwrite, self.is_text = PartialFile(path), overwrite, files.is_text(path)

    def prepare(self, work: Workspace, opened: Opened) -> Shape:
        self._file.check(opened.paths, overwrite=self._overwrite)
        return "ordered"

    def write(self, work: Workspace, opened: Opened, plan: Plan) -> int:
        with self._file.writing() as path:
            return results.to_file(work, opened, plan, path, self._file.final)

    def publish(self) -> None:
        self._file.publish()

    def discard(self) -> None:
        self._file.discard()


class _StandardOutput(_File):
    def __init__(self) -> None:
        super().__init__(Path(tempfile.gettempdir(), f"sqlenc-{secrets.token_hex(8)}.csv"), overwrite=False)

    def publish(self) -> None:
        with self._file.path.open(encoding="utf-8", newline="") as rows:
            shutil.copyfileobj(rows, sys.stdout)


class _Table(Destination):
    needs_write = True

    def __init__(self, name: str, overwrite: bool) -> None:
        self._name, self._overwrite = name, overwrite

    def prepare(self, work: Workspace, opened: Opened) -> Shape:
        self._table = Table.parse(self._name, work.d)
        self._existing = work.session.find(self._table)
        if self._existing and opened.table and _may_be_same(work, self._existing, opened.table):
            raise DataError(f"{self._name} is the source, which is never replaced. Choose another destination.")
        if self._existing and not self._overwrite:
            raise DataError(
                f"The table {self._existing} already exists. "
                "Choose another name, or replace it with --overwrite (overwrite=True)."
            )
        work.create_schema(self._table.namespace)
        return "table"

    def write(self, work: Workspace, opened: Opened, plan: Plan) -> int:
        d, self._staged = work.d, work.scratch_table("output", self._table.namespace)
        work.session.query(d.create_staged(self._staged.sql(d), results.select(work, plan)), f"writing {self._table}")
        return work.count(self._staged)

    def commit(self, work: Workspace) -> None:
        if statement := work.d.keep_staged(self._staged.sql(work.d)):
            work.session.query(statement, f"writing {self._table}")
        if self._existing:
            work.replace(self._existing, self._staged)
        else:
            work.rename(self._staged, self._table)


def _may_be_same(work: Workspace, one: Table, other: Table) -> bool:
    """`clicks` and `public.clicks` can be one table. They are if a new table shows up in both schemas."""
    if one.name.casefold() != other.name.casefold():
        return False
    d, marker = work.d, work.scratch_table("marker", one.namespace)
    work.session.query(d.create_table(marker.sql(d), d.sql.select.one_row()), f"comparing {one} with {other}")
    return work.session.find(Table(other.namespace, marker.name)) is not None
