"""Encoders that count: count and bin_count."""

from collections.abc import Iterator
from typing import Annotated, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from sqlenc.compiler.facts import Task
from sqlenc.compiler.names import output_name
from sqlenc.compiler.options import Options
from sqlenc.compiler.row import Row
from sqlenc.compiler.tables import Outcome
from sqlenc.encoders.base import Encoding, Feature, Output, listify
from sqlenc.encoders.supervised import Amount, Evidence, Supervised, of_class

Scale = Literal["raw", "frequency", "log"]
_SCALED = {"raw": "", "frequency": ", as a share of all", "log": ", as ln(1 + count)"}


class Count(Encoding):
    """The number of rows that have the value, labelled or not."""

    type: Literal["count"]
    scale: Scale = "raw"
    """frequency and log stay bounded as the data grows."""

    def outputs(self, row: Row, feature: Feature) -> Iterator[Output]:
        count = row.counts.seen(row.tables.grouping(feature.columns), "row_count")
        total = row.counts.seen(row.tables.overall, "row_count")
        holdout = row.inputs.roles.training.scheme == "holdout"
        value = row.sql.formulas.scaled(
            row.full_size(count) if holdout and self.scale != "frequency" else count, self.scale, total
        )
        description = f"The number of rows with this {feature}{_SCALED[self.scale]}."
        output = Output(("count",), value, description)
        if self.scale == "raw" and not (row.inputs.roles.counts or (holdout and row.training)):
            output = Output(("count",), row.d.as_integer(value), description, "integer")
        yield self.unless_unseen(row, lambda: row.sql.values.is_positive(count), output)


class Sketch(Options):
    """A count-min sketch. It over-counts by more than e * N / width with a chance of at most exp(-depth)."""

    width: int = Field(2**16, ge=1, le=2**26)
    depth: int = Field(4, ge=1, le=16)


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
    def by_cell(self) -> bool:
        return not (self.sketch or self.noise)

    @property
    def hashes(self) -> bool:
        return self.sketch is not None

    def known(self, row: Row, feature: Feature) -> str | None:
        return None if self.sketch else super().known(row, feature)

    def _with_noise(self, row: Row, feature: Feature, output: Output) -> Output:
        return output  # the noise is on the counts

    def values(self, seen: Evidence) -> Iterator[Output]:
        formulas = {outcome: self._formulas(seen, outcome) for outcome in seen.outcomes}
        for stat in dict.fromkeys(self.stats):
            for outcome in seen.outcomes[:1] if stat == "total" else seen.outcomes:
                scaled = _SCALED[self.scale] if stat in ("positives", "negatives", "total") else ""
                description = f"{_MEANINGS[stat]}{scaled}, of {of_class(outcome)} for this {seen.feature}."
                yield Output(
                    (stat,) if stat == "total" else (stat, *outcome.parts), formulas[outcome][stat], description
                )

    def _formulas(self, seen: Evidence, outcome: Outcome) -> dict[str, str]:
        row, formulas, a = seen.row, seen.row.sql.formulas, self.regularization
        p, q = self._count(seen, outcome, "positives"), self._count(seen, outcome, "negatives")
        all_n, all_p = row.overall("label_count"), row.overall(outcome.total)
        all_q = row.scope.let("overall", f"negatives{outcome.suffix}", row.sql.sums.minus(all_n, all_p))
        unit = None
        if row.inputs.roles.relative:  # the category's counts and those of all rows are in different units
            bin_ = self._bins(seen)[0]
            read = [row.priors.seen(row.tables.overall, stat) for stat in ("label_count", "weight_squares")]
            unit = row.sql.sums.unit_ratio(*read, bin_.weighted("label_count"), bin_.weighted("weight_squares"))
            unit = row.scope.let(seen.grouping.name, "unit", unit)
        odds, odds_ratio = formulas.odds(p, q, a), formulas.odds_ratio(p, q, all_p, all_q, a, unit)

        def scaled(count: str) -> str:
            return str(formulas.scaled(count if self.scale == "frequency" else row.full_size(count), self.scale, all_n))

        return {
            "positives": scaled(p),
            "negatives": scaled(q),
            "total": scaled(row.sql.sums.plus(p, q)),
            "p_positive": formulas.share(p, q, all_p, all_q),
            "p_negative": formulas.share(q, p, all_q, all_p),
            "odds": odds,
            "log_odds": formulas.log(odds),
            "odds_ratio": odds_ratio,
            "log_odds_ratio": formulas.log(odds_ratio),
        }

    def _bins(self, seen: Evidence) -> list[Evidence]:
        if not self.sketch:
            return [seen]
        groupings = seen.row.sketch(seen.feature.columns, self.sketch.width, self.sketch.depth)
        return [Evidence(seen.row, seen.feature, grouping) for grouping in groupings]

    def _count(self, seen: Evidence, outcome: Outcome, side: str) -> str:
        row, sql = seen.row, seen.row.sql
        bins = self._bins(seen)
        counts = [each.s(outcome) if side == "positives" else sql.sums.minus(each.n, each.s(outcome)) for each in bins]
        count = sql.formulas.smallest(counts)
        if self.noise:
            count = self.noise.added(row, count, output_name((seen.feature.stem, side, *outcome.parts)))
        if self.noise or row.inputs.roles.weight:
            count = sql.formulas.not_below_zero(count)
        return row.scope.let(seen.grouping.name, f"{side}{outcome.suffix}", count)
