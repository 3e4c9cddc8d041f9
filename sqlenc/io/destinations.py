"""Where encoded rows go. Nothing stands under a destination's name until all of it is written."""

import os
import secrets
import shutil
import sys
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args

from sqlenc.compiler.facts import Kind
from sqlenc.compiler.plan import SOURCE, Plan, Shape
from sqlenc.engines.base import Table
from sqlenc.engines.grants import grant, grants_on
from sqlenc.engines.workspace import Workspace
from sqlenc.errors import DataError, listed, suggest
from sqlenc.io import guard, modes, results
from sqlenc.io.datafile import DataFile, is_file
from sqlenc.io.modes import Mode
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

    def lock(self, work: Workspace) -> bool:
        """Hold back its other writers. False if it had to wait, and so may not see what they wrote."""
        return True

    def check(self, work: Workspace, opened: Opened, held: guard.Held) -> None:  # noqa: B027
        """Refuse, before any work, what may not be written. `held` has the files that the caller has read."""

    def intent(self) -> tuple[str, str]:
        """For a dry run: what would be done, and to what."""
        return "return", "the rows"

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


def destination(
    out: Out, *, overwrite: bool, sparse: bool = False, mode: Mode | None = None, ids: Sequence[str] = ()
) -> Destination:
    if mode is not None:
        if mode not in get_args(Mode):
            raise DataError(f"There is no mode {mode!r}. {suggest(mode, get_args(Mode))}")
        if mode == "merge" and not ids:
            raise DataError("A merge finds rows by their id, and the spec has no `id`. Add one, or append or replace.")
        if not sparse:
            return Into(table_name(out, "A mode (--mode)"), mode, ids)
    if out is None and mode is None:
        return _Matrix() if sparse else _Returned()
    if sparse:
        raise DataError("A sparse matrix is returned, not written. Remove `out`, or use hash with `layout: sparse`.")
    if out == "-":
        return _StandardOutput()
    assert out is not None
    return _File(Path(out).expanduser(), overwrite) if is_file(out) else _Table(str(out), overwrite)


@contextmanager
def delivering(to: Destination | None) -> Iterator[None]:
    """Publishes once the transaction inside it has been committed."""
    try:
        yield
        if to:
            to.publish()
    finally:
        if to:
            to.discard()


def table_name(out: Out, what: str) -> str:
    if out is None or out == "-" or is_file(out):
        raise DataError(f"{what} needs a name in the database as `out` (--out), such as features.clicks.")
    return str(out)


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

    def intent(self) -> tuple[str, str]:
        return "replace" if self._file.final.exists() else "make", f"the file {self._file.final}"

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

    def intent(self) -> tuple[str, str]:
        return "print", "the rows on standard output"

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
        if not self._existing:
            refuse_file_name(work, self._name, self._table)

    def intent(self) -> tuple[str, str]:
        return "replace" if self._existing else "make", f"the table {self._table}"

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
        if self._existing:
            if work.d.transactional:  # on the others that list grants, those belong to the name
                for grants in grants_on(work.session, self._existing.namespace, [self._existing.name]).values():
                    grant(work.session, self._staged, grants)
            modes.forget_appends(work, self._existing)
        if statement := work.d.keep_staged(self._staged.sql(work.d)):  # as late as can be, or a kill would leave it
            work.session.query(statement, f"writing {self._table}")
        if self._existing:
            work.replace(self._existing, self._staged)
        elif not work.try_rename(self._staged, self._table):
            raise guard.already_exists(f"The table {self._table}")


class Into(Destination):
    """A table that is written into, and made only if it is not there."""

    needs_write = True

    def __init__(self, name: str, mode: Mode, ids: Sequence[str]) -> None:
        self._name, self._mode, self._ids, self._expected = name, mode, ids, False

    def lock(self, work: Workspace) -> bool:
        table = Table.parse(self._name, work.d)
        return work.lock(table.namespace, table.name.lower(), f"the table {table}")

    def check(self, work: Workspace, opened: Opened, held: guard.Held) -> None:
        self._table, source = Table.parse(self._name, work.d), opened.source
        if lacking := [repr(name) for name in self._ids if source.find(name) is None]:
            if self._mode == "merge":
                raise DataError(f"{source.label} lacks {listed(lacking)}, the id that a merge finds rows by. Add it.")
            self._ids = ()
        modes.require_mode(work, self._mode, has_id=bool(self._ids))
        self._existing = guard.check_into(work, self._table, opened, self._mode)
        if not self._existing:
            refuse_file_name(work, self._name, self._table)

    def intent(self) -> tuple[str, str]:
        if not self._existing:
            return "make", f"the table {self._table}"
        how = {"append": "rows to", "merge": "rows by id into", "replace": "all the rows of"}[self._mode]
        return self._mode, f"{how} the table {self._table}"

    def prepare(self, work: Workspace, opened: Opened) -> Shape:
        if self._existing and self._mode == "replace":  # only reading a source shows what its functions read
            guard.check_ties(work, self._existing, among=("read",))
        return "table"

    def expect(self, work: Workspace, opened: Opened, plan: Plan) -> None:
        if not self._expected:
            self.expect_columns(
                work, opened, plan.kept, {each.name: each.kind for each in plan.columns}, bool(plan.width)
            )
        self._expected = True

    def expect_columns(
        self, work: Workspace, opened: Opened, kept: Sequence[str], encoded: Mapping[str, Kind], is_sparse: bool
    ) -> None:
        source, position = opened.source, dict[str, Kind](row="integer") if is_sparse and not kept else {}
        if self._existing:
            columns = {**position, **{name: source.columns[name] for name in kept}, **encoded}
            modes.require_columns(work, self._existing, columns, [*map(source.require, self._ids), *encoded])

    def write(self, work: Workspace, opened: Opened, plan: Plan) -> int:
        self.expect(work, opened, plan)
        d, staged = work.d, modes.stage(work, "output", results.select(work, plan))
        if (table := self._existing) is None:
            work.create_schema((table := self._table).namespace)
            work.session.query(d.create_table(table.sql(d), d.sql.writing.no_rows(staged.sql(d))), f"creating {table}")
            modes.forget_appends(work, work.keep(table))
        self._insertion = insertion = modes.Insertion(work, staged, table, self._mode)
        if self._mode == "replace":
            insertion.replace()
        elif self._ids:
            insertion.by_id({name: opened.source.kind(name) for name in self._ids}, unique=not plan.width)
        else:
            insertion.once()
        return insertion.rows

    def lags(self, work: Workspace) -> bool:
        return not work.d.transactional

    def commit(self, work: Workspace) -> None:
        self._insertion.run()
        work.settle()
        if self._existing and self._mode == "replace":
            modes.forget_appends(work, self._existing)


def refuse_file_name(work: Workspace, name: str, table: Table) -> None:
    """train.parqet could be a table of the schema `train`. In a schema that has tables, so could features.cv."""
    if not table.namespace or name.endswith(('"', "`")):
        return
    stem, _, ending = name.rpartition(".")
    is_schema = bool(work.session.tables(table.namespace))
    near = get_close_matches(ending.lower(), _ENDINGS, 1, 0.66 if len(ending) == 3 else 0.8)
    if near == ["parquet"] or (not is_schema and (near or ending.lower() in _OTHER_ENDINGS or is_file(stem))):
        meant = f"{stem}.{near[0]}" if near else stem if is_file(stem) else f"{stem}.parquet"
        raise DataError(
            f"{name} looks like a file, in a format that sqlenc does not write. Did you mean {meant}? "
            f'For a table, quote its name: {stem}."{ending}".'
        )
