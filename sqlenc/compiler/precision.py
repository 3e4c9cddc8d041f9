"""Where a row's sums are a total less a part, refuses the values that would leave them too few digits."""

from collections.abc import Iterator, Sequence

from sqlenc.compiler.expressions import Expr, sql
from sqlenc.compiler.queries import Query, Rows
from sqlenc.compiler.schemes import OtherFolds, Scheme


def precision_checks(
    scheme: Scheme, subtracted: Sequence[str], *, has_variances: bool
) -> Iterator[tuple[str, Expr, str]]:
    """The name, the SELECT and the message of each check. `subtracted` is any of "labels" and "rows"."""
    inputs, roles = scheme.inputs, scheme.inputs.roles
    weight, by_fold = inputs.weight, isinstance(scheme, OtherFolds)
    for row in (each for each in scheme.row.each if each.is_regression):
        label = row.label
        message = (
            f"{inputs.source.label}: the target {row.target!r} has a value of size {{found}}, so far from the rest "
            "that their sums would lose digits. Correct or cap it, or use the target's logarithm."
        )
        if "labels" in subtracted or (by_fold and not weight):
            largest = Query("largest_label", "", sql.precision.largest(Rows.for_(label), label))
            yield f"label_size{row.suffix}", sql.precision.huge_label(largest, Rows.for_(label), label), message
        if by_fold and has_variances:
            fold, only = scheme.slot[0].value, 1 if roles.training.scheme == "holdout" else None
            ranges = sql.precision.fold_ranges(Rows.for_(label, fold), label, fold)
            select = sql.precision.distant_label(Query("fold_ranges", "", ranges, storage="cte"), only)
            yield f"label_spread{row.suffix}", select, message
    if weight and ("labels" in subtracted or ("rows" in subtracted and roles.counts)):
        most = 1e9 if roles.counts else 1e5
        message = (
            f"{inputs.source.label}: the weights in {roles.weight!r} ({{found}}) differ over {most:,.0f}-fold, so that "
            f"under {roles.training.scheme} the light ones would lose digits. Raise those, or set them to 0."
        )
        yield "weights", sql.precision.uneven_weights(Rows.for_(weight), weight, most), message
