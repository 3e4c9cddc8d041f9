"""Plans as text, for people and other tools to run."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from sqlenc.analysis.survey import Rule, scoring_rules, training_rules
from sqlenc.compiler.dialects import Dialect, get_dialect
from sqlenc.compiler.expressions import Expr, Text, compare, render, sql
from sqlenc.compiler.names import MAX_BYTES, Namer, comment, identifier, shorten
from sqlenc.compiler.plan import SOURCE, Plan
from sqlenc.compiling import Compiler
from sqlenc.encoder import SpecLike
from sqlenc.engines import Database
from sqlenc.engines.base import Table
from sqlenc.errors import SpecError
from sqlenc.io.datafile import is_file
from sqlenc.io.reading import Reading
from sqlenc.io.sources import Rows
from sqlenc.printing.dialects import dialect_of
from sqlenc.printing.sample import compiler_for, frozen, scoring_compiler
from sqlenc.spec import Spec


def training_description(spec: Spec) -> str:
    if spec.training.scheme == "in_sample" and spec.supervised:
        return "The training rows, each encoded with the help of its own label."
    return "The training rows, encoded without leaking their labels."


def script(
    spec: SpecLike,
    source: Rows = None,
    *,
    dialect: str | None = None,
    table: str | None = None,
    score: str | None = None,
    score_sample: Rows = None,
    db: Database = None,
    schema: str | None = None,
    reading: Reading | None = None,
) -> str:
    """A script that fits the spec on `table` and creates <name>_train, and <name>_scored from the table `score`.

    `source`, a frame, a file or a table in `db`, is read only for types, classes and vocabularies.
    `score_sample` is the same for new rows whose columns are not those of the training rows less the labels.
    The `dialect` is by default that of `db`.
    """
    spec, d = Spec.load(spec), get_dialect(dialect or dialect_of(db))
    if table is None and isinstance(source, str | os.PathLike):
        table = identifier(Path(source).name.split(".")[0], MAX_BYTES) if is_file(source) else str(source)
    training, new = Table.parse(table or "train", d), Table.parse(score, d) if score else None
    if score is None and score_sample is not None:
        raise SpecError("--score-sample is about the new rows. Name their table with --score.")
    compiler = compiler_for(spec, d, source, db, reading)
    writer = _Script(d, identifier(spec.name), Table.parse_schema(schema, d), list(filter(None, [training, new])))
    rows = writer.source(compiler, training, training=True)
    writer.check(_training_faults(compiler), rows)
    writer.add(_reading(compiler, training).fit("table"), rows, "train", training_description(spec))
    if new:
        scorer = _reading(scoring_compiler(compiler, score_sample, db, reading), new)
        rows = writer.source(scorer, new, training=False)
        writer.check(_faults(scoring_rules(spec, scorer.row.inputs, timed=scorer.is_timed)), rows)
        writer.add(scorer.score(), rows, "scored", "New rows, encoded from the fitted tables.")
    opening = [*[d.begin(False)] * d.transactional, *d.settings]
    scratch = [", ".join(writer.scratch)] if d.drops_several and writer.scratch else writer.scratch
    closing = [*map(d.drop_table, scratch), *d.resets, *["commit"] * d.transactional]
    statements = filter(None, [";\n".join(opening), *writer.statements, ";\n".join(closing)])
    header = f"The sqlenc model {spec.name}, in {d.name} SQL. It replaces the tables that it makes."
    notes = [comment(f"Frozen into this script: {note}.") for note in frozen(compiler)]
    return "\n".join([comment(header), *notes]) + "\n" + ";\n\n".join(statements) + ";\n"


def _reading(compiler: Compiler, table: Table) -> Compiler:
    return replace(compiler, source=replace(compiler.source, table=table.name), raises=True)


def _faults(rules: Iterable[Rule]) -> dict[Expr, str]:
    """The message for each condition under which rows are at fault."""
    return {sql.survey.rows_where(rule.condition) > 0: f"{rule.column} {rule.problem}" for rule in rules}


def _training_faults(compiler: Compiler) -> dict[Expr, str]:
    spec, inputs = compiler.spec, compiler.row.inputs
    faults = {compare(Text(inputs.d.count("*")), "=", 0): "there are no rows", **_faults(training_rules(spec, inputs))}
    if spec.ids:
        faults[sql.survey.repeats(inputs.id_sql) > 0] = f"{', '.join(spec.ids)} has duplicates"
    return faults


class _Script:
    def __init__(self, d: Dialect, name: str, schema: tuple[str, ...], reads: list[Table]) -> None:
        self.d, self.name, self.schema, self.reads = d, name, schema, reads
        self.statements: list[str] = []
        self.scratch: list[str] = []  # the tables to drop at the end
        self._names = Namer()

    def source(self, compiler: Compiler, given: Table, *, training: bool) -> str:
        """The table that a plan reads: the `given` one, or a copy with the derived columns."""
        d = self.d
        if not (select := compiler.derived(given.sql(d), training=training)):
            return given.sql(d)
        table = self._table(f"_{self._names.numbered('derived')}", temporary="scratch" in d.temporary)
        drop = "" if d.transactional else d.drop_table(table)
        self._say("The rows, with their derived columns.", drop, d.create_scratch(table, select), d.tune(table, (), ""))
        self.scratch.append(table)
        return table

    def check(self, faults: Mapping[Expr, str], source: str) -> None:
        if faults:
            stop = render(sql.survey.stop_at_fault(source, list(faults.items())), self.d, str)
            self._say("Stop at rows that cannot be encoded.", stop)

    def add(self, plan: Plan, source: str, output: str, description: str) -> None:
        d, tables = self.d, {SOURCE: source}
        places = {step.name: place for place, step in enumerate(plan.steps, 1)}

        def spelled(name: str) -> str:
            return tables.get(name) or self._table(f"_{name}")

        def check_after(built: int) -> None:
            """A check runs once its tables are there, so that a refused fit replaces as little as it can."""
            for check in plan.checks:
                if max(places.get(name, 0) for name in check.select.refs) == built:
                    self._say("", check.select.resolve(spelled))

        check_after(0)
        for step in plan.steps:
            name, temporary = self._names.numbered(step.name), not step.is_fitted and "scratch" in d.temporary
            tables[step.name] = table = self._table(f"_{name}", temporary=temporary)
            create = d.create_table if step.is_fitted else d.create_scratch
            tune = d.tune(table, step.indexed, shorten(f"{self.name}_{name}_key"))
            drop = d.drop_table(table) if step.is_fitted or not (temporary or d.transactional) else ""
            self._say(step.description, drop, create(table, step.select.resolve(spelled)), tune)
            self.scratch += [] if step.is_fitted else [table]
            check_after(places[step.name])
        assert plan.result
        table = self._table(output)
        self._say(description, d.drop_table(table), d.create_table(table, plan.result.resolve(spelled)))

    def _say(self, description: str, *statements: str) -> None:
        self.statements.append("\n".join(filter(None, [comment(description), ";\n".join(filter(None, statements))])))

    def _table(self, step: str, *, temporary: bool = False) -> str:
        table = Table(() if temporary else self.schema, self.d.fold(shorten(f"{self.name}_{step}")))
        for read in self.reads:
            apart = table.namespace and read.namespace and table.namespace[-1].lower() != read.namespace[-1].lower()
            if read.name.lower() == table.name.lower() and not apart:
                raise SpecError(f"The script would make {table}, which it also reads. Change the spec's `name`.")
        return table.sql(self.d)
