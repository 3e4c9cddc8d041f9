"""Encoders that count: count and bin_count."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from sqlenc.compiler import requests
from sqlenc.compiler.expressions import Expr, d, sql
from sqlenc.compiler.facts import Task
from sqlenc.compiler.inputs import Inputs
from sqlenc.compiler.names import crossed, feature_name, identifier, output_name
from sqlenc.compiler.options import Options, listify
from sqlenc.compiler.queries import Key
from sqlenc.compiler.requests import ALL_ROWS, Grouping, InTraining
from sqlenc.compiler.row import Outcome, Row
from sqlenc.encoders.base import Feature, Output, Summed
from sqlenc.encoders.supervised import Amount, Evidence, Supervised

Scale = Literal["raw", "frequency", "log"]
_SCALED = {"raw": "", "frequency": ", as a share of all", "log": ", as ln(1 + count)"}


def _scaled(count: Expr, scale: Scale, total: Expr, *, of_a_share: bool) -> Expr:
    """A count of a share of the rows, such as the other folds, is first put on the scale of all rows."""
    if scale == "frequency":
        return (count / total).or_else()
    count = count * requests.Scale() if of_a_share else count
    return d.ln(count + 1) if scale == "log" else count


class Count(Summed):
    """The number of rows that have the value, labelled or not."""

    type: Literal["count"]
    scale: Scale = "raw"
    """frequency and log stay bounded as the data grows."""

    def outputs(self, row: Row, feature: Feature) -> Iterator[Output]:
        count, total = (
            row.reader(group, "rows")(row.rows) for group in (row.inputs.grouping(feature.columns), ALL_ROWS)
        )
        holdout, description = row.roles.training.scheme == "holdout", f"The number of rows with this {feature}"
        value = _scaled(count, self.scale, total, of_a_share=holdout)
        output = Output(("count", *row.ending), value, f"{description}{_SCALED[self.scale]}.")
        if self.scale == "raw" and not (row.roles.counts or (row.span and row.span.half_life)):
            whole = InTraining(value, d.as_integer(value)) if holdout else d.as_integer(value)
            output = replace(output, value=whole, kind="integer", training_kind="float" if holdout else None)
        yield self.unless_unseen(count > 0, output)


class Sketch(Options):
    """A count-min sketch. It over-counts by more than e * N / width with a chance of at most exp(-depth)."""

    width: int = Field(2**16, ge=1, le=2**26)
    depth: int = Field(4, ge=1, le=16)

    def grouping(self, inputs: Inputs, columns: tuple[str, ...], index: int) -> Grouping:
        """One row of the sketch, which groups the categories into buckets in a way of its own."""
        hashed = inputs.random(inputs.value_hash(columns), f"sketch:{index}")
        name, of = f"{identifier(crossed(columns))}__bucket_{index}", (columns, self.width)
        key = Key("integer_category", "integer", inputs.value(name, lambda: d.mod(hashed, self.width), of))
        return Grouping(f"{feature_name(columns)} (sketch row {index} of width {self.width})", (key,))


_MEANINGS = {
    "positives": "The number of positives, p",
    "negatives": "The number of negatives, q",
    "total": "The number of labelled rows, p + q",
    "p_positive": "p / (p + q)",
    "p_negative": "q / (p + q)",
    "odds": "The odds, (p + a) / (q + a)",
    "log_odds": "ln((p + a) / (q + a))",
    "odds_ratio": "The odds over those of all other rows",
    "log_odds_ratio": "The log of the odds over those of all other rows",
}
BinStat = Literal[
    "positives", "negatives", "total", "p_positive", "p_negative", "odds", "log_odds", "odds_ratio", "log_odds_ratio"
]


class BinCount(Supervised):
    """The category's positives and negatives, and what follows from them."""

    type: Literal["bin_count"]
    stats: Annotated[tuple[BinStat, ...], BeforeValidator(listify)] = Field(
        ("positives", "negatives", "log_odds_ratio"), min_length=1
    )
    regularization: Amount = 0.5
    """Added to each count inside odds."""
    scale: Scale = "raw"
    """Applies to positives, negatives and total."""
    sketch: Sketch | None = None
    """Keep the counts in a sketch of fixed size, whatever the number of categories."""

    tasks: ClassVar[tuple[Task, ...]] = ("binary", "multiclass")

    @model_validator(mode="after")
    def _sketch_has_no_categories(self) -> Self:
        if self.sketch and (self.min_count or self.unseen != "default"):
            raise ValueError("a sketch keeps no categories, so it takes neither `min_count` nor `unseen`")
        return self

    @property
    def hashes(self) -> bool:
        return self.sketch is not None

    def _with_noise(self, row: Row, feature: Feature, output: Output) -> Output:
        return output  # the noise is on the counts

    def values(self, seen: Evidence) -> Iterator[Output]:
        formulas = {outcome: self._formulas(seen, outcome) for outcome in seen.row.outcomes}
        for stat in dict.fromkeys(self.stats):
            for outcome in seen.row.outcomes[:1] if stat == "total" else seen.row.outcomes:
                scaled = _SCALED[self.scale] if stat in ("positives", "negatives", "total") else ""
                description = f"{_MEANINGS[stat]}{scaled}, of {outcome} for this {seen.feature}."
                yield Output(
                    (stat, *seen.row.parts) if stat == "total" else (stat, *outcome.parts),
                    formulas[outcome][stat],
                    description,
                )

    def _formulas(self, seen: Evidence, outcome: Outcome) -> dict[str, Expr]:
        row, a, bins = seen.row, self.regularization, [seen]
        if self.sketch:
            groups = [self.sketch.grouping(row.inputs, seen.feature.columns, at) for at in range(self.sketch.depth)]
            bins = [replace(seen, group=group) for group in groups]
        p = self._count(seen, outcome, "positives", [each.s(outcome) for each in bins])
        q = self._count(seen, outcome, "negatives", [each.n - each.s(outcome) for each in bins])
        all_n, all_p = row.overall(row.labels), row.overall(outcome.total)
        all_q, own_p, own_q = all_n - all_p, p, q
        if row.squares:  # the category's counts and those of all rows are in different units
            unit = (row.unit(row.reader(ALL_ROWS, "prior")) / row.unit(bins[0].weighted)).or_else().named("unit")
            own_p, own_q = p * unit, q * unit
        odds = sql.formulas.odds(p, q, a)
        odds_ratio = odds / sql.formulas.odds(d.greatest([all_p - own_p, 0]), d.greatest([all_q - own_q, 0]), a)
        counts = {"positives": p, "negatives": q, "total": p + q}
        return {name: _scaled(count, self.scale, all_n, of_a_share=True) for name, count in counts.items()} | {
            "p_positive": (p / (p + q)).or_else(all_p / all_n),
            "p_negative": (q / (p + q)).or_else(all_q / all_n),
            "odds": odds,
            "log_odds": sql.formulas.log(odds),
            "odds_ratio": odds_ratio,
            "log_odds_ratio": sql.formulas.log(odds_ratio),
        }

    def _count(self, seen: Evidence, outcome: Outcome, side: str, counts: list[Expr]) -> Expr:
        """A count-min sketch only ever over-counts, so its smallest count is its best."""
        count = d.least(counts) if counts[1:] else counts[0]
        if self.noise:
            count = self.noise.added(seen.row, count, output_name((seen.feature.stem, side, *outcome.parts)))
        if self.noise or seen.row.roles.weight:
            count = d.greatest([count, 0])
        return count.named(side + outcome.suffix) if self.noise or self.sketch else count
