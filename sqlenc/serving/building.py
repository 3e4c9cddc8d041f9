"""Makes a scorer of a stored model: the compiler's scoring SQL for one row, and a SQLite database for it to read."""

import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from sqlenc.compiler.dialects import get_dialect
from sqlenc.compiler.expressions import Expr, Text, compare, d, needs_of, sql
from sqlenc.compiler.facts import Source
from sqlenc.compiler.joins import Join, Joined, in_parts, select
from sqlenc.compiler.plan import SOURCE, Column, Select
from sqlenc.compiler.queries import Query, RowValue, Statements, Writing, rows_query
from sqlenc.compiling import Compiler
from sqlenc.engines.base import log
from sqlenc.engines.duck import Duck, DuckSession
from sqlenc.errors import DatabaseError
from sqlenc.io.guard import held_files
from sqlenc.model.manifest import Model
from sqlenc.model.migration import Format1
from sqlenc.model.store import Store
from sqlenc.serving.parameters import Parameter
from sqlenc.serving.request import Refusal, Request, Spellings
from sqlenc.serving.scorer import APPLICATION_ID, FORMAT, FUNCTIONS, Scorer, connect
from sqlenc.serving.staging import Staging
from sqlenc.serving.steps import SteppedTimeline
from sqlenc.serving.tables import Tables


def build_scorer(model: Model, store: Store, files: Mapping[Path, str], *, past: bool) -> Scorer:
    """`files` are those that saving it must never replace, besides the database's own."""
    if model.spec.spans and not model.contents.facts.is_timed:
        log.warning(
            "The model %r keeps no history, so it scores every row as of its last training time.", model.spec.name
        )
    store.verify(model)
    store.use(model)
    db = connect()
    try:
        with Duck(None, store.work.session.memory_limit).session(write=True) as session:
            _Builder(model, store, session, db, past=past).build()
    except sqlite3.Error as error:
        db.close()
        raise DatabaseError(
            f"SQLite {sqlite3.sqlite_version} cannot serve {model.spec.name!r}: {error}. A scorer needs SQLite 3.35 or "
            "later, with its mathematical and JSON functions, and a spec that is within its limits."
        ) from None
    return Scorer(db, {**files, **held_files(store.work, None)})


class _Builder:
    def __init__(self, model: Model, store: Store, session: DuckSession, db: sqlite3.Connection, *, past: bool) -> None:
        self._past = past
        self._model, self._db, self._d = model, db, get_dialect("sqlite")
        self._sql, spec, contents = self._d.sql.serving, model.spec, model.contents
        source = Source("The model", {name: contents.facts.kinds[name] for name in spec.scoring_columns})
        self._compiler = Compiler(spec, contents.facts, source, self._d, may_build=False)
        stored: Mapping[str, Expr | None] = dict.fromkeys(contents.tables)
        if contents.layout == 1:
            stored = Format1(self._compiler, contents.tables).stacks()
        self._writing = Writing(self._d, source, stored=stored)
        self._staging = Staging(model, store, session, self._writing)
        self._tables = Tables(db, self._d, self._staging)
        self._stats = cache(lambda: self._staging.table(self._compiler.planner().stats.totals))
        self._request = Request(model, self._d, store.work.d.name, self._spellings)
        self._refusals: list[Refusal] = []

    def _spellings(self, name: str) -> Spellings | None:
        """None if the model keeps no categories of the column."""
        spec, inputs = self._model.spec, self._compiler.row.inputs
        whole = {feature.columns + each.other_columns for each, feature in spec.features if not each.splits}
        if not (paths := [path for path in spec.counted if name in path and path in whole]):
            return None
        group = inputs.grouping(path := min(paths, key=len))
        select = self._staging.sql.spellings(self._stats(), group.name, group.keys[path.index(name)])
        return Spellings(**self._staging.rows(select).to_pylist()[0])

    def _numbered(self, refusal: Refusal) -> str:
        self._refusals.append(refusal)
        return f"sqlenc refusal {len(self._refusals)}: {refusal.message}"

    def _too_early(self, compiler: Compiler) -> tuple[tuple[Expr, str] | None, bool]:
        """The condition and the message for a time that cannot be served, and whether any time needs the history."""
        spec, time = compiler.spec, self._request.time
        if not time or (self._past and spec.history == "all"):
            return None, bool(time)
        timeline = compiler.planner().timeline
        assert timeline
        first, last = (Joined(Join(timeline.times, ()), each) for each in ("first_moment", "last_moment"))
        if self._past and spec.history != "none":
            condition, lacks = timeline.is_too_early(first, last), f"the model keeps only {spec.history} of `history`"
        else:
            condition = compare(last, ">=", timeline.time.value)
            (self._tables.after,) = self._tables.constants(last.join, [last.column])
            lacks = "the model keeps no `history`" if self._past else "the scorer was made without the past"
        message = f"That time is too early: {lacks}. Give a later one, or null to score as of the last training row."
        refusal = self._numbered(Refusal(self._request.keys_behind(time), message))
        return (condition, refusal), self._tables.after is None or spec.training.as_of == "row"

    def _dense(self, compiler: Compiler, columns: Sequence[Column]) -> Select:
        spec, row = compiler.spec, compiler.row
        early, is_timed = self._too_early(compiler)
        planner = compiler.planner(timed=is_timed, timeline=SteppedTimeline)
        outputs = {column.name: output.value for column, output in compiler.outputs.items()}
        values = {self._d.quote(column.name): outputs[column.name] for column in columns}
        faults: dict[str, str] = {}
        if early:
            values["too_early"], faults["too_early"] = early
        for encoding, feature in spec.features:
            if encoding.unseen == "error" and (known := encoding.known(row, feature)):
                message = (
                    f"Training did not have this {feature}, and {encoding.type} is set to `unseen: error`. "
                    "Correct the value, or fit on rows that have it."
                )
                values[name := f"unseen_{len(faults)}"] = sql.survey.is_not(known)
                faults[name] = self._numbered(Refusal(self._request.keys_behind(*feature.columns), message))
        answers = self._tables.answered({name: planner.answer(value) for name, value in values.items()})
        values = dict(in_parts(answers, self._d, None, 0))
        where = (
            sql.serving.passes([(values.pop(name), message) for name, message in faults.items()]) if faults else None
        )
        typed = {
            name: d.as_double(value) if column.kind == "float" else value
            for column, (name, value) in zip(columns, values.items(), strict=True)
        } or {"one": Text("1")}
        # Unfenced, a key would be worked out again wherever it is read.
        rows = replace(rows_query(needs_of(RowValue, [*typed.values(), *filter(None, [where])]), "cte"), is_fenced=True)
        result = Query("result", "", select(rows, "source", typed, where))
        writing = replace(self._writing, source=compiler.source, held=self._tables.held)
        return Statements(writing, [result]).select(result)

    def build(self) -> None:
        model, request, db = self._model, self._request, self._db
        compiler = replace(self._compiler, spec=request.spec, facts=request.facts, source=request.source)
        columns = model.contents.columns
        rules = [(condition, self._numbered(refusal)) for condition, refusal in request.rules()]
        result = compiler.score("ordered").result if model.spec.sparse else self._dense(compiler, columns)
        assert result
        body = result.resolve(lambda name: "request" if name == SOURCE else self._sql.kept(name))
        picked = [each.name for each in columns] if model.spec.sparse else None
        statement = self._sql.statement(request.select(), rules, body, picked)

        functions = self._functions(statement, len(request.parameters))
        about = model.spec.name, model.contents.generation, model.contents.fitted_at
        db.executescript(self._sql.manifest(APPLICATION_ID, FORMAT, Parameter._fields))
        manifest: dict[str, list[tuple[object, ...]]] = {
            "scorer": [(*about, "sparse" if model.spec.sparse else "dense", statement, functions)],
            "parameters": [(place, *each) for place, each in enumerate(request.parameters, 1)],
            "outputs": [(place, each.name, each.kind, each.description) for place, each in enumerate(columns, 1)],
            "refusals": [(place, "\n".join(each.keys), each.message) for place, each in enumerate(self._refusals, 1)],
        }
        for table, rows in manifest.items():
            for row in rows:
                db.execute(self._sql.insert(table, len(row)), row)

    def _functions(self, statement: str, parameters: int) -> str:
        """The functions that the statement needs registered. Preparing it also shows that SQLite takes it."""
        called: set[str | None] = set()

        def note(action: int, _: str | None, name: str | None, *__: str | None) -> int:
            called.add(name if action == sqlite3.SQLITE_FUNCTION else None)
            return sqlite3.SQLITE_OK

        self._db.set_authorizer(note)
        self._db.execute(f"explain {statement}", [None] * parameters).close()
        self._db.set_authorizer(None)
        return ", ".join(name for name in FUNCTIONS if name in called)
