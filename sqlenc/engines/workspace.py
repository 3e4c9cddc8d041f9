"""Runs plans, and sees that what a run makes does not outlive it unless it should."""

import re
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from sqlenc.compiler.names import shorten
from sqlenc.compiler.plan import SOURCE, Plan, Select, Step
from sqlenc.engines.base import Session, Table, log
from sqlenc.engines.duck import Duck, DuckSession
from sqlenc.errors import DatabaseError, DataError

if TYPE_CHECKING:
    import pyarrow as pa

_SCRATCH = re.compile(r"sqlenc_tmp__([0-9a-f]{8})_[0-9a-f]{6}__.*", re.IGNORECASE)
ABANDONED_AFTER = 24 * 3600  # seconds; a younger scratch table or partial file may belong to a run that is still going


class Workspace:
    """The tables of one run. `refs` says which table each name in a plan stands for."""

    def __init__(self, session: Session, schema: tuple[str, ...]) -> None:
        self.session, self.schema, self.d = session, schema, session.dialect
        self.refs: dict[str, Table] = {}
        self.reads_source_once = False  # set for a source that may give other rows each time, and has no copy
        self.in_place = False  # set while a view is compiled: it reads the source itself, whatever rows that has
        self.is_dry = False  # set for a dry run, which may not even try things out
        self.gathered: pa.Table | None = None  # with coded keys, the rows that a result is selected from
        self._prefix = f"sqlenc_tmp__{int(time.time()):08x}_{secrets.token_hex(3)}__"
        self._scratch: dict[Table, None] = {}  # in the order in which they were named
        self._fleeting: set[Table] = set()  # the temporary ones among them, if the connection is about to close
        self._lasting: list[Table] = []
        self._displaced: set[Table] = set()  # scratch names that now hold an old destination, which may be a view

    @classmethod
    @contextmanager
    def open(cls, session: Session, schema: tuple[str, ...]) -> Iterator["Workspace"]:
        work = cls(session, schema)
        try:
            yield work
            work.settle()
            log.info("done", extra={"progress": (1, 1)})
            for table in reversed([each for each in work._scratch if each not in work._fleeting]):
                work.drop(table)
        except BaseException:
            work._undo()
            raise

    def _undo(self) -> None:
        """A rollback does this where there is one; the drops then fail or do no harm."""
        for table in reversed([*self._scratch, *self._lasting]):
            with suppress(DatabaseError):
                self.drop(table)

    @cached_property
    def local(self) -> DuckSession:
        """The DuckDB that reads and writes the run's files."""
        if isinstance(session := self.session, DuckSession):
            return session
        return session.cleanup.enter_context(Duck(None, session.memory_limit).session(write=False))

    def scratch_table(self, name: str, namespace: tuple[str, ...] | None = None) -> Table:
        """A free name, whose table is dropped when the run ends."""
        table = Table(self.schema if namespace is None else namespace, self.d.fold(shorten(self._prefix + name)))
        if table in self._scratch:  # a run may have two plans
            return self.scratch_table(name + "_2", namespace)
        self._scratch[table] = None
        return table

    def forget(self, table: Table) -> None:
        """Take back the name of a scratch table that could not be made."""
        del self._scratch[table]

    def keep(self, table: Table) -> Table:
        """Note a table that is dropped only if the run fails."""
        self._lasting.append(table)
        return table

    def settle(self) -> None:
        """From here on, a failure no longer takes back the tables to keep."""
        self._lasting.clear()

    def resolve(self, select: Select) -> str:
        return select.resolve(lambda name: self.refs[name].sql(self.d))

    def ask(self, sql: str) -> Sequence[Sequence[Any]]:
        return self.session.query(self.resolve(Select.parse(sql)), "examining the source")

    def count(self, table: Table) -> int:
        counted = self.d.sql.survey.measured(table.sql(self.d), [self.d.count("*")])
        return int(self.session.query(counted, f"counting the rows of {table}")[0][0])

    def run(self, plan: Plan) -> None:
        """Build the plan's steps and test its checks. `refs` must already name the tables of its fitted steps."""
        if self.reads_source_once and plan.result and plan.result.refs.count(SOURCE) > 1:
            raise DataError(
                "This model reads each row twice, and this source may give other rows the second time. "
                "Connect as a user who may create tables in the model's schema, so that sqlenc can copy it first."
            )
        last_use = {name: place for place, step in enumerate(plan.steps) for name in step.select.refs}
        last_use |= {name: len(plan.steps) for select in plan.finals for name in select.refs}
        for place, step in enumerate(plan.steps):
            log.info("building %s", step.name, extra={"progress": (place, len(plan.steps) + 1)})
            self._build(step)
            for earlier in plan.steps[:place]:
                if not (earlier.is_fitted or self.session.is_brief) and last_use.get(earlier.name) == place:
                    self.drop(self.refs[earlier.name])
        for check in plan.checks:
            if found := self.session.query(self.resolve(check.select), f"checking {check.name}"):
                raise DataError(check.message.replace("{found}", ", ".join(map(repr, found[0]))))
        log.info("encoding the rows", extra={"progress": (len(plan.steps), len(plan.steps) + 1)})

    def _build(self, step: Step) -> None:
        if step.is_fitted:
            table, create = self.keep(self.refs[step.name]), self.d.create_table
        else:
            table = self.scratch_table(step.name, () if "scratch" in self.session.temporary else None)
            self.refs[step.name], create = table, self.d.create_scratch
            if self.session.closes and "scratch" in self.session.temporary:
                self._fleeting.add(table)
        self.session.query(create(table.sql(self.d), self.resolve(step.select)), f"building {step.name}")
        self.tune(table, step.indexed)

    def tune(self, table: Table, keys: Sequence[str]) -> None:
        if statement := self.d.tune(table.sql(self.d), keys, f"sqlenc_{secrets.token_hex(8)}"):
            self.session.query(statement, f"indexing {table}")

    def upload(self, name: str, rows: "pa.RecordBatchReader") -> Table:
        """Local rows, as a scratch table."""
        table = self.scratch_table(name, () if "upload" in self.session.temporary else None)
        self.session.upload(table, rows)
        self.tune(table, ())
        return table

    def adopt(self, name: str, rows: "pa.Table") -> Table:
        """Local rows, for reading only. DuckDB reads them where they are, even from a read-only database."""
        return self.local.register(_in_batches(rows)) if self.session.is_local else self.upload(name, rows.to_reader())

    def create_schema(self, namespace: tuple[str, ...]) -> None:
        if namespace and not self.session.has_schema(namespace):
            schema = Table(namespace[:-1], namespace[-1]).sql(self.d)
            if statement := self.d.create_schema(schema):
                self.session.query(statement, f"creating the schema {namespace[-1]}")

    def drop(self, table: Table) -> None:
        self.session.query(self.d.drop_table(table.sql(self.d)), f"dropping {table}")
        if table in self._displaced:
            self.session.query(self.d.drop_view(table.sql(self.d)), f"dropping {table}")
        self._scratch.pop(table, None)

    def rename(self, table: Table, to: Table) -> None:
        """Fails if the new name is taken."""
        self.session.query(self.d.rename(table.sql(self.d), self.d.quote(to.name), to.sql(self.d)), f"renaming to {to}")
        self._scratch.pop(table, None)

    def try_rename(self, table: Table, to: Table) -> bool:
        """False if the new name is taken."""
        try:
            self.rename(table, to)
        except DatabaseError as error:
            if re.search(self.d.name_taken, str(error)):
                return False
            raise
        return True

    def replace(self, table: Table, by: Table) -> None:
        """Put the scratch table `by` in the place of an existing table, which is dropped only once that has worked."""
        d = self.d
        if exchange := d.exchange(table.sql(d), by.sql(d), self._spare(table).sql(d)):
            self.session.query(exchange, f"replacing {table}")
            self._displaced.add(by)
        elif d.transactional:
            self.drop(table)
            self.rename(by, table)
        else:
            aside = self.set_aside(table)
            try:
                self.rename(by, table)
            except BaseException:
                self.rename(aside, table)
                raise
            self._scratch[aside] = None

    def set_aside(self, table: Table) -> Table:
        """Rename a table of the user's, and return its new name."""
        self.rename(table, aside := self._spare(table))
        return aside

    def _spare(self, table: Table) -> Table:
        """It is not a scratch name, so that not even a killed run can lose the table."""
        return Table(table.namespace, self.d.fold(shorten(f"{table.name}_replaced_{secrets.token_hex(3)}")))

    def may_be_view(self, table: Table) -> bool:
        d = self.d
        if not (d.transactional or d.exchange("", "", "")):  # the others need not list their views
            return True
        return bool(self.session.query(d.views_named(table.namespace, table.name), f"examining {table}"))

    def view_definition(self, table: Table) -> str | None:
        """None if there is no such view, or the dialect cannot tell. It is empty for a user who may not see it."""
        select = self.d.view_definition(table.sql(self.d), table.namespace, table.name)
        found = self.session.query(select, f"examining {table}") if select else ()
        return str(found[0][0] or "") if found else None

    def lock(self, namespace: tuple[str, ...], name: str, what: str) -> bool:
        """Hold back the other writers of something. False if it had to wait, and so may not see what they wrote."""
        select = self.d.lock(namespace, name)
        return not select or bool(self.session.query(select, f"waiting for other writers of {what}")[0][0])

    def sweep(self, namespace: tuple[str, ...], names: Sequence[str]) -> None:
        """Drop the scratch tables, among `names`, of runs that were killed."""
        for name in names:
            if (found := _SCRATCH.fullmatch(name)) and time.time() - int(found[1], 16) > ABANDONED_AFTER:
                self.drop(Table(namespace, name))


def _in_batches(rows: "pa.Table") -> "pa.Table":
    """The same rows, without a copy. DuckDB gives each batch to one thread."""
    return rows.from_batches(rows.to_batches(min(max(len(rows) // 8, 8192), 122_880)), rows.schema)
