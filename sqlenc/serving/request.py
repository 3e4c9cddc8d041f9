"""A request as a source of one row: its parameters, the columns that are derived from them, and what is refused."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, cast

from sqlenc.analysis.new_rows import is_only_looked_up
from sqlenc.analysis.survey import scoring_rules
from sqlenc.compiler.derived import Derivation, Derived
from sqlenc.compiler.dialects import Dialect
from sqlenc.compiler.facts import Form, Kind, Source
from sqlenc.compiler.inputs import NUMERIC, Inputs
from sqlenc.compiler.names import Namer
from sqlenc.errors import SpecError
from sqlenc.model.manifest import Model
from sqlenc.serving.parameters import Parameter
from sqlenc.serving.portable import Portable

POSITION = "row__position"


@dataclass(frozen=True)
class Spellings:
    """How a model spells the categories of a column."""

    values: int
    true: str | None
    false: str | None
    has_bits: bool  # 1 or 0
    has_numbers: bool
    has_odd_numbers: bool  # such as 007 or 7.0
    has_padding: bool  # text that ends in .0
    has_odd_dates: bool  # such as 2024-01-31 00:00:00


@dataclass(frozen=True)
class Refusal:
    keys: tuple[str, ...]  # those of the request that it is about
    message: str


class Request:
    """A key that is read in two ways, such as a time that is also a category of text, is two parameters."""

    def __init__(self, model: Model, d: Dialect, engine: str, spellings: Callable[[str], Spellings | None]) -> None:
        self._spec, self._facts, self._d = model.spec, model.contents.facts, d
        spec, kinds = self._spec, self._facts.kinds
        self._namer = Namer([*spec.derive, *spec.scoring_columns, POSITION])
        self.parameters: dict[Parameter, str] = {}  # with the column that holds each
        self._trained = Source("The training rows", dict.fromkeys(self._facts.taken, "text"))
        own = [name for name in spec.scoring_columns if name in self._trained.columns]
        if twins := [name for name in own if list(map(str.casefold, own)).count(name.casefold()) > 1]:
            raise SpecError(
                f"SQLite cannot tell the columns {twins} apart, so no scorer can. Rename one, and fit again."
            )
        self._portable = dict(self._portable_sql(engine))
        made = {name: each for name, each in spec.derive.items() if not each.sql or name in self._portable}
        time = str(spec.training.time) if spec.spans and self._facts.is_timed else None
        made = dict(Derivation.of(made, [*spec.scoring_columns, *filter(None, [time])]).columns)
        self._find = Source("", dict.fromkeys(made, "text")).find
        for name in spec.scoring_columns:
            if not self._find(name):
                self.parameters[self._category(name, spellings(name))] = name
        self._derived = Derivation({name: self._reading_parameters(name, each) for name, each in made.items()})
        self.time = time and (self._find(time) or self._time(time))  # the column that holds it, if it counts
        columns = {column: cast(Kind, each.type.replace("any", "integer")) for each, column in self.parameters.items()}
        forms: dict[str, Form] = {column: "unknown" for each, column in self.parameters.items() if each.type == "any"}
        source = Source("The row", columns, POSITION if spec.sparse else None, table="request", forms=forms)
        self.source = self._derived.added_to(source, kinds, self._facts.edges)
        # The model's spec and facts, changed to read the columns that hold the parameters.
        training = spec.training.model_copy(update={"time": self.time or spec.training.time})
        self.spec = spec.model_copy(update={"derive": self._derived.columns, "training": training})
        self.facts = replace(self._facts, kinds=kinds | ({self.time: kinds[time]} if time and self.time else {}))

    def _parameter(self, name: str, kind: str, **options: Any) -> Parameter:
        return Parameter(name, kind, float32_as="digits" if self._facts.exact_numbers else "cast", **options)

    def _time(self, name: str) -> str:
        """A row without it is scored as of the last training row. One that `transform` would derive must be given."""
        parameter = self._parameter(name, kind if (kind := self._facts.kinds[name]) in NUMERIC else "timestamp")
        is_derived = name.casefold() in map(str.casefold, self._spec.derive)
        return self._add(parameter._replace(required=is_derived or parameter in self.parameters))

    def _category(self, name: str, known: Spellings | None) -> Parameter:
        kind = self._facts.kinds[name]
        if known and not known.values and is_only_looked_up(self._spec, name):
            return self._parameter(name, "any")
        if kind != "text" or known is None:
            return self._parameter(name, kind)
        has_words = bool(known.true or known.false)
        has_only_bits = known.has_bits and not has_words
        return self._parameter(
            name,
            kind,
            true_as=None if has_only_bits else known.true or "true",
            false_as=None if has_only_bits else known.false or "false",
            number_as=None if known.has_odd_numbers or (has_words and not known.has_bits) else "digits",
            padded_as="digits" if known.has_numbers and not known.has_padding else "text",
            date_as=None if known.has_odd_dates else "iso",
        )

    def _portable_sql(self, engine: str) -> Iterator[tuple[str, Portable]]:
        """The columns whose `sql` gives the same in SQLite. A request gives the values of the others."""
        derive, kinds = self._spec.derive, self._facts.kinds

        def suits(name: str, wanted: str) -> bool:
            if (found := self._trained.find(name)) not in derive:
                return found is not None
            kind = kinds.get(found) if derive[found].sql else derive[found].kind
            return wanted == "any" or kind in (NUMERIC if wanted == "float" else ("text",))

        for name, column in derive.items():
            found = Portable.of(column.sql, engine) if column.sql else None
            if found and kinds.get(name) in found.kinds and all(suits(*each) for each in found.columns):
                yield name, found

    def _reading_parameters(self, derived: str, column: Derived) -> Derived:
        """The column, made from parameters of the kinds that it needs."""
        if column.sql:

            def holder(name: str, kind: str) -> str:
                return self._find(name) or self._add(self._parameter(self._trained.require(name), kind))

            return column.model_copy(update={"sql": self._portable[derived].written(self._d, holder)})
        if self._find(name := str(column.origin)):
            return column
        if column.part and self._facts.kinds.get(name) == "date":
            parameter = self._parameter(name, "date")
        elif column.part:
            parameter = self._parameter(name, "timestamp", date_as=None if column.zone else "iso")
        else:
            parameter = self._parameter(name, "text" if column.clean else "float")
        return column.model_copy(update={"origin": self._add(parameter)})

    def _add(self, parameter: Parameter) -> str:
        """The column that holds a parameter."""
        if parameter not in self.parameters:
            self.parameters[parameter] = self._namer.numbered(parameter.name)
        return self.parameters[parameter]

    def keys_behind(self, *columns: str) -> tuple[str, ...]:
        """The keys of the request that decide these columns."""
        made, names = Derivation.of(self._derived.columns, columns), self.parameters.items()
        return tuple(dict.fromkeys(each.name for each, column in names if column in columns or made.reads(column)))

    def rules(self) -> Iterator[tuple[str, Refusal]]:
        """What `transform` refuses and a parameter's type does not, each with its condition."""
        spec, sql = self.spec, self._d.sql.serving
        inputs = Inputs(spec.roles, self.facts, self.source, self._d)
        cleaned = [str(each.origin) for each in self._derived.columns.values() if each.clean]
        written = Derivation({name: each for name, each in self._derived.columns.items() if each.sql})
        split = [name for each, feature in spec.features if each.splits for name in feature.columns]
        cut = [column for each, column in self.parameters.items() if each.type == "text" and written.reads(column)]
        for name in dict.fromkeys([*cleaned, *split, *cut]):
            message = "SQLite cannot clean or split text that holds U+0000, U+0001 or U+FDD0. Remove that character."
            yield sql.has_marks(inputs.column(name)[0]), Refusal(self.keys_behind(name), message)
        for rule in scoring_rules(spec, inputs, timed=bool(self.time)):
            message = f"The column {rule.column!r} {rule.problem.rstrip(',')}. Correct the value."
            yield rule.condition, Refusal(self.keys_behind(rule.column), message)

    def select(self) -> str:
        """The SELECT of the one row."""
        d, source = self._d, self.source
        row = d.sql.serving.request(list(self.parameters.values()), source.position)
        if not self._derived:
            return str(row)
        return self._derived.select(d.sql.select.subquery(row), source, self._facts.edges, d)
