"""The ids that a model has counted, with their labels: how an update knows its rows, and takes old labels back."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from sqlenc.compiler.expressions import Expr, sql
from sqlenc.compiler.facts import Source
from sqlenc.compiler.names import Namer
from sqlenc.compiler.options import length
from sqlenc.compiler.plan import PREVIOUS, SOURCE, ref
from sqlenc.compiler.planner import Planner
from sqlenc.compiler.queries import Key, Query
from sqlenc.compiler.row import Row

_PREVIOUS = ref(PREVIOUS + "ids")


def _labels(row: Row) -> dict[str, str]:
    """The column of the table that holds each target's label."""
    return {each.target: f"label{each.suffix}" for each in row.each}


def _digest(row: Row, keys: Sequence[str]) -> str:
    """A hash of a row's categories, time and weight, which must be the same when its label is taken back."""
    inputs = row.inputs
    parts = [(inputs.key_sql(name), row.facts.kinds[name]) for name in keys]
    parts += [(inputs.time_sql, inputs.time.kind)] if row.roles.training.chronological else []
    parts += [(inputs.weight_sql, "float")] if inputs.weight_sql else []
    return str(inputs.sql.ids.digest(parts) if row.each and inputs.d.has_md5 else inputs.d.as_integer("null"))


def counted_ids(row: Row, keys: Sequence[str], *, appends: bool) -> Query:
    """An update that `appends` writes only the ids of its own rows. A fit without time saves the cost of a digest."""
    inputs, history, sign = row.inputs, row.roles.history, row.inputs.source.sign
    columns = {"row_id": inputs.id_sql} | {name: inputs.label_sql(target) for target, name in _labels(row).items()}
    is_digested = row.updating or row.roles.training.chronological
    columns["digest"] = _digest(row, keys) if is_digested else inputs.d.as_integer("null")
    columns |= {"moment": inputs.time_sql} if history != "all" else {}
    select = sql.select.rows(ref(SOURCE), "source", [], columns, sql.values.column(sign) > 0 if sign else None)
    if row.updating and not appends:
        select = sql.ids.with_previous(Query("batch", "", select, storage="cte"), _PREVIOUS, list(columns))
    if history != "all":
        select = sql.ids.since(Query("all_ids", "", select, storage="cte"), length(history))
    key = Key("row_id", inputs.id.kind, inputs.id, nullable=False)
    return Query(
        "ids", "The ids of the rows that have been counted, with their labels.", select, (key,), storage="fitted"
    )


def overlap(row: Row, keys: Sequence[str]) -> Expr:
    """The SELECT of how many of the source's rows have been counted: in all, with other labels, and with other keys."""
    labels = {name: row.inputs.label_sql(target) for target, name in _labels(row).items()}
    return sql.ids.overlap(ref(SOURCE), _PREVIOUS, row.inputs.id_sql, labels, _digest(row, keys))


def signed(row: Row, read: list[str]) -> tuple[Expr, Source]:
    """The source's rows, and those that have been counted once more, with their old labels and a sign of -1."""
    inputs, namer = row.inputs, Namer([*row.inputs.source.columns, str(row.inputs.source.position)])
    sign, columns = namer.claim("row__sign"), {target: namer.numbered("signed__label") for target in _labels(row)}
    labels = [(columns[target], inputs.label_sql(target), name) for target, name in _labels(row).items()]
    names = list(dict.fromkeys(map(inputs.source.require, read)))
    select = sql.ids.signed(ref(SOURCE), _PREVIOUS, inputs.id_sql, names, labels, sign)
    return select, replace(inputs.source, sign=sign, labels=columns)


def relabel_checks(planner: Planner) -> Iterator[tuple[str, Expr, str]]:
    """A row whose categories or time have changed takes its label back from where it never was."""
    row, stack = planner.row, planner.timeline.history if planner.timeline else planner.stats.totals
    select = sql.ids.impossible(
        stack, row.plain_rows.name, [each.plain_labels.name for each in row.each], row.roles.counts
    )
    message = (
        f"{row.inputs.source.label}: some of the rows to relabel have other values than when they were counted. "
        "Give them as they were then, with only their labels changed."
    )
    yield "labels", select, message
