"""What a row brings with it: its keys, label, weight and time, and the random numbers that its id decides."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property

from sqlenc.compiler.dialects import Dialect
from sqlenc.compiler.facts import Facts, Kind, Source, as_utc, as_value
from sqlenc.compiler.names import crossed, identifier, md5_60
from sqlenc.compiler.options import Training, microseconds
from sqlenc.compiler.scope import Key, Scope
from sqlenc.errors import DataError, SpecError

NUMERIC = ("integer", "float")


@dataclass(frozen=True)
class Roles:
    """The spec's columns that are not categories."""

    id: str | None
    target: str | None
    weight: str | None
    training: Training
    counts: bool = False  # whether a row of weight w is w copies of itself

    @property
    def relative(self) -> bool:
        """Whether there are weights, which say only how rows compare."""
        return bool(self.weight) and not self.counts


class Inputs:
    """Names the values of a source's rows in `scope`, as they are asked for."""

    def __init__(self, roles: Roles, facts: Facts, source: Source, dialect: Dialect) -> None:
        self.roles, self.facts, self.source = roles, facts, source
        self.d, self.sql = dialect, dialect.sql
        self.scope = Scope(dialect, [*source.columns, *source.verbatim.values(), source.position or ""])

    def column(self, name: str) -> tuple[str, Kind]:
        """The SQL for a source column, and the kind that it arrives as."""
        values, source, found = self.sql.values, self.source, self.source.require(name)
        value, kind, form = values.column(found), source.columns[found], source.forms.get(found)
        fitted = self.facts.kinds.get(name, kind)
        if name in (self.roles.target, self.roles.weight):
            return value, kind
        if form == "float32" and self.facts.exact_numbers:
            return self.d.shortest(value), kind
        if form == "decimal" and fitted in ("integer", "text"):
            return values.digits(value), "text"
        if form == "padded":
            return values.unpadded(value), kind
        if form == "unknown":
            return values.any_value(value, kind, fitted), "integer" if fitted in NUMERIC else "text"
        if found in source.words:
            return values.either(value, *map(self.d.text, source.words[found])), "text"
        return value, kind

    def key_sql(self, name: str) -> str:
        return str(self.sql.values.key(*self.column(name), self.facts.kinds[name]))

    def key(self, name: str, column: str = "category") -> Key:
        value = self.scope.read(identifier(name), "key", self.key_sql(name))
        return Key(value, column, self.facts.kinds[name], order=self.facts.orders.get(name, ()))

    def keys(self, names: Sequence[str]) -> tuple[Key, ...]:
        """The key of a column or a cross."""
        if len(names) == 1:
            return (self.key(names[0]),)
        return tuple(self.key(name, f"category_{place}") for place, name in enumerate(names, 1))

    def source_keys(self, names: Sequence[str]) -> tuple[Key, ...]:
        """The same, for a query that reads the source directly."""
        return tuple(replace(key, value=self.scope.bindings[key.value].sql) for key in self.keys(names))

    @cached_property
    def label_sql(self) -> str:
        assert self.roles.target
        return str(self.sql.values.label(*self.column(self.roles.target), self.facts.label))

    @cached_property
    def label(self) -> str:
        return self.scope.read("row", "label", self.label_sql)

    @cached_property
    def weight_sql(self) -> str | None:
        return self.sql.values.number(*self.column(self.roles.weight)) if self.roles.weight else None

    @cached_property
    def weight(self) -> str | None:
        return self.scope.read("row", "weight", self.weight_sql) if self.weight_sql else None

    @property
    def copies_sql(self) -> str | None:
        """How many rows each row stands for. A weight that only compares rows may spell the label."""
        return self.weight_sql if self.roles.counts else None

    @cached_property
    def time(self) -> Key:
        name = self.roles.training.time
        assert name
        fitted = self.facts.kinds[name]
        value = self.scope.read("row", "time", self.sql.values.time(*self.column(name), fitted))
        return Key(value, "moment", "float" if fitted == "float" else "integer", nullable=False)

    def span(self, option: str) -> int | float:
        """`delay` or `window`, in the units of `time`."""
        training = self.roles.training
        given: int | float | str = getattr(training, option) or 0
        numeric = self.facts.kinds[str(training.time)] in NUMERIC
        if given and numeric == isinstance(given, str):
            held, wanted = ("numbers", "a number in its units") if numeric else ("times", "a duration such as '7d'")
            raise SpecError(f"training.{option} is {given!r}, but {training.time!r} holds {held}. Give {wanted}.")
        return microseconds(given) or 0 if isinstance(given, str) else given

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

    def integer(self, name: str, *, nullable: bool = False) -> str:
        """A column as a 64-bit integer, for hashing."""
        key = self.key(name)
        if key.kind == "integer" and not nullable:
            return key.value
        value = self.scope.let(identifier(name), "integer", self.sql.random.integer(key.value, key.kind, nullable))
        if key.kind not in NUMERIC:
            self.scope.costly.add(value)
        return value

    def row_key(self, *, checked_id: bool) -> Key | None:
        """A key that no two rows share, if there is one. Only a fit checks the id."""
        if self.source.position:
            position = self.scope.read("row", "position", self.sql.values.column(self.source.position))
            return Key(position, "row_key", "integer", nullable=False)
        return replace(self.key(self.roles.id, "row_key"), nullable=False) if self.roles.id and checked_id else None

    @cached_property
    def identity(self) -> str:
        """The integer that a row's fold, place and noise come from."""
        if self.roles.id:
            return self.integer(self.roles.id)
        if position := self.row_key(checked_id=False):
            return position.value
        raise DataError(
            f"The rows of {self.source.label} have no fixed order, so folds, shuffles and noise need a unique key. "
            "Name one with `id` in the spec."
        )

    def hashed(self, owner: str, hint: str, integer: str, salt: object) -> str:
        """A number that is uniform on [0, 2^31 - 1), decided by `integer` and `salt` alone."""
        first, second, third = (md5_60(f"{salt}:{index}") for index in range(3))
        spread = self.scope.let(integer.split("__")[0], "spread", self.sql.random.spread(integer))
        seeded = self.scope.let(owner, f"{hint}_seeded", self.sql.random.seeded(spread, first, second))
        return self.scope.let(owner, hint, self.sql.random.squared(seeded, third))

    def value_hash(self, names: Sequence[str]) -> str:
        """The hashing trick's 60-bit hash of a column or a cross."""
        value = self.scope.let(identifier(crossed(names)), "hash", self.sql.hashing.hash(names, self.keys(names)))
        self.scope.costly.add(value)
        return value
