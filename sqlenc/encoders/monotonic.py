"""`monotonic`: neighbouring categories of an ordered column are pooled until their values are in order."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from pydantic import model_validator

from sqlenc.compiler.expressions import Expr, Text, column, needs_of, rewriter, sql
from sqlenc.compiler.facts import Value
from sqlenc.compiler.inputs import Inputs
from sqlenc.compiler.joins import Join, Joined, select
from sqlenc.compiler.options import Training
from sqlenc.compiler.queries import Key, Query
from sqlenc.compiler.requests import ALL_ROWS, Grouping, Seen
from sqlenc.compiler.schemes import OtherFolds, Scheme
from sqlenc.compiler.stacks import Statistics, keys_of
from sqlenc.compiler.tables import Lookup, Table
from sqlenc.encoders.base import Feature, Probe
from sqlenc.encoders.supervised import Evidence, Supervised
from sqlenc.errors import SpecError

MAX_POOLED = 500  # categories of a column; each pair of them is a row

Direction = Literal["up", "down", "auto"]
_BINS = "Encode bins of it, with `derive`"


@dataclass(frozen=True)
class Estimate:
    """What is pooled for one outcome: a mean, or with its `complement`, 1 - mean, the odds that it gives."""

    mean: Expr
    complement: Expr | None = None


@dataclass(frozen=True)
class Pooled(Table):
    """pooled<suffix> for each outcome. It lacks the categories that have no place in the order, or no labels."""

    name, view = "monotonic", "labels"

    direction: Direction
    of: str  # it tells apart tables whose estimates differ in more than their feature
    estimates: tuple[Estimate, ...] = field(compare=False, repr=False)
    stacks: Mapping[Table, Query] = field(default_factory=dict, compare=False, repr=False)  # that the estimates read

    def reading(self, stack_of: Callable[[Table], Query]) -> Self:
        lookups = needs_of(Lookup, [each.mean for each in self.estimates])
        return replace(self, stacks={each.table: stack_of(each.table) for each in lookups})

    def build(self, scheme: Scheme, groups: Sequence[Grouping]) -> Query:
        suffixes = [outcome.suffix for outcome in scheme.row.of(self.target).outcomes]
        orders, keys, has_odds = _orders(scheme.inputs, groups), keys_of(groups), bool(self.estimates[0].complement)
        own_keys, slot = keys_of(orders), scheme.slot
        totals = scheme.stats.categories(own_keys)
        level = sql.monotonic.level([(group.name, group.keys[0].column, each) for group, each in orders.items()])
        folds = scheme.folds if isinstance(scheme, OtherFolds) else None
        cells = Query(
            "ordered", "The categories that have a place in an order.", sql.monotonic.ordered(totals, level, folds)
        )

        values: dict[str, Expr] = {"weight": Seen(scheme.row.of(self.target).labels, groups[0])}
        for x, each in zip(suffixes, self.estimates, strict=True):
            values |= {f"mean{x}": each.mean} | ({f"complement{x}": each.complement} if each.complement else {})
        answer = _answerer(scheme, groups, totals, self.stacks)
        carried = ["feature", "ordinal", *(key.column for key in (*keys, *own_keys, *slot))]
        columns = {name: column("stats", name) for name in carried} | {n: answer(v) for n, v in values.items()}
        means = Query("means", f"Their means, from {scheme.about}.", select(cells, "stats", columns))

        series = tuple(Key(name, "integer", Text(""), nullable=False) for name in ("series", "place"))
        description = "Those with labels, in order. A series is what is pooled together."
        places = Query("places", description, sql.monotonic.places(means, slot, own_keys), series)
        spans = Query(
            "spans",
            "The pooled value of each run of neighbours.",
            sql.monotonic.spans(places, suffixes, has_odds, MAX_POOLED),
        )
        ways = ("up", "down") if self.direction == "auto" else (self.direction,)
        bounds = Query("bounds", "", sql.monotonic.bounds(spans, suffixes, ways))
        fits = Query("fits", "The closest values that are in order.", sql.monotonic.fits(bounds, suffixes, ways))
        chosen = sql.monotonic.chosen(places, fits, (*keys, *slot), suffixes, self.direction, has_odds)
        description = f"Each category's value after pooling, from {scheme.about}."
        return Query(self.name, description, chosen, (*keys, *slot), tuple(f"pooled{x}" for x in suffixes), len(groups))

    def checks(self, stats: Statistics, groups: Sequence[Grouping]) -> Iterator[tuple[str, Expr, str]]:
        """The size of a declared order is known beforehand."""
        if open_ended := [group for group, levels in _orders(stats.row.inputs, groups).items() if not levels]:
            names = [group.name for group in open_ended]
            message = f"`monotonic` pools at most {MAX_POOLED} categories, and a column has more: {{found}}. {_BINS}."
            yield "monotonic", sql.monotonic.too_many(stats.totals, names, keys_of(open_ended), MAX_POOLED), message


def _orders(inputs: Inputs, groups: Sequence[Grouping]) -> dict[Grouping, tuple[Value, ...]]:
    """Each group, keyed by its values, and the levels that are pooled. With none, the values' own order holds."""
    names = {inputs.grouping([name]): name for name in inputs.facts.kinds}
    return {inputs.grouping([names[group]]): inputs.facts.levels(names[group]) for group in groups}


def _answerer(
    scheme: Scheme, groups: Sequence[Grouping], totals: Query, stacks: Mapping[Table, Query]
) -> Callable[[Expr], Expr]:
    """Answers requests for a row of `stats`, a category in a fold. A fold that has none of its rows sees its totals."""
    feature = Key("feature", "text", Text(""), nullable=False)

    def join(query: Query, keys: Sequence[Key], group: Grouping | None = None) -> Join:
        slot = (replace(key, nullable=query is not scheme.visible) for key in scheme.slot)
        return Join(query, tuple(replace(key, value=column("stats", key.column)) for key in (*keys, *slot)), group)

    def answer(request: Expr) -> Expr | None:
        if isinstance(request, Lookup):
            return Joined(join(stacks[request.table], [feature]), request.column)
        if not isinstance(request, Seen):
            return None
        name, is_overall = request.measure.name, request.group == ALL_ROWS
        total = Joined(Join(totals, (), ALL_ROWS), name) if is_overall else column("stats", name)
        own = join(scheme.visible, (), ALL_ROWS) if is_overall else join(scheme.visible, [feature, *keys_of(groups)])
        return Joined(own, name).or_else(total) if scheme.slot else total

    return rewriter(answer)


class Monotonic(Supervised):
    """The base of encoders whose values can be made to follow the order of their categories."""

    monotonic: Direction | None = None
    """Pool neighbouring bins or ordered categories until their values go up, go down, or do whichever fits better."""

    @model_validator(mode="after")
    def _has_one_order(self) -> Self:
        if self.monotonic and any(path[1:] for path in self.paths):
            raise ValueError("a cross has no order for `monotonic` to follow; list it in an encoder of its own")
        if self.monotonic and self.min_count:
            raise ValueError("the back-off bin has no place in the order that `monotonic` follows; remove `min_count`")
        if self.monotonic and self.other_columns:
            raise ValueError("with `parents` a category is a path, which has no order for `monotonic`; remove one")
        return self

    def conflicts(self, training: Training) -> Iterator[tuple[str, str]]:
        yield from super().conflicts(training)
        if self.monotonic and training.scheme in ("expanding", "leave_one_out"):
            reason = f"under {training.scheme} each row sees other labels, and would need a pooling of its own"
            yield "monotonic", f"{reason}; use kfold or holdout"

    def survey(self, probe: Probe, feature: Feature) -> None:
        facts, name = probe.inputs.facts, feature.columns[0]
        if self.monotonic and facts.kinds[name] == "text" and name not in facts.orders:
            raise SpecError(
                f"{self.type} on {name!r}: plain text has no order for `monotonic` to follow. Give the column as an "
                "ordered categorical or an enum, or derive a number from it with `sql`."
            )
        if self.monotonic and (count := len(facts.levels(name))) > MAX_POOLED:
            raise SpecError(
                f"{self.type} on {name!r}: `monotonic` pools at most {MAX_POOLED} categories, and its order has "
                f"{count:,}. Merge some of them."
            )

    def pooled(self, seen: Evidence, of: str, estimates: Sequence[Estimate]) -> list[Expr]:
        """Each outcome's estimate after pooling; NULL for a category that is left out of it."""
        assert self.monotonic
        table = Pooled(self.monotonic, of, tuple(estimates)).for_(seen.row)
        return [Lookup(table, seen.group, f"pooled{outcome.suffix}") for outcome in seen.row.outcomes]

    @property
    def how_pooled(self) -> str:
        way = {"up": "never falls", "down": "never rises", "auto": "goes one way"}
        return f" Neighbours are pooled so that it {way[self.monotonic]}." if self.monotonic else ""
