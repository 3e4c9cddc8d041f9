"""Views that score a table with whatever generation of a model is current.

Each has a note among the model's tables, which names it and its source. Whatever changes the model defines its views
anew, before the old tables are dropped. The note's name is also in the view's definition, so a view that someone has
since replaced is left alone.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from sqlenc.compiler.names import digest
from sqlenc.engines.base import Table, log
from sqlenc.engines.grants import grant, grants_on
from sqlenc.engines.workspace import Workspace
from sqlenc.errors import DatabaseError, DataError, SqlencError
from sqlenc.io import guard, results
from sqlenc.io.datafile import is_file
from sqlenc.io.destinations import Out, refuse_file_name, table_name
from sqlenc.io.sources import Opened, Rows
from sqlenc.model.manifest import Model
from sqlenc.model.store import Store, read_text
from sqlenc.runs import Run

_MARK = re.compile(r"sqlenc_\w+__v0_0000__view_\w+", re.IGNORECASE)


@dataclass(frozen=True)
class View:
    table: Table
    source: str
    note: Table

    def compile(self, store: Store, model: Model) -> tuple[str, Opened]:
        """Its SELECT under `model`, and its source."""
        session = store.work.session
        work, may_build = Workspace(session, store.work.schema), session.may_build
        work.in_place, session.may_build = True, False
        try:
            Store(work, store.name, store.place).use(model)
            run = Run(model.spec, work, {}, None, model)
            plan = run.score(opened := run.open(self.source, None, scoring=True), "table")
        finally:
            session.may_build = may_build
        if plan.checks or plan.steps:
            raise DataError(
                f"The model {store.name!r} checks new rows, as under `unseen: error` or a limited `history`, "
                "and a view cannot. "
                "Write a table instead, or change the spec."
            )
        return work.d.sql.writing.marked(results.select(work, plan), work.d.quote(self.note.name)), opened

    def define(self, work: Workspace, select: str) -> None:
        """In place if it can be, so that its grants and the views that read it stay."""
        session, d, name, doing = work.session, work.d, self.table.sql(work.d), f"defining the view {self.table}"
        if statement := d.replace_view(name, select):
            if d.views_keep_columns:
                session.query(d.sql.writing.savepoint(), doing)
            try:
                session.query(statement, doing)
                return
            except DatabaseError:
                if not d.views_keep_columns:
                    raise
                session.query(d.sql.writing.savepoint(back=True), doing)
        grants = grants_on(session, self.table.namespace, [self.table.name])
        self.drop(work)
        session.query(d.sql.writing.create_view(name, select), doing)
        grant(session, self.table, grants.get(self.table.name, ()))

    def drop(self, work: Workspace) -> None:
        work.session.query(work.d.drop_view(self.table.sql(work.d)), f"dropping the view {self.table}")


def views_of(store: Store) -> Iterator[View]:
    """The views that follow the model. The notes of those that have gone are dropped."""
    work = store.work
    for note in store.notes():
        noted = json.loads(read_text(work, note, str(note)))
        view = View(Table(tuple(noted["namespace"]), noted["name"]), noted["source"], note)
        definition = work.view_definition(view.table)
        if definition == "" or note.name in (definition or ""):
            yield view
        elif not work.is_dry:
            log.warning("The view %s was dropped or replaced, and no longer follows %r.", view.table, store.name)
            work.drop(note)


def compile_views(store: Store, model: Model) -> dict[View, str]:
    """The SELECT that each view needs in order to follow the change to `model`."""
    selects = {}
    for view in views_of(store):
        try:
            selects[view] = view.compile(store, model)[0]
        except SqlencError as error:
            error.args = (
                f"The view {view.table} cannot follow this change of {store.name!r}; drop it, or see to this: {error}",
            )
            raise
    return selects


def view_name(out: Out, wants_rows: bool) -> str:
    if wants_rows:
        raise DataError("A view holds no rows, so it takes neither `mode` nor `sparse`. Remove that, or `view`.")
    return table_name(out, "A view (--view)")


def plan_view(store: Store, model: Model, source: Rows, name: str, *, overwrite: bool) -> tuple[View, str, bool]:
    """A new view, its SELECT, and whether one of its name is there. Nothing is written."""
    work, d = store.work, store.work.d
    if not d.view_definition("", (), ""):
        raise DataError(f"sqlenc cannot keep a view up to date on {d.name}. Write a table, or export to dbt.")
    if not isinstance(source, str) or is_file(source):
        raise DataError("A view reads a table or view of the same database. Load the rows into one, and give its name.")
    table = Table.parse(name, d)
    table = work.session.find(table) or table
    view = View(table, source, store.note(f"view_{digest(str(table))}"))
    select, opened = view.compile(store, model)
    if not guard.find_destination(work, table, opened):
        refuse_file_name(work, name, table)
        return view, select, False
    if not _MARK.search(work.view_definition(table) or ""):
        raise DataError(f"{table} exists, and is not a view that sqlenc made. Drop it, or choose another name.")
    if not overwrite and view not in list(views_of(store)):
        raise guard.already_exists(f"The view {table}")
    return view, select, True


def make_view(store: Store, model: Model, source: Rows, name: str, *, overwrite: bool) -> None:
    work = store.work
    view, select, _ = plan_view(store, model, source, name, overwrite=overwrite)
    work.create_schema(view.table.namespace)
    work.drop(view.note)
    noted = {"namespace": view.table.namespace, "name": view.table.name, "source": source}
    store.write_text(view.note, json.dumps(noted), f"a note of the view {view.table}")
    work.settle()  # a note without its view does no harm
    view.define(work, select)
    work.session.query(work.d.sql.select.nothing(view.table.sql(work.d)), f"trying the view {view.table}")
