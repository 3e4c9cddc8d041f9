"""What a row brings with it: its keys, label, weight and time, and the random numbers that its id decides."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any

from sqlenc.compiler.dialects import Dialect
from sqlenc.compiler.expressions import Expr, Text, sql
from sqlenc.compiler.facts import Facts, Kind, Source, Value, as_utc, as_value
from sqlenc.compiler.names import Namer, crossed, feature_name, identifier, md5_60
from sqlenc.compiler.options import Training
from sqlenc.compiler.queries import Key, Provided, RowValue, Writing
from sqlenc.compiler.requests import ALL_ROWS, Grouping
from sqlenc.errors import DataError

_KEY_COLUMNS = {"integer": "integer_category", "float": "float_category"}  # every other kind is keyed by its text
NUMERIC = ("integer", "float")


@dataclass(frozen=True)
class Roles:
    """The spec's columns that are not categories."""

    ids: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    weight: str | None = None
    training: Training = field(default_factory=lambda: Training.model_validate({}))
    counts: bool = False  # whether a row of weight w is w copies of itself
    history: int | float | str = "all"
    spreads: tuple[str, ...] = ()  # the columns whose standard deviation is wanted


@dataclass(frozen=True)
class Coding:
    """What must be known of a source for its keys to be coded."""

    plain: frozenset[str]  # the columns of text or integers that can be numbered as they are
    folds: tuple[Value, ...]  # empty without folds


class Inputs:
    """The values of a source's rows. Those that end in `_sql` are for a query that reads the source itself."""

    def __init__(
        self, roles: Roles, facts: Facts, source: Source, dialect: Dialect, coding: Coding | None = None
    ) -> None:
        self.roles, self.facts, self.source, self.coding = roles, facts, source, coding
        self.d, self.sql = dialect, dialect.sql
        self._namer = Namer([*source.columns, *source.verbatim.values(), source.position or ""])
        self._values: dict[object, RowValue] = {}

    def alone(self, query: Expr) -> str:
        """The SQL for a question about the source."""
        return Writing(self.d, self.source).alone(query)

    def value(self, name: str, formula: Callable[[], Expr], of: object = None, **traits: Any) -> RowValue:
        """A value of each row. It is the same one whenever it has the same name, and is `of` the same thing."""
        if (name, of) not in self._values:
            self._values[name, of] = RowValue(self._namer.claim(name), formula, **traits)
        return self._values[name, of]

    def provided(self, name: str) -> RowValue:
        """A new value, which comes from outside SQL."""
        return Provided(self._namer.numbered(name))

    def passed(self, name: str) -> RowValue:
        """A source column as it is."""
        return self._values.setdefault(name, RowValue(self.d.quote(name), lambda: Text(self.sql.values.column(name))))

    def column(self, name: str) -> tuple[str, Kind]:
        """The SQL for a source column, and the kind that it arrives as."""
        values, source, found = self.sql.values, self.source, self.source.require(name)
        value, kind, form = values.column(found), source.columns[found], source.forms.get(found)
        fitted = self.facts.kinds.get(name, kind)
        if name in (*self.roles.targets, self.roles.weight):
            return value, kind
        if form == "float32" and self.facts.exact_numbers:
            return self.d.shortest(value), kind
        if form == "decimal" and fitted in ("integer", "text"):
            return values.digits(value), "text"
        if form == "nanoseconds":
            return self.d.without_nanoseconds(value), kind
        if form == "instant":
            return self.d.in_utc(value) or value, kind
        if form == "padded":
            return values.unpadded(value), kind
        if form == "unknown":
            return values.any_value(value, kind, fitted), "integer" if fitted in NUMERIC else "text"
        if found in source.words:
            return values.either(value, *map(self.d.text, source.words[found])), "text"
        return value, kind

    def key_sql(self, name: str) -> str:
        return str(self.sql.values.key(*self.column(name), self.facts.kinds[name]))

    def key(self, name: str) -> RowValue:
        return self.value(
            f"{identifier(name)}__key", lambda: Text(self.key_sql(name)), name, kind=self.facts.kinds[name]
        )

    def plain_keys(self) -> dict[RowValue, str]:
        """The keys that are a source column as it is, of those that `coding` allows."""
        source, found = self.source, {name: self.source.find(name) for name in self.facts.kinds}
        return {
            self.key(name): column
            for name, column in found.items()
            if column and self.coding and column in self.coding.plain
            if column not in source.forms and source.columns[column] == self.facts.kinds[name]
        }

    def grouping(self, names: Sequence[str]) -> Grouping:
        """A column or a cross. In a stack, its keys take the columns of their kinds, in order."""
        keys, used = [], Counter[str]()
        for name in names:
            used[column := _KEY_COLUMNS.get(kind := self.facts.kinds[name], "category")] += 1
            column += f"_{used[column]}" * (used[column] > 1)
            keys.append(Key(column, kind, self.key(name), order=self.facts.orders.get(name, ())))
        return Grouping(feature_name(names), tuple(keys)) if names else ALL_ROWS

    def source_keys(self, names: Sequence[str]) -> tuple[Key, ...]:
        """The keys of a column or a cross, for a query that reads the source itself."""
        keys = zip(names, self.grouping(names).keys, strict=True)
        return tuple(replace(key, value=Text(self.key_sql(name))) for name, key in keys)

    def label_sql(self, target: str) -> str:
        if target in self.source.labels:
            return str(self.sql.values.column(self.source.labels[target]))
        return str(self.sql.values.label(*self.column(target), self.facts.labels[target]))

    @cached_property
    def weight_sql(self) -> str | None:
        return self.sql.values.number(*self.column(self.roles.weight)) if self.roles.weight else None

    def label(self, target: str) -> RowValue:
        name = f"{identifier(target) if self.roles.targets[1:] else 'row'}__label"
        return self.value(name, lambda: Text(self.label_sql(target)), target, kind="float")

    def number_sql(self, name: str) -> str:
        """A column as a double; a target, as its label."""
        return self.label_sql(name) if name in self.roles.targets else str(self.sql.values.number(*self.column(name)))

    def number(self, name: str) -> RowValue:
        if name in self.roles.targets:
            return self.label(name)
        return self.value(f"{identifier(name)}__number", lambda: Text(self.number_sql(name)), name, kind="float")

    @cached_property
    def id_sql(self) -> str:
        """The id's key. That of several columns is text."""
        keys, kinds = list(map(self.key_sql, self.roles.ids)), [self.facts.kinds[name] for name in self.roles.ids]
        return str(self.sql.derived.joined(keys, kinds)) if keys[1:] else keys[0]

    @property
    def id(self) -> RowValue:
        ids = self.roles.ids
        return self.value("row__id", lambda: Text(self.id_sql), kind="text") if ids[1:] else self.key(ids[0])

    @property
    def weight(self) -> RowValue | None:
        return (
            self.value("row__weight", lambda: Text(str(self.weight_sql)), kind="float") if self.roles.weight else None
        )

    @property
    def time_sql(self) -> str:
        name = str(self.roles.training.time)
        return str(self.sql.values.time(*self.column(name), self.facts.kinds[name]))

    @cached_property
    def time(self) -> Key:
        kind: Kind = "float" if self.facts.kinds[str(self.roles.training.time)] == "float" else "integer"
        return Key("moment", kind, self.value("row__time", lambda: Text(self.time_sql), kind=kind), False)

    def cutoff(self) -> int | float:
        """`cutoff`, in the units of `time`."""
        training = self.roles.training
        if self.facts.kinds[str(training.time)] in NUMERIC:
            whole = isinstance(training.cutoff, int)
            number = as_value(training.cutoff, "integer" if whole else "float", "training.cutoff")
            assert isinstance(number, int | float)
            return number
        moment = datetime.fromisoformat(str(as_value(training.cutoff, "timestamp", "training.cutoff")))
        return (as_utc(moment) - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)

    def row_key(self, *, checked_id: bool) -> Key | None:
        """A key that no two rows share, if there is one. Only a fit checks the id."""
        if self.source.position:
            return Key("row_key", "integer", self.passed(self.source.position), nullable=False)
        return Key("row_key", self.id.kind, self.id, nullable=False) if self.roles.ids and checked_id else None

    def integer(self, name: str | None = None) -> RowValue:
        """A column as a 64-bit integer, for hashing. Without one, what stands for the row: its id or its position."""
        names = (name,) if name else self.roles.ids
        kind = "text" if names[1:] else self.facts.kinds.get(names[0], "text") if names else "integer"

        def formula() -> Expr:
            if names:
                return sql.random.integer(self.key_sql(name) if name else self.id_sql, kind, bool(name))
            if self.source.position:
                return Text(self.sql.values.column(self.source.position))
            raise DataError(
                f"The rows of {self.source.label} have no fixed order, so folds, shuffles and noise need a unique "
                "key. Name one with `id` in the spec."
            )

        return self.value(f"{identifier(crossed(names) or 'row')}__integer", formula, name, costly=kind not in NUMERIC)

    def value_hash(self, names: Sequence[str]) -> RowValue:
        """The hashing trick's 60-bit hash of a column or a cross."""
        name = f"{identifier(crossed(names))}__hash"
        return self.value(
            name,
            lambda: sql.hashing.hash(names, list(map(self.key_sql, names)), [self.facts.kinds[each] for each in names]),
            tuple(names),
            costly=True,
        )

    def random(self, integer: RowValue, salt: object) -> Expr:
        """A number that is uniform on [0, 2^31 - 1), decided by `integer` and `salt` alone."""
        name = f"{integer.name.split('__')[0]}__spread"
        note = "The first half of a hash: any 64-bit integer, spread over [0, 2^31 - 1)."
        spread = self.value(
            name, lambda: sql.random.spread(integer if integer.costly else integer.formula()), integer, note=note
        )
        return sql.random.hash(spread, *(md5_60(f"{salt}:{index}") for index in range(3)))
