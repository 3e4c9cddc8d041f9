"""`derive` and `where`: a SELECT around the source, after which a derived column is like any other."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cache
from itertools import pairwise
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, Discriminator, Field, Tag, field_validator, model_validator

from sqlenc.compiler.dialects import Dialect
from sqlenc.compiler.facts import Facts, Kind, Source
from sqlenc.compiler.inputs import Inputs, Roles
from sqlenc.compiler.names import Namer
from sqlenc.compiler.options import Name, Options, listify

MAX_BINS = 200

Edges = Mapping[str, Sequence[float]]  # by column
_Number = Annotated[float, Field(gt=-1e300, lt=1e300)]
_Bins = Annotated[
    Annotated[int, Field(ge=2, le=MAX_BINS), Tag("a number")]
    | Annotated[tuple[_Number, ...], Field(min_length=1, max_length=MAX_BINS - 1), Tag("edges")],
    Discriminator(lambda given: "edges" if isinstance(given, list | tuple) else "a number"),
]


class Derived(Options, serialize_by_alias=True):
    """A new column. Give `sql`, or `from` and one of `clean`, `part` and `bins`."""

    origin: Name | None = Field(None, alias="from")
    """The column that it is made from."""
    clean: Annotated[tuple[Literal["trim", "lower", "spaces"], ...], BeforeValidator(listify)] = ()
    """trim: no white space at the ends. lower: lower case. spaces: each run of white space becomes one space."""
    part: Literal["hour", "weekday", "day", "month", "year", "date"] | None = None
    """A part of a time. Monday is weekday 1."""
    zone: Name | None = None
    """The time zone of `part`, such as Europe/Oslo; UTC by default."""
    bins: _Bins | None = None
    """A number of bins with equally many rows, or the edges between bins. A bin includes its lower edge."""
    special: Annotated[tuple[_Number, ...], BeforeValidator(listify)] = Field((), max_length=MAX_BINS)
    """Numbers that are each a bin of their own, such as -999 for unknown."""
    sql: Name | None = None
    """An expression in the engine's own SQL, which is run as written."""

    @field_validator("bins")
    @classmethod
    def _in_order(cls, bins: object) -> object:
        for low, high in pairwise(bins) if isinstance(bins, tuple) else ():
            if low >= high:
                raise ValueError(f"the edges must rise, but {_shown(high)} follows {_shown(low)}; put them in order")
        return bins

    @field_validator("zone")
    @classmethod
    def _known_zone(cls, zone: str | None) -> str | None:
        try:
            return zone and ZoneInfo(zone).key
        except (KeyError, ValueError, OSError):
            raise ValueError(f"there is no time zone {zone!r}; name one such as Europe/Oslo") from None

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if len(ways := [name for name in ("clean", "part", "bins", "sql") if getattr(self, name)]) != 1:
            raise ValueError("give exactly one of `clean`, `part`, `bins` and `sql`; to chain two, derive two columns")
        if bool(self.sql) == bool(self.origin):
            raise ValueError("`sql` names its own columns; remove `from`" if self.sql else f"`{ways[0]}` needs `from`")
        for option, way in (("zone", "part"), ("special", "bins")):
            if getattr(self, option) and ways != [way]:
                raise ValueError(f"`{option}` does nothing without `{way}`; remove it")
        return self

    @property
    def kind(self) -> Kind:
        """Only an engine can tell that of `sql`."""
        return "date" if self.part == "date" else "integer" if self.part else "text"

    def reads(self, name: str) -> bool:
        return mentions(self.sql, name) if self.sql else str(self.origin).casefold() == name.casefold()

    def edges(self, learned: Sequence[float] = ()) -> Sequence[float]:
        return self.bins if isinstance(self.bins, tuple) else learned

    def bin_names(self, learned: Sequence[float] = ()) -> list[str]:
        """The ranges in order, and then the special values."""
        ends = ["-inf", *map(_shown, self.edges(learned)), "inf"]
        ranges = [f"{'(' if low == '-inf' else '['}{low}, {high})" for low, high in pairwise(ends)]
        return ranges + list(map(_shown, self.special))


def _shown(number: float) -> str:
    return repr(number + 0.0).removesuffix(".0")


def mentions(sql: str, name: str) -> bool:
    """Whether a user's SQL may read a column: it has the name, outside a literal and not as a function's."""
    if not sql:  # as in most specs, which then need no pattern compiled for each column
        return False
    words = re.sub(r"""("[^"]*"|`[^`]*`|--.*|/\*(?s:.*?)\*/)|'[^']*'""", lambda found: found[1] or "''", sql).replace(
        '""', '"'
    )
    return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w|\()", words, re.IGNORECASE))


@dataclass(frozen=True)
class Derivation:
    """The derived columns that some rows need, in the spec's order, and the condition on the rows."""

    columns: Mapping[str, Derived]
    where: str | None = None

    @classmethod
    def of(cls, derive: Mapping[str, Derived], wanted: Iterable[str], where: str | None = None) -> "Derivation":
        """With those that the `wanted` columns and `where` are in turn made from."""
        names, found = {name.casefold() for name in wanted}, dict[str, Derived]()
        for name, column in reversed(list(derive.items())):
            if name.casefold() in names or cls(found, where).reads(name):
                found = {name: column, **found}
        return cls(found, where)

    def __bool__(self) -> bool:
        return bool(self.columns or self.where)

    def reads(self, name: str) -> bool:
        return mentions(self.where or "", name) or any(column.reads(name) for column in self.columns.values())

    @property
    def has_sql(self) -> bool:
        return bool(self.where) or any(column.sql for column in self.columns.values())

    @property
    def before_bins(self) -> "Derivation":
        return Derivation({name: each for name, each in self.columns.items() if not each.bins}, self.where)

    @property
    def bins(self) -> "Derivation":
        """They come last, as their edges are learned from the rows that `where` leaves."""
        return Derivation({name: each for name, each in self.columns.items() if each.bins})

    def added_to(self, source: Source, kinds: Mapping[str, Kind], edges: Edges) -> Source:
        """`source` with these columns. `kinds` has those of the ones that are `sql`."""
        added = {name: kinds.get(name, "text") if each.sql else each.kind for name, each in self.columns.items()}
        orders = {name: each.bin_names(edges.get(name, ())) for name, each in self.bins.columns.items()}
        return replace(
            source,
            columns={**source.columns, **added},
            orders={**source.orders, **orders},
            derived=tuple(dict.fromkeys([*source.derived, *added])),
        )

    def select(self, table: str, source: Source, edges: Edges, d: Dialect) -> str:
        """The rows of `table`, with these columns after its own. `source` must already list them."""
        inputs, namer = Inputs(Roles(), Facts({}), source, d), Namer(source.columns)
        layers: list[dict[str, str]] = [{}]

        def add(name: str, value: str, *, is_later: bool) -> None:
            layers.extend([{}] * is_later)
            layers[-1][name] = value

        for name, column in {**self.before_bins.columns, **self.bins.columns}.items():
            is_later = any(map(column.reads, layers[-1]))
            if column.sql:
                add(name, d.sql.derived.as_written(column.sql), is_later=is_later)
                continue
            value, kind = inputs.column(str(column.origin))
            if column.clean:
                value = d.sql.derived.cleaned(d.sql.values.key(value, kind, "text"), column.clean)
            elif column.bins:
                number, learned = d.sql.values.key(value, kind, "float"), edges.get(name, ())
                value = d.sql.derived.binned(number, column.edges(learned), column.special, column.bin_names(learned))
            else:
                epoch, zone = d.sql.derived.epoch(value, kind), column.zone if kind != "date" else None
                if zone and not d.in_zone(epoch, zone):
                    add(hidden := namer.numbered("epoch__utc"), epoch, is_later=is_later)
                    epoch, is_later = d.sql.values.column(hidden), True
                    epoch = f"{epoch} + {d.sql.derived.offset(epoch, _offsets(zone))}"
                elif zone:
                    epoch = d.in_zone(epoch, zone)
                value = d.sql.derived.part(epoch, column.part)
            add(name, value, is_later=is_later)
        if self.where and any(mentions(self.where, name) for name in layers[-1]):
            layers.append({})
        # The condition applies as early as it can, so that no expression meets a row that it leaves out.
        late = [place for place, layer in enumerate(layers) if any(mentions(self.where or "", each) for each in layer)]
        for place, layer in enumerate(layers):
            select = d.sql.derived.added(table, layer, self.where if place == max(late, default=-1) + 1 else None)
            # Merged into its reader, an epoch would be worked out again for each of a zone's offsets.
            is_fenced = d.fence and not layer.keys() <= self.columns.keys()
            table = d.sql.select.subquery(f"{select}\n{d.fence}" if is_fenced else select)
        return str(select)


@cache
def _offsets(name: str) -> list[tuple[int, int]]:
    """A zone's offsets from 1900 to 2100, each after the moment at which it starts; both in microseconds."""
    zone, week, start = ZoneInfo(name), 7 * 86400, -2208988800

    def offset(second: int) -> int:
        moment = zone.fromutc(datetime(1970, 1, 1, tzinfo=zone) + timedelta(seconds=second))
        return (moment.utcoffset() or timedelta()) // timedelta(microseconds=1)

    found = [(start * 10**6, offset(start))]
    for second in range(start, 4102444800, week):
        if offset(second + week) != found[-1][1]:
            change = second + bisect_left(range(second, second + week), True, key=lambda at: offset(at) != found[-1][1])
            found.append((change * 10**6, offset(change)))
    return found
