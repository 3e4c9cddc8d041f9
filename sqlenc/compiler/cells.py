"""Works a formula out once for each cell, a category in one fold or at one time, and not on every row."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

from sqlenc.compiler.expressions import CONDITION, Expr, column, needs_of, rewriter
from sqlenc.compiler.joins import Columns, Join, Joined, runs, select
from sqlenc.compiler.names import Namer, identifier
from sqlenc.compiler.queries import Key, Query, RowValue
from sqlenc.compiler.requests import ALL_ROWS, Grouping
from sqlenc.compiler.schemes import Scheme
from sqlenc.compiler.stacks import keys_of

_FEATURE = Key("feature", "text", column("visible", "feature"), nullable=False)


@dataclass(frozen=True)
class _Formula(Expr):
    """A part of an output that its group's cell decides. Like features have the same `value`."""

    group: Grouping
    value: Expr


def by_cell(scheme: Scheme, columns: Columns, hints: Mapping[str, str]) -> Columns:
    """The columns, with what a cell decides read from a table of encoded cells. `hints` name that table's columns."""
    find = rewriter(lambda part: _as_formula(scheme, part))
    columns = {name: find(value) for name, value in columns.items()}
    formulas: defaultdict[Grouping, dict[Expr, str]] = defaultdict(dict)
    for name, value in columns.items():
        for formula in needs_of(_Formula, [value]):
            formulas[formula.group].setdefault(formula.value, hints[name])
    alike: defaultdict[tuple[Expr, ...], list[Grouping]] = defaultdict(list)
    for group, values in formulas.items():
        alike[tuple(values)].append(group)

    placed: dict[Expr, Expr] = {}
    for groups in alike.values():
        keys, namer = (*keys_of(groups), *scheme.slot), Namer()
        named = {
            namer.numbered(identifier(f"encoded {hint}", 50)): value for value, hint in formulas[groups[0]].items()
        }
        where = scheme.stats.among("visible", groups, scheme.visible.features)
        for run in runs(named, scheme.inputs.d, len(keys) + 1):
            wanted = {key.column: column("visible", key.column) for key in (_FEATURE, *keys)} | run
            description = f"What each category is encoded as, from {scheme.about}."
            query = Query(
                "encoded", description, select(scheme.visible, "visible", wanted, where), keys, (), len(groups)
            )
            for group in groups:
                join = scheme.join(query, group)
                placed |= {_Formula(group, value): Joined(join, name) for name, value in run.items()}
    place = rewriter(placed.get)
    return {name: place(value) for name, value in columns.items()}


def _as_formula(scheme: Scheme, part: Expr) -> _Formula | None:
    """`part`, if it reads what is visible of one group, and besides that only what does not depend on a category."""
    joins = [need.join for need in needs_of(Joined, [part])]
    groups = {join.group for join in joins if join.query is scheme.visible}
    if not groups or part.precedence == CONDITION or len(groups - {ALL_ROWS}) > 1:
        return None
    group = next(iter(groups - {ALL_ROWS}), None) or ALL_ROWS
    own = scheme.join(scheme.visible, group)
    others = [join for join in joins if join != own]
    if any(join.group not in (group, ALL_ROWS, None) or not set(join.keys) <= set(scheme.slot) for join in others):
        return None

    def of_cell(need: Expr) -> Expr | None:
        if not isinstance(need, Joined):
            return None
        if need.join == own:
            return column("visible", need.column)
        keys = tuple(replace(key, value=column("visible", key.column)) for key in need.join.keys)
        is_own = need.join.group == group
        join = Join(
            need.join.query, (_FEATURE,) * is_own + keys, None if is_own else need.join.group, need.join.variant
        )
        return Joined(join, need.column)

    value = rewriter(of_cell)(part)
    is_worth_it = scheme.slot or (group != ALL_ROWS and len(needs_of(Joined, [part])) > 1)
    return _Formula(group, value) if is_worth_it and not needs_of(RowValue, [value]) else None
