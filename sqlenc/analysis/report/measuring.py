"""Works out a report's figures in the engine. Only a few rows for each column ever leave it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from sqlenc.analysis.report.figures import Category, Drift, Figures, Profile, Section, Signal, Target
from sqlenc.analysis.survey import check_new_rows
from sqlenc.compiler.expressions import Expr, call, column, sql
from sqlenc.compiler.facts import Source
from sqlenc.compiler.inputs import Inputs
from sqlenc.compiler.names import output_name
from sqlenc.compiler.options import Span
from sqlenc.compiler.plan import SOURCE, Column, ref
from sqlenc.compiler.queries import Key
from sqlenc.compiler.requests import Measure
from sqlenc.compiler.row import Outcome
from sqlenc.compiler.tables import Lookup, Smoothing
from sqlenc.encoders.base import Encoding, Feature
from sqlenc.encoders.supervised import Sigmoid, Smoothed
from sqlenc.encoders.target import Histogram, TargetMean
from sqlenc.errors import DataError, ModelError, suggest
from sqlenc.io.sources import Opened
from sqlenc.model.categories import Categories, Path, path_of
from sqlenc.model.mapping import Features, information, order_of, span_of
from sqlenc.spec import Spec

TOP = 8  # categories in a column's table
RARE_BELOW = 10  # rows, where no encoder sets `min_count`
OWN_BIN = 0.005  # the share of training rows that gives a category its own bin, for drift
MAX_CLASSES = 20  # the commonest of them are tested for signal
TRIED_M = (0.1, 0.5, 2, 8, 32, 128, 512, 4096)
_SPREAD = 70  # further categories in a chart, at even ranks and again at geometric ones
_SHOWN_OUTPUTS = 2
_NARROW = 3  # outputs, beyond which none of an encoder's is shown


@dataclass(frozen=True)
class _Variance:
    """A sum of squares, and the part of it that a column explains."""

    total: float
    explained: float

    @property
    def share(self) -> float:
        return self.explained / self.total


def measure(categories: Categories, target: str | None, opened: Opened | None) -> Figures:
    """The figures on one `target`, by default the first, and on any new rows that are `opened`."""
    spec, facts, work = categories.model.spec, categories.model.contents.facts, categories.work
    found = target and Source("The model", dict.fromkeys(facts.labels, "text")).find(target)
    if target and not found:
        hint = suggest(target, facts.labels) if facts.labels else "Report without one."
        raise ModelError(f"The model {spec.name!r} reads no target {target!r}. {hint}")
    fresh, fresh_rows = None, 0
    if opened:
        fresh = Inputs(spec.roles, facts, opened.source, work.d)
        check_new_rows(spec, fresh, work.ask)
        if not (fresh_rows := work.count(work.refs[SOURCE])):
            raise DataError(f"{opened.source.label} has no rows to compare. Check it, or report without it.")
    measurer = cache(lambda span: Measurer(categories, found, span, fresh, fresh_rows))
    by_path: dict[Path, Features] = {}
    for each in spec.features:
        by_path.setdefault(path_of(*each), []).append(each)
    sections: list[Section] = []
    for path, features in by_path.items():
        spans = by_span(spec, features)
        sections += [measurer(span).section(path, some, is_among_spans=len(spans) > 1) for span, some in spans.items()]
    whole, label = measurer(Span()), fresh.source.label if fresh else None
    others = tuple(name for name in facts.labels if name != whole.row.target)
    return Figures(int(whole.totals[whole.size]), whole.target(), others, label, fresh_rows, tuple(sections))


def by_span(spec: Spec, features: Features) -> dict[Span, Features]:
    """A column's features, by the rows that they are made from. What fades has no number of rows, and is left out."""
    found: dict[Span, Features] = {}
    for encoding, feature in features:
        for span in [each for each in spec.spans_of(encoding) if not each.half_life] or [Span()]:
            found.setdefault(span, []).append((encoding, feature))
    return found


class Measurer:
    """Measures against one target what scoring sees of one span of time, and compares any `fresh` rows with that."""

    def __init__(
        self, categories: Categories, target: str | None, span: Span, fresh: Inputs | None = None, fresh_rows: int = 0
    ) -> None:
        self.categories, self.span, self.fresh, self.fresh_rows = categories, span, fresh, fresh_rows
        self.spec, self.facts, self.work = categories.model.spec, categories.model.contents.facts, categories.work
        self.sql, self.row = self.work.d.sql, (row := categories.row.of(target).within(span, ()))
        self.size, self.labels = row.plain_rows.name, row.plain_labels.name
        self.overall = self.categories.stats((), span)
        sums = [outcome.total.name for outcome in row.outcomes]
        names = list(dict.fromkeys([self.size, *([self.labels, row.labels.name, *sums] if sums else [])]))
        self.totals = dict.fromkeys(names, 0.0)
        self.totals |= zip(names, self._numbers(self.sql.select.picked(self.overall, names)), strict=False)
        self.rows = max(self.totals[self.size], 1)
        # Means are shown for the first of these: the target, or its commonest class.
        self.outcomes = sorted(row.outcomes, key=lambda outcome: -self.totals[outcome.total.name])[:MAX_CLASSES]

    def _numbers(self, select: str) -> list[float]:
        """The one row of a query, if it has one, with 0 for NULL."""
        return [float(value or 0) for row in self.work.ask(select) for value in row]

    def target(self) -> Target | None:
        label = self.facts.labels.get(self.row.target)
        if not label:
            return None
        outcome = self.outcomes[0]
        shown = next(iter(label.positives), None) if outcome.place is None else label.classes[outcome.place]
        labelled, mean = int(self.totals[self.labels]), self._mean(self.totals)
        return Target(self.row.target, label.task, labelled, mean, None if shown is None else str(shown))

    def _mean(self, stats: dict[str, Any]) -> float | None:
        labels = stats.get(self.row.labels.name)
        return stats[self.outcomes[0].total.name] / labels if labels else None

    def section(self, path: Path, features: Features, *, is_among_spans: bool) -> Section:
        encoding, feature = features[0]
        name = " \N{MULTIPLICATION SIGN} ".join(feature.columns)
        name += f" within {', '.join(encoding.other_columns)}" if encoding.other_columns else ""
        fading = {
            column.name: str(span) for each in features for column, span in self._spans(*each).items() if span.half_life
        }
        return Section(
            name + f" ({self.span})" * is_among_spans,
            output_name([feature.stem]),
            tuple(dict.fromkeys(encoding.type for encoding, _ in features)),
            tuple(column.name for each in features for column in self._columns(*each)),
            any(encoding.splits for encoding, _ in features),
            self._profile(path, features) if has_categories(features) else None,
            int(self.totals[self.size]),
            self.target(),
            str(self.span) if self.spec.spans else None,
            fading,
        )

    def _spans(self, encoding: Encoding, feature: Feature) -> dict[Column, Span]:
        """A feature's outputs, without those that are made from another target."""
        return {
            column: span_of(self.spec, encoding, row)
            for column, row in self.categories.made_from(encoding, feature).items()
            if row.target == self.row.target or not encoding.supervised
        }

    def _columns(self, encoding: Encoding, feature: Feature) -> list[Column]:
        return [column for column, span in self._spans(encoding, feature).items() if span == self.span]

    def shape(self, path: Path, rare_below: float = RARE_BELOW) -> tuple[int, float, float, float]:
        """The number of categories, and the shares of rows with a missing value, a rare one and one of their own."""
        select = self.sql.report.shape(
            self.categories.stats(path, self.span), self.categories.keys(path), self.size, rare_below
        )
        count, missing, rare, lone = self._numbers(select)
        return int(count), missing / self.rows, rare / self.rows, lone / self.rows

    def _profile(self, path: Path, features: Features) -> Profile:
        report, subquery = self.sql.report, self.sql.select.subquery
        stats, keys = self.categories.stats(path, self.span), self.categories.keys(path)
        limits = (getattr(encoding, "min_count", None) for encoding, _ in features)
        rare_below = next(filter(None, limits), RARE_BELOW)
        count, missing, rare, lone = self.shape(path, rare_below)
        fresh = drift = None
        if self.fresh:
            fresh = subquery(self.sql.survey.counts(ref(SOURCE), self.fresh.source_keys(path), None))
            drift = self._drift(stats, fresh, keys)
        rank = order_of(self.categories, path)
        places = list(range(1, count + 2)) if rank else _places(count)
        picked = report.picked(stats, keys, list(self.totals), self.size, places, fresh)
        sample = self._sample(subquery(picked), path, features)
        sample = tuple(sorted(sample, key=lambda each: rank(each.values[0]) if rank else each.place))
        smoothing, signal = self._smoothing(path, features), self.signal(path, features)
        return Profile(count, missing, rare, rare_below, lone, sample, bool(rank), smoothing, signal, drift)

    def _drift(self, stats: str, fresh: str, keys: Sequence[Key]) -> Drift:
        report, tables = self.sql.report, (stats, fresh, keys)
        (seen,) = self._numbers(report.seen(*tables))
        least = max(OWN_BIN * self.rows, RARE_BELOW)
        bins, stability = self._numbers(report.drift(*tables, self.size, least, self.rows, self.fresh_rows))
        return Drift(1 - seen / self.fresh_rows, stability if bins > 1 else None, int(bins))

    def _sample(self, picked: str, path: Path, features: Features) -> tuple[Category, ...]:
        means, offset = self._smoothed_column(features)
        outputs = (self._columns(*each) for each in features)
        narrow = [column for columns in outputs if len(columns) <= _NARROW for column in columns]
        shown = list(dict.fromkeys([*means, *narrow]))[:_SHOWN_OUTPUTS]
        scored = self.categories.counted(picked, path, [*self.totals, "place", "fresh_rows"], shown)
        values, sample = scored.categories.to_pylist(), []
        for index, stats in enumerate(scored.carried.to_pylist()):
            encoded = {column.name: scored.encoded[column.name][index].as_py() for column in shown}
            smoothed = encoded[means[0].name] if means else None
            category = Category(
                values=tuple(values[index].values()),
                place=int(stats["place"]),
                rows=int(stats[self.size]),
                share=stats[self.size] / self.rows,
                fresh_share=stats["fresh_rows"] / self.fresh_rows if self.fresh else None,
                labelled=int(stats.get(self.labels, 0)),
                mean=self._mean(stats),
                smoothed=None if smoothed is None else smoothed + offset,
                encoded=encoded,
            )
            sample.append(category)
        return tuple(sample)

    def _smoothed_column(self, features: Features) -> tuple[Sequence[Column], float]:
        """The output that is the shown mean after shrinking, if there is one, and what `center` took from it."""
        for encoding, feature in features:
            if isinstance(encoding, TargetMean | Histogram) and (columns := self._columns(encoding, feature)):
                place = self.outcomes[0].place
                binary_place = int(isinstance(encoding, Histogram))  # a histogram has the negatives first
                column, offset = columns[binary_place if place is None else place], 0.0
                if isinstance(encoding, TargetMean) and encoding.center:
                    offset = (self._mean(self.totals) or 0) if encoding.prior is None else encoding.prior
                return [column], offset
        return [], 0

    def _smoothing(self, path: Path, features: Features) -> str | None:
        encoding = next(
            (each for each, own in features if isinstance(each, Smoothed) and self._columns(each, own)), None
        )
        if encoding is None:
            return None
        smoothing = encoding.smoothing_for(self.row)
        if isinstance(smoothing, Sigmoid):
            return f"k {smoothing.k:g}, f {smoothing.f:g}"
        if smoothing != "auto":
            return f"{smoothing:g} (fixed)"
        found = self.categories.ask(
            Lookup(Smoothing().for_(self.row), self.row.inputs.grouping(path), f"m{self.outcomes[0].suffix}")
        )
        if not found:
            return "\N{INFINITY}"
        return f"{found:,.0f}" if found >= 100 else f"{found:.3g}"

    def signal(self, path: Path, features: Features) -> Signal | None:
        label, stats = self.facts.labels.get(self.row.target), self.categories.stats(path, self.span)
        if label is None or not (even := self._variances(stats, cautious=False)):
            return None
        found = self._variances(stats, cautious=True) if self.spec.roles.counts else even
        best = max(found, key=lambda outcome: found[outcome].share)
        return Signal(
            explained=sum(each.explained for each in found.values()) / sum(each.total for each in found.values()),
            best=found[best].share,
            best_class=None if best.place is None else str(label.classes[best.place]),
            at_most=max(each.share for each in even.values()),
            information=None if label.task == "regression" else self._information(stats, features),
        )

    def _variances(self, stats: str, *, cautious: bool) -> dict[Outcome, _Variance]:
        """Of each outcome that varies. If `cautious`, it allows for a few rows holding most of a category's weight."""
        found = {}
        for outcome in self.outcomes:
            moments = [measure.name for measure in outcome.moments]
            select = self.sql.report.left_out(stats, self.overall, self.labels, *moments, TRIED_M, cautious)
            total, *errors = self._numbers(select)
            if total > 0:
                found[outcome] = _Variance(total, max(total - min(errors), 0))
        return found

    def _information(self, stats: str, features: Features) -> float:
        own, overall = (partial(_stored, table) for table in ("stats", "totals"))
        total = call("sum", information(self.spec, self.row, self.outcomes[0], features, own, overall))
        select = sql.select.rows(stats, "stats", [sql.select.cross_join(self.overall, "totals")], {"total": total})
        return self._numbers(self.row.inputs.alone(select))[0]


def _stored(table: str, measure: Measure) -> Expr:
    return column(table, measure.name)


def has_categories(features: Features) -> bool:
    return not all(encoding.hashes for encoding, _ in features)


def _places(count: int) -> list[int]:
    """The ranks of the categories to show: the commonest, and a spread down to the rarest."""
    steps = [step / _SPREAD for step in range(_SPREAD + 1)]
    spread = [round(place) for step in steps for place in (count**step, 1 + (count - 1) * step)]
    return sorted({*range(1, TOP + 1), *spread})
