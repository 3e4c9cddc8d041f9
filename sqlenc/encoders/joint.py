"""The effects of several columns, fitted together by backfitting."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from sqlenc.compiler.expressions import Expr, column, d, replacing, sql
from sqlenc.compiler.facts import Vocabulary
from sqlenc.compiler.joins import Join, Joined, select_rows
from sqlenc.compiler.names import identifier, output_name
from sqlenc.compiler.plan import SOURCE, ref
from sqlenc.compiler.queries import Query, Rows
from sqlenc.compiler.requests import Grouping, Measure
from sqlenc.compiler.row import Row
from sqlenc.compiler.schemes import OtherFolds, Scheme
from sqlenc.compiler.stacks import keys_of
from sqlenc.compiler.tables import Lookup, Table, smoothing, smoothing_terms
from sqlenc.encoders.base import Feature, Output, Probe
from sqlenc.encoders.supervised import Evidence, Labelled
from sqlenc.errors import SpecError

MAX_COLUMNS = 40
MAX_FOLDS = 20  # each is a further set of columns in every step


class Joint(Labelled):
    """Crossed random effects: each column is credited only with what the others do not explain."""

    type: Literal["joint"]
    passes: int = Field(3, ge=1, le=20)
    """Rounds of backfitting."""

    additive: ClassVar[bool] = False

    @model_validator(mode="after")
    def _few_columns(self) -> Self:
        if len(self.paths) > MAX_COLUMNS:
            raise ValueError(f"joint takes at most {MAX_COLUMNS} columns and crosses, not {len(self.paths):,}")
        return self

    def survey(self, probe: Probe, feature: Feature) -> Vocabulary | None:
        """The number of categories, which orders the columns. Without a source they go in the spec's order."""
        if probe.ask is None:
            return Vocabulary(0)
        counts = Query("counts", "", sql.survey.counts(ref(SOURCE), probe.inputs.source_keys(feature.columns), None))
        return Vocabulary(int(probe.ask(probe.inputs.alone(sql.survey.measured(counts, [d.count("*")])))[0][0]))

    def effects(self, row: Row, features: list[Feature], outcome: int) -> "Effects":
        order = sorted(features, key=lambda feature: row.facts.vocabularies[feature.id].size)
        groups = tuple(row.inputs.grouping(feature.columns) for feature in order)
        return Effects(features[0].id.partition(".")[0], outcome, groups, self.passes).for_(row)

    def encode(self, row: Row, features: list[Feature]) -> Iterator[Output]:
        for feature in features:
            seen = Evidence(row, feature, row.inputs.grouping(feature.columns))
            for place, outcome in enumerate(row.outcomes):
                parts = (feature.stem, "joint", *outcome.parts)
                value = Lookup(self.effects(row, features, place), seen.group, "effect").or_else()
                if self.noise:
                    value = self.noise.added(row, value, output_name(parts))
                description = (
                    f"The effect of this {feature} on {outcome}, fitted together with the encoder's other "
                    f"columns in {self.passes} passes: sum(residual) / (n + m)."
                )
                yield self.unless_unseen(seen.is_visible, Output(parts, value, description, inputs=feature.columns))


@dataclass(frozen=True)
class Effects(Table):
    """Each step refits one column's effects to what the others leave unexplained.

    Several fits run side by side, a column each: one on all rows, and one without each fold.
    """

    name, view, has_variances = "effects", "labels", True

    encoder: str
    outcome: int
    order: tuple[Grouping, ...] = field(repr=False)
    passes: int = field(repr=False)

    def build(self, scheme: Scheme, groups: Sequence[Grouping]) -> Query:
        row = scheme.row.of(self.target).alone
        label = row.outcomes[self.outcome].value
        folds = dict(enumerate(scheme.output_folds if isinstance(scheme, OtherFolds) else ()))
        if len(folds) > MAX_FOLDS:
            raise SpecError(f"joint fits each fold apart, and takes at most {MAX_FOLDS} of them. Use fewer folds.")
        labels = {"": label}
        labels |= {f"_without_{at}": sql.joint.outside(scheme.slot[0].value, fold, label) for at, fold in folds.items()}
        means = {f"mean{x}": sql.joint.mean(each, row.inputs.weight) for x, each in labels.items()}
        start = Query(
            "joint_means",
            "The mean that each fit starts from.",
            sql.select.rows(Rows.for_(*means.values()), "source", [], means),
        )
        centred = {x: each - Joined(Join(start, ()), f"mean{x}") for x, each in labels.items()}
        latest: dict[Grouping, Join] = {}
        keyed = {group: group for group in groups}  # the planner may have given them other keys
        for group in map(keyed.__getitem__, self.order * self.passes):
            others = [join for other, join in latest.items() if other != group]
            residuals = {
                x: sql.joint.less(each, [Joined(join, f"effect{x}") for join in others]) for x, each in centred.items()
            }
            latest[group] = Join(_refitted(row, group, residuals), group.keys)
        keys = keys_of(groups)
        table = scheme.folds if isinstance(scheme, OtherFolds) else None
        selects = [sql.joint.effects(latest[each].query, each.keys, keys, table, folds) for each in groups]
        description = "Each category's effect, given the other columns."
        return Query(self.name, description, sql.select.union(selects), (*keys, *scheme.slot), ("effect",), len(groups))


def _refitted(row: Row, group: Grouping, residuals: Mapping[str, Expr]) -> Query:
    """effect = sum(residual) / (n + m) for each fit, with m estimated on the residual; 0 where m is infinite."""
    weight, values = row.inputs.weight, {f"residual{x}": each for x, each in residuals.items()}
    passed = {key.column: key.value for key in group.keys} | ({weight.name: weight} if weight else {})
    rows = Query("residuals", "", select_rows({"feature": d.feature(group.name), **passed, **values}), is_fenced=True)
    count, weigh = row.for_variance
    measures, moments, effects = [], {}, {}
    for x in residuals:
        residual = column("stacked", f"residual{x}")
        total = Measure("label_sum", "sum", row.weighted(residual))
        sums = Measure("residual_sum", "sum", weigh(residual)), Measure("squares", "sum", weigh(residual * residual))
        of_residual = replacing({row.label: residual})
        for each in [*row.label_counts, total, *sums]:
            measures.append(replace(each, name=each.name + x, of=each.of and of_residual(each.of)))

        def read(measure: Measure, x: str = x) -> Expr:
            return column("stats", measure.name + x)

        moments[x] = [*map(read, [count, *sums]), read(row.plain_labels) if row.roles.counts else None]
        n, s = row.effective(read, row.labels), row.effective(read, total)
        effects[f"effect{x}"] = sql.formulas.shrunk(n, s, 0, column("smoothing", f"m{x}"))
    counted = sql.stacks.counted(rows, group.keys, measures, {each.name: each.of for each in measures})
    stats = Query("stats", "", counted, storage="cte")
    summed = Query("summed", "", sql.schemes.summed(stats, (), smoothing_terms(moments)))
    m = sql.select.cross_join(smoothing(summed, [], list(residuals), row.roles.counts), "smoothing")
    keys = {name: column("stats", name) for name in ("feature", *(key.column for key in group.keys))}
    description = f"One pass of the joint fit: the effects of {group.name}, given the other columns."
    select = sql.select.rows(stats, "stats", [m], keys | effects)
    return Query(f"joint_{identifier(group.name)}", description, select, group.keys, storage="table")
