"""The effects of several columns, fitted together by backfitting."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Literal

from pydantic import Field

from sqlenc.compiler.facts import Value, Vocabulary
from sqlenc.compiler.names import output_name
from sqlenc.compiler.plan import SOURCE, ref
from sqlenc.compiler.row import Row
from sqlenc.compiler.schemes import OtherFolds
from sqlenc.compiler.scope import Lookup
from sqlenc.compiler.tables import ROWS, Grouping, Outcome, Stat
from sqlenc.encoders.base import Columns, Encoding, Feature, Output, Probe
from sqlenc.encoders.supervised import Evidence, Noise, of_class
from sqlenc.errors import SpecError

MAX_FOLDS = 20  # each is a further set of columns in every step


@dataclass(frozen=True)
class _Fit:
    """One of the fits that run side by side: on all rows, or `without` a fold."""

    suffix: str
    without: Value
    n: Stat | None = None
    total: Stat | None = None


class Joint(Encoding):
    """Crossed random effects: each column is credited only with what the others do not explain."""

    type: Literal["joint"]
    columns: Columns = Field(max_length=40)
    passes: int = Field(3, ge=1, le=20)
    """Rounds of backfitting."""
    noise: Noise | None = None

    supervised: ClassVar[bool] = True
    additive: ClassVar[bool] = False

    def survey(self, probe: Probe, feature: Feature) -> Vocabulary | None:
        """The number of categories, which orders the columns. Without a source they go in the spec's order."""
        if probe.ask is None:
            return Vocabulary(0)
        inputs, survey = probe.inputs, probe.inputs.sql.survey
        counts = survey.counts(ref(SOURCE), inputs.source_keys(feature.columns), None)
        return Vocabulary(int(probe.ask(survey.measured(counts, [inputs.d.count("*")]))[0][0]))

    def encode(self, row: Row, features: list[Feature]) -> Iterator[Output]:
        order = sorted(features, key=lambda feature: row.facts.vocabularies[feature.id].size)
        effects = {outcome: _Backfit(row, order, outcome, self.passes).effects() for outcome in row.tables.outcomes}
        for feature in features:
            seen = Evidence(row, feature, row.tables.grouping(feature.columns))
            for outcome, effect in effects.items():
                parts, value = (feature.stem, "joint", *outcome.parts), effect[feature]
                if self.noise:
                    value = self.noise.added(row, value, output_name(parts))
                description = (
                    f"The effect of this {feature} on {of_class(outcome)}, fitted together with the encoder's other "
                    f"columns in {self.passes} passes: sum(residual) / (n + m)."
                )
                output = Output(parts, value, description, inputs=feature.columns)
                yield self.unless_unseen(row, partial(getattr, seen, "is_visible"), output)


class _Backfit:
    """The steps that fit one outcome: passes x columns of them."""

    def __init__(self, row: Row, features: list[Feature], outcome: Outcome, passes: int) -> None:
        self.row, self.features, self.outcome, self.passes = row, features, outcome, passes
        self.variant = (features[0].id, outcome)
        self.scheme = row.scheme if isinstance(row.scheme, OtherFolds) else None
        folds = self.scheme.folds if self.scheme else ()
        if len(folds) > MAX_FOLDS:
            raise SpecError(f"joint fits each fold apart, and takes at most {MAX_FOLDS} of them. Use fewer folds.")
        self.fits = [_Fit("", None), *(_Fit(f"_without_{place}", fold) for place, fold in enumerate(folds))]

    def effects(self) -> dict[Feature, str]:
        """The SQL for each feature's effect on this row."""
        row, tables, suffix = self.row, self.row.tables, self.outcome.suffix
        means = tables.add(
            f"joint_means{suffix}",
            tables.overall,
            (),
            "The mean that each joint fit starts from.",
            lambda: row.sql.joint.means(ref(ROWS), self._labelled_fits()),
            variant=self.variant,
        )
        groupings = {feature: tables.grouping(feature.columns) for feature in self.features}
        latest: dict[Feature, Lookup] = {}
        for number in range(1, self.passes + 1):
            for feature, of in groupings.items():
                others = [step for other, step in latest.items() if other != feature]
                description = f"Pass {number} of the joint fit: the effect of {of.about}, given the other columns."
                render = partial(self._step, means, of, others)
                latest[feature] = tables.add(
                    f"joint_{number}{suffix}", of, of.keys, description, render, variant=self.variant
                )
        return {feature: self._effect(of, latest[feature]) for feature, of in groupings.items()}

    def _effect(self, of: Grouping, last: Lookup) -> str:
        row, suffix = self.row, self.outcome.suffix
        row.tables.totals(of)
        fitted = row.tables.add(
            f"effects{suffix}",
            of,
            of.keys,
            f"The joint effect of {of.about}.",
            lambda: row.sql.joint.fitted(last.table, of.keys),
            variant=self.variant,
            role="fitted",
        )
        if self.scheme is None:
            return str(row.sql.values.or_else(row.scope.pull(f"{of.name}{suffix}", fitted, "effect")))
        effect = row.sql.joint.of_fold(last.name, self.scheme.slot.value, self.fits)
        return row.scope.let(of.name, f"effect{suffix}", effect, last)

    def _labelled_fits(self) -> list[_Fit]:
        row, fits = self.row, []
        for fit in self.fits:
            label = row.sql.joint.seen(
                row.tables.outcome_sql(self.outcome), self.scheme and self.scheme.slot.value, fit
            )
            n, total = Stat("", label, row.inputs.weight, counts=True), Stat("", label, row.inputs.weight)
            fits.append(replace(fit, n=n, total=total))
        return fits

    def _step(self, means: Lookup, of: Grouping, others: list[Lookup]) -> str:
        sql, weight = self.row.sql, "weight" if self.row.inputs.weight else None
        stats: dict[str, str] = {}
        terms: dict[str, str] = {}
        for fit in self.fits:
            residual, x = f"residual{fit.suffix}", fit.suffix
            sums = [
                Stat(f"label_count{x}", residual, weight, counts=True),
                Stat(f"label_sum{x}", residual, weight),
                Stat(f"squares{x}", sql.sums.square(residual), weight),
            ]
            totals = {stat.name: sql.sums.total(stat) for stat in sums}
            moments = list(totals)
            if weight:
                counted = sql.sums.weighed(weight, residual)
                totals[f"unweighted{x}"] = sql.sums.total(Stat("", counted, None, counts=True))
                moments.append(f"unweighted{x}")
            if self.row.inputs.roles.relative:
                squares = sql.sums.total(Stat("", residual, sql.sums.square(weight), counts=True))
                totals |= {name: sql.sums.effective(totals[name], totals[moments[0]], squares) for name in moments[:2]}
                totals[f"sum{x}"] = sql.sums.total(Stat("", counted, None))
                totals[f"squares{x}"] = sql.sums.total(Stat("", sql.sums.square(counted), None))
                moments = [f"unweighted{x}", f"sum{x}", f"squares{x}"]
            stats |= totals
            terms |= self.row.smoothing_terms(x, *(sql.select.qualified("stats", name) for name in moments))
        fits = self._labelled_fits()
        return str(
            sql.joint.step(
                ref(ROWS),
                means.table,
                of.keys,
                others,
                fits,
                self.row.inputs.weight,
                stats,
                terms,
                self.row.inputs.roles.counts,
            )
        )
