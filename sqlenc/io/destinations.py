"""Where encoded rows go. Nothing stands under a destination's name until all of it is written."""

import os
import secrets
import shutil
import sys
import tempfile
from abc import ABC, abstractmethod
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from sqlenc.compiler.plan import SOURCE, Plan, Shape
from sqlenc.engines.base import Table
from sqlenc.engines.workspace import Workspace
from sqlenc.errors import DataError
from sqlenc.io import guard, results
from sqlenc.io.datafile import DataFile, is_file
from sqlenc.io.partial import PartialFile
from sqlenc.io.sources import Opened

Out = str | os.PathLike[str] | None

_ENDINGS = ("parquet", "csv", "tsv", "jsonl")
_OTHER_ENDINGS = ("arrow", "avro", "db", "duckdb", "gz", "h5", "html", "npy", "npz", "orc", "pickle", "pkl", "sqlite")


class Destination(ABC):
    """Its methods are called in the order in which they stand here; `discard` always is."""

    needs_write = False  # to the database
    carries_kept = True  # whether kept columns go through the engine
    is_text = False

    def check(self, work: Workspace, opened: Opened, held: guard.Held) -> None:  # noqa: B027
        """Refuse, before any work, what may not be written. `held` has the files that the caller has read."""

    def prepare(self, work: Workspace, opened: Opened) -> Shape:
        """Get ready, and say what shape of result is needed."""
        return "ordered"

    def expect(self, work: Workspace, opened: Opened, plan: Plan) -> None:  # noqa: B027
        """Refuse, before the plan is run, a result that does not suit it."""

    @abstractmethod
    def write(self, work: Workspace, opened: Opened, plan: Plan) -> Any:
        """Write the result aside, and return what the caller gets."""

    def lags(self, work: Workspace) -> bool:
        """Whether a kill could leave its old rows beside a new model."""
        return False

    def commit(self, work: Workspace) -> None:  # noqa: B027
        """The last step inside the transaction."""

    def publish(self) -> None:  # noqa: B027
        """The step after it."""

    def discard(self) -> None:  # noqa: B027
        """Remove whatever was not published."""


def destination(out: Out, *, overwrite: bool, sparse: bool = False) -> Destination:
    if out is None:
        return _Matrix() if sparse else _Returned()
    if sparse:
        raise DataError("A sparse matrix is returned, not written. Remove `out`, or use hash with `layout: sparse`.")
    if out == "-":
        return _StandardOutput()
    return _File(Path(out).expanduser(), overwrite) if is_file(out) else _Table(str(out), overwrite)


class _Returned(Destination):
    """A frame of the source's kind; pandas for a file or table."""

    carries_kept = False

    def prepare(self, work: Workspace, opened: Opened) -> Shape:
        return "ordered" if opened.frame is None else "beside"

    def write(self, work: Workspace, opened: Opened, plan: Plan) -> Any:
        return results.as_frame(work, opened, plan)


class _Matrix(Destination):
    """A SciPy sparse matrix of the encoded columns."""

    carries_kept = False

    def prepare(self, work: Workspace, opened: Opened) -> Shape:
        if opened.source.position is None:
            raise DataError("The rows of a table have no order for a matrix to follow. Give a frame or a file.")
        return "matrix"

    def write(self, work: Workspace, opened: Opened, plan: Plan) -> Any:
        return results.as_matrix(work, plan)


class _File(Destination):
    """A new file takes its name before the model is stored, so that the loser of a race for the name stores none."""

    def __init__(self, path: Path, overwrite: bool) -> None:
        self._file, self.is_text = PartialFile(path, overwrite=overwrite), DataFile(path).format == "csv"
        self._provisional = False

    def check(self, work: Workspace, opened: Opened, held: guard.Held) -> None:
        guard.check_file(self._file.final, {**held, **guard.held_files(work, opened)}, overwrite=self._file.overwrite)

    def write(self, work: Workspace, opened: Opened, plan: Plan) -> int:
        with self._file.writing() as path:
            return results.to_file(work, opened, plan, path, self._file.final)

    def lags(self, work: Workspace) -> bool:
        return self._file.overwrite

    def commit(self, work: Workspace) -> None:
        if not self._file.overwrite:
            self._file.publish()
            self._provisional = True

    def publish(self) -> None:
        self._provisional = False
        if self._file.overwrite:
            self._file.publish()

    def discard(self) -> None:
        if self._provisional:
            self._file.final.unlink(missing_ok=True)
        self._file.discard()


class _StandardOutput(_File):
    def __init__(self) -> None:
        super().__init__(Path(tempfile.gettempdir(), f"sqlenc-{secrets.token_hex(8)}.csv"), overwrite=False)

    def check(self, work: Workspace, opened: Opened, held: guard.Held) -> None:
        pass

    def commit(self, work: Workspace) -> None:
        pass

    def publish(self) -> None:
        with self._file.path.open(encoding="utf-8", newline="") as rows:
            shutil.copyfileobj(rows, sys.stdout)


class _Table(Destination):
    needs_write = True

    def __init__(self, name: str, overwrite: bool) -> None:
        self._name, self._overwrite = name, overwrite

    def check(self, work: Workspace, opened: Opened, held: guard.Held) -> None:
        self._table = Table.parse(self._name, work.d)
        self._existing = guard.check_table(work, self._table, opened, overwrite=self._overwrite)
        if self._table.namespace and not self._existing and not self._name.endswith(('"', "`")):
            _refuse_file_name(self._name, is_schema=bool(work.session.tables(self._table.namespace)))

    def prepare(self, work: Workspace, opened: Opened) -> Shape:
        if self._existing and work.refs[SOURCE] != opened.table:  # only reading a source shows what its functions read
            guard.check_ties(work, self._existing)
        work.create_schema(self._table.namespace)
        return "table"

    def write(self, work: Workspace, opened: Opened, plan: Plan) -> int:
        d, self._staged = work.d, work.scratch_table("output", self._table.namespace)
        work.session.query(d.create_staged(self._staged.sql(d), results.select(work, plan)), f"writing {self._table}")
        return work.count(self._staged)

    def lags(self, work: Workspace) -> bool:
        return bool(self._existing) and not work.d.transactional

    def commit(self, work: Workspace) -> None:
        if statement := work.d.keep_staged(self._staged.sql(work.d)):
            work.session.query(statement, f"writing {self._table}")
        if self._existing:
            work.replace(self._existing, self._staged)
        elif not work.try_rename(self._staged, self._table):
            raise guard.already_exists(f"The table {self._table}")


def _refuse_file_name(name: str, *, is_schema: bool) -> None:
    """train.parqet could be a table of the schema `train`. In a schema that has tables, so could features.cv."""
    stem, _, ending = name.rpartition(".")
    near = get_close_matches(ending.lower(), _ENDINGS, 1, 0.66 if len(ending) == 3 else 0.8)
    if near == ["parquet"] or (not is_schema and (near or ending.lower() in _OTHER_ENDINGS or is_file(stem))):
        meant = f"{stem}.{near[0]}" if near else stem if is_file(stem) else f"{stem}.parquet"
        raise DataError(
            f"{name} looks like a file, in a format that sqlenc does not write. Did you mean {meant}? "
            f'For a table, quote its name: {stem}."{ending}".'
        )
