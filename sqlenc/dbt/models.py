"""A spec's models, for one engine: five that fit it, and two for each source of new rows."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from sqlenc.compiler.expressions import Expr, Text
from sqlenc.compiler.names import MAX_BYTES, Namer, identifier, md5_60, shorten
from sqlenc.compiler.plan import ROWS, SOURCE, Select, ref
from sqlenc.compiler.queries import Query, Statements, Writing, query_of, rows_query
from sqlenc.compiling import Compiler
from sqlenc.dbt import properties
from sqlenc.dbt.checks import FITTED, Sheet, message_of
from sqlenc.dbt.layout import INDENT, lay_out
from sqlenc.dbt.parts import Parts
from sqlenc.dbt.project import Relation
from sqlenc.dbt.properties import Outputs, Properties
from sqlenc.dbt.targets import Target
from sqlenc.dbt.text import inert
from sqlenc.printing import training_description

_LONGEST = MAX_BYTES - len("__dbt_backup")  # dbt adds that to a table's name while it replaces the table
_STEPS, _FIT, _UNSCORED = "steps", "current_fit", "unscored_rows"


@dataclass(frozen=True)
class Model:
    name: str
    lines: list[str]
    properties: Properties
    columns: tuple[str, ...] = ()  # of an output


@dataclass(frozen=True)
class Scoring:
    max_unseen: float
    incremental: bool
    rescores: bool  # whether an incremental model encodes its rows anew after a refit


def model_stem(name: str) -> str:
    """A spec's name, as it starts the names of its tags and its outputs."""
    return identifier(name, _LONGEST - len("_scored"))


class Models:
    """A fit is worked out in tables that scoring never reads. Only its last model replaces the one that it does."""

    def __init__(self, target: Target, compiler: Compiler, scorers: Sequence[Compiler]) -> None:
        self.target, self.compiler, self.d, self.macros = target, compiler, target.d, target.d.sql.models
        self.spec, self.plan, self.stem = compiler.spec, compiler.fit("table"), model_stem(compiler.spec.name)
        assert self.plan.result
        # No stem has a double underscore, so these names never meet those of another spec.
        self._prefix = identifier(self.spec.name, 24)
        self._tables = {ROWS: "fit_rows", _STEPS: "fit_steps", FITTED: "fitted"}
        self._queries = {step.name: query_of(step.select) for step in self.plan.steps}
        self._held = {query: name for name, query in self._queries.items() if query.features}
        self._trained = self._written(query_of(self.plan.result).select, is_coded=True, held=self._held)
        plans = [each.score() for each in (compiler.unlabelled(), *scorers)]
        selects = [select for plan in plans for select in (*plan.finals, *(step.select for step in plan.steps))]
        read = {"stats", *(name for select in selects for name in select.refs)}
        self._fitted = [step.name for step in self.plan.fitted if step.name in read]
        stored = [name for name in self._queries if name != ROWS and name in self._trained[0].refs]
        self.parts = Parts.of(compiler, list(dict.fromkeys([*self._fitted, *stored])))

    @cached_property
    def fingerprint(self) -> str:
        """It changes with whatever decides what the fitted table means."""
        spec = self.spec.model_dump(mode="json", exclude={"name", "keep"}, exclude_defaults=True)
        meaning = (spec, replace(self.compiler.facts, taken=()), [self.parts.places[name] for name in self._fitted])
        return f"{md5_60(ascii(meaning)):015x}"[:10]

    @property
    def _spec_column(self) -> str:
        """A column that only a fit of this spec has, so that another fails to be read even where no test runs."""
        return f"fitted_for_spec_{self.fingerprint}"

    def _name(self, role: str) -> str:
        return shorten(f"{self._prefix}__{self._tables.get(role, role)}", _LONGEST)

    def fitting(self, train: Relation, notes: Sequence[str]) -> Iterator[Model]:
        compiler, outputs = self.compiler, Outputs(self.compiler, self.plan, training=True)

        def model(role: str, summary: str, select: Select, more: Properties, *after: str) -> Model:
            name = self._name(role) if role else f"{self.stem}_train"
            lines = self._lines(select, compiler, train, training=True, after=after)
            return self._model(name, summary, lines, "fit", more)

        sheet = Sheet(compiler).for_training(outputs.cast)
        summary = "What is wrong with the training rows. An error stops the fit."
        faults = properties.faults(self._name("fit_checks"), sheet.faults, self.d)
        yield (checks := model("fit_checks", summary, self._written(sheet.select)[0], faults))

        # As in a script, hashed ids are trusted to fill two folds.
        wanted = {name for name, _, _ in compiler.planner(training=True).checks(brief=True)}
        failures = {f"failed_{x.name}": x for x in self.plan.checks if x.name in wanted or x.name != "folds"}
        queries = {name: self._queries[name] for name in self.parts.places}
        queries |= {name: replace(query_of(check.select), name=name) for name, check in failures.items()}
        steps, statements = self._written(self.parts.union(queries, self._spec_column), is_coded=True)
        trained, reading = self._written(outputs.select(), is_coded=True, held=self._held)
        rows = rows_query({**statements.row_values[ROWS], **reading.row_values[ROWS]}, "table")
        summary = "The training rows, with exact keys and plain numbers."
        yield model(ROWS, summary, self._written(rows.select)[0], self._tuned(ROWS, ()), checks.name)

        messages = {name: message_of(check) for name, check in failures.items()}
        more = properties.steps(self._name(_STEPS), list(self.parts.places), messages, self.d)
        summary = "The statistics for new rows and for training rows, one below another."
        yield model(_STEPS, summary, steps, more | self._tuned(_STEPS, self.parts.places))

        summary = training_description(self.spec)
        output = model("", summary, trained, outputs.properties(f"{self.stem}_train", summary, notes))
        yield replace(output, columns=tuple(outputs.columns))

        columns = self.parts.columns(self._fitted)
        select = self.macros.published(
            ref(_STEPS), self._fitted, columns, self._spec_column, self.fingerprint, ref("now")
        )
        more = properties.fitted(compiler, self._fitted, columns, self._spec_column) | self._tuned(FITTED, self._fitted)
        summary = "The fit that scoring reads. It is replaced last, when all else has passed."
        yield model(FITTED, summary, Select.parse(select), more, output.name)

    def scoring(self, scorer: Compiler, rows: Relation, suffix: str, how: Scoring, notes: Sequence[str]) -> list[Model]:
        plan, stored = scorer.score(), dict.fromkeys(step.name for step in self.plan.fitted)
        outputs = Outputs(scorer, plan, training=False, stamped=how.incremental)
        sheet = Sheet(scorer).for_scoring(outputs.cast, outputs.checks_ids, self.fingerprint, how.max_unseen)
        name, summary = self._name(f"score_checks{suffix}"), "What is wrong with the new rows. An error stops scoring."
        lines = self._lines(
            self._written(sheet.select, stored=stored)[0], scorer, rows, training=False, checks_spec=False
        )
        checks = self._model(name, summary, lines, "score", properties.faults(name, sheet.faults, self.d))

        name, summary = shorten(f"{self.stem}_scored{suffix}", _LONGEST), "New rows, encoded from the fit."
        more, unscored = outputs.properties(name, summary, notes), None
        if how.incremental:
            strategy = self.target.strategy if how.rescores else "append"
            key = outputs.key(whole=strategy == "merge")
            config = {"materialized": "incremental", "incremental_strategy": strategy, "on_schema_change": "fail"}
            more["config"] = properties.merged(config | ({"unique_key": key} if how.rescores else {}), more["config"])

            def unscored(table: str) -> str:
                return str(self.macros.unscored(table, outputs.same_id(), inert(outputs.stamp), _FIT, how.rescores))

        select = self._written(outputs.select(Text(ref(_FIT))), stored=stored)[0]
        lines = self._lines(select, scorer, rows, training=False, after=[checks.name], unscored=unscored)
        return [checks, replace(self._model(name, summary, lines, "score", more), columns=tuple(outputs.columns))]

    def _written(self, select: Expr, **how: Any) -> tuple[Select, Statements]:
        final = Query("result", "", select)
        statements = Statements(Writing(self.d, self.compiler.source, **how), [final])
        return statements.select(final), statements

    def _lines(
        self,
        select: Select,
        compiler: Compiler,
        rows: Relation,
        *,
        training: bool,
        after: Sequence[str] = (),
        checks_spec: bool = True,
        unscored: Callable[[str], str] | None = None,
    ) -> list[str]:
        """A model's SQL, which starts with a CTE for each thing that it reads in part."""
        target, macros, ctes = self.target, self.macros, dict[str, list[str]]()
        names = {role: macros.own(self._name(role), target.adds_alias) for role in self._tables}
        names |= {SOURCE: macros.given(rows.call, target.adds_alias), "now": macros.now, _FIT: _FIT}
        verbatim = list(filter(None, [self.spec.where, *(each.sql for each in self.spec.derive.values())]))

        def laid_out(text: str, indent: str = "", kept: Sequence[str] = ()) -> list[str]:
            def spell(word: str) -> str:
                return Select.parse(word).resolve(names.__getitem__, inert)

            return lay_out(text, self.d, spell, indent, kept, target.spare)

        spec_column = self._spec_column if checks_spec else None
        if SOURCE in select.refs and (derived := compiler.derived(ref(SOURCE), training=training)):
            ctes["derived_rows as ("] = laid_out(derived, INDENT, verbatim)
            names[SOURCE] = "derived_rows"
        if unscored:
            ctes[f"{_FIT} as ("] = laid_out(macros.current_fit(ref(FITTED), spec_column), INDENT)
            ctes[f"{_UNSCORED} as ("] = [INDENT + unscored(names[SOURCE])]
            names[SOURCE] = _UNSCORED
        for name in filter(self.parts.places.__contains__, dict.fromkeys(select.refs)):
            names[name], table = f"fit_{name}", ref(_STEPS if training else FITTED)
            reader = macros.reader(table, name, self.parts.places[name], spec_column)
            ctes[f"fit_{name} as {target.inlined}("] = laid_out(reader, INDENT)
        return [*map(macros.depends_on, after), *_after(ctes, laid_out(select.resolve(ref)))]

    def _tuned(self, role: str, parts: Collection[str]) -> Properties:
        keys = dict.fromkeys(key for step in self.plan.steps if step.name in parts for key in step.indexed)
        tune = Select.parse(self.d.tune(ref(role), list(keys), f"{self._name(role)}_key"))
        return {"config": {"post_hook": list(filter(None, [tune.resolve(lambda _: str(self.macros.this), inert)]))}}

    def _model(self, name: str, summary: str, lines: list[str], job: str, more: Properties) -> Model:
        settings, resets = (list(map(inert, each)) for each in self.target.settings)
        config = {"materialized": "table", "tags": [f"sqlenc_{job}", f"{self.stem}_{job}"], "pre_hook": settings}
        block = self.spec.dbt
        config = properties.merged(config, block.config if block else {}, {"meta": block.meta} if block else {})
        config = properties.merged(config, more.get("config", {}), {"post_hook": resets})
        entry = {"name": name, "description": inert(summary), "config": config}
        return Model(name, lines, entry | {key: value for key, value in more.items() if key != "config"})


def _after(ctes: Mapping[str, list[str]], lines: list[str]) -> list[str]:
    """A query's lines, with more CTEs before its own."""
    if not ctes:
        return lines
    has_own = lines[0].startswith("with ")
    before = [line for head, body in ctes.items() for line in (head, *body, "),", "")]
    before[0], before[-2] = f"with {before[0]}", ")," if has_own else ")"
    return [*before, lines[0].removeprefix("with "), *lines[1:]]


def suffixes(scores: Sequence[Relation]) -> list[str]:
    """What tells apart the models of each source of new rows. The first needs nothing."""
    namer = Namer()
    return [f"_{namer.numbered(identifier(each.name))}" if place else "" for place, each in enumerate(scores)]
