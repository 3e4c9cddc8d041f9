"""Plans as text, for people and other tools to run."""

import os
import textwrap
from pathlib import Path

from sqlenc.analysis.survey import training_rules
from sqlenc.compiler.compiler import Compiler
from sqlenc.compiler.dialects import Dialect, get_dialect
from sqlenc.compiler.inputs import Inputs
from sqlenc.compiler.names import MAX_BYTES, identifier, shorten
from sqlenc.compiler.plan import SOURCE, Plan
from sqlenc.compiler.tables import ROWS
from sqlenc.encoder import SpecLike
from sqlenc.engines import Database
from sqlenc.engines.base import Table
from sqlenc.errors import SpecError
from sqlenc.io import files
from sqlenc.io.reading import Reading
from sqlenc.io.sources import Rows
from sqlenc.printing.sample import compiler_for, frozen
from sqlenc.spec import Spec


def comment(text: str) -> str:
    """Any text, as SQL comment lines."""
    printable = "".join(character if character.isprintable() else " " for character in text)
    return textwrap.fill(printable, 120, initial_indent="-- ", subsequent_indent="-- ")


def training_description(spec: Spec) -> str:
    if spec.training.scheme == "in_sample" and spec.supervised:
        return "The training rows, each encoded with the help of its own label."
    return "The training rows, encoded without leaking their labels."


def script(
    spec: SpecLike,
    source: Rows = None,
    *,
    dialect: str = "duckdb",
    table: str | None = None,
    score: str | None = None,
    db: Database = None,
    schema: str | None = None,
    reading: Reading | None = None,
) -> str:
    """A script that fits the spec on `table` and creates <name>_train, and <name>_scored from the table `score`.

    `source`, a frame, a file or a table in `db`, is read only for types, classes and vocabularies.
    """
    spec, d = Spec.load(spec), get_dialect(dialect)
    compiler = compiler_for(spec, d, source, db, reading)
    if table is None and isinstance(source, str | os.PathLike):
        table = identifier(Path(source).name.split(".")[0], MAX_BYTES) if files.is_file(source) else str(source)
    writer = _Script(d, identifier(spec.name), Table.parse_schema(schema, d))
    writer.reads = [Table.parse(name, d) for name in (table or "train", score) if name]
    statements = writer.check(compiler, table or "train")
    statements += writer.statements(compiler.fit("table"), table or "train", "train", training_description(spec))
    if score:
        scoring = compiler.unlabelled().score()
        statements += writer.statements(scoring, score, "scored", "New rows, encoded from the fitted tables.")
    statements = [*d.settings, *statements, *d.resets]
    if d.transactional:
        statements = [d.begin(False), *statements, "commit"]
    header = f"The sqlenc model {spec.name}, in {d.name} SQL."
    notes = [comment(f"Frozen into this script: {note}.") for note in frozen(compiler)]
    return "\n".join([comment(header), *notes]) + "\n\n" + ";\n\n".join(statements) + ";\n"


class _Script:
    def __init__(self, d: Dialect, name: str, schema: tuple[str, ...]) -> None:
        self.d, self.name, self.schema = d, name, schema
        self.reads: list[Table] = []

    def check(self, compiler: Compiler, source: str) -> list[str]:
        spec, survey = compiler.spec, self.d.sql.survey
        inputs = Inputs(spec.roles, compiler.facts, compiler.source, self.d)
        faults = {
            survey.rows_where(rule.condition): f"{rule.column} {rule.problem}" for rule in training_rules(spec, inputs)
        }
        faults |= {survey.repeats(inputs.key_sql(spec.id)): f"{spec.id} has duplicates"} if spec.id else {}
        select = survey.stop_at_fault(Table.parse(source, self.d).sql(self.d), faults.items())
        return [f"{comment('Stop at rows that cannot be fitted.')}\n{select}"] if faults else []

    def _table(self, step: str, *, temporary: bool = False) -> str:
        table = Table(() if temporary else self.schema, self.d.fold(shorten(f"{self.name}_{step}")))
        for read in self.reads:
            apart = table.namespace and read.namespace and table.namespace[-1].lower() != read.namespace[-1].lower()
            if read.name.lower() == table.name.lower() and not apart:
                raise SpecError(f"The script would make {table}, which it also reads. Change the spec's `name`.")
        return table.sql(self.d)

    def statements(self, plan: Plan, source: str, output: str, description: str) -> list[str]:
        d, tables = self.d, {SOURCE: Table.parse(source, self.d).sql(self.d)}
        statements, drops = [], []

        def spelled(name: str) -> str:
            return tables.get(name) or self._table(name)

        for step in plan.steps:
            view = step.role == "view" and "view" in d.temporary and step.name != ROWS
            if step.role == "fitted":
                table, create = self._table(step.name), d.create_table
            elif view:
                table, create = self._table(step.name, temporary=True), d.create_view
                drops.append(d.drop_view(table))
            else:
                table, create = self._table(step.name, temporary="scratch" in d.temporary), d.create_scratch
                drops.append(d.drop_table(table))
            tables[step.name] = table
            statements.append(f"{comment(step.description)}\n{create(table, step.select.resolve(spelled))}")
            if not view and (tune := d.tune(table, step.unique, shorten(f"{self.name}_{step.name}_key"))):
                statements[-1] += f";\n{tune}"
        assert plan.result
        result = d.create_table(self._table(output), plan.result.resolve(spelled))
        statements.append(f"{comment(description)}\n{result}")
        if drops:
            statements.append(";\n".join(reversed(drops)))
        return statements
