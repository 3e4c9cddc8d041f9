"""What schema.yml says of the columns of fitted tables and outputs."""

from sqlenc.compiler.compiler import Compiler
from sqlenc.compiler.plan import Plan, Step
from sqlenc.compiler.row import Row
from sqlenc.dbt.nodes import Field, Test
from sqlenc.encoders.base import Encoding
from sqlenc.encoders.counts import Count
from sqlenc.encoders.hashing import Hash

_KEYS = {"bucket": "The bucket of the sketch.", "moment": "The time; dates are microseconds since 1970."}
_STATS = {
    "row_count": "The number of rows, by weight if weights are counts.",
    "unweighted_rows": "The number of rows whose weight is above 0.",
    "label_count": "The number of labelled rows, by weight if there is one.",
    "unweighted_labels": "The number of labelled rows whose weight is above 0.",
    "weight_squares": "The sum of the squared weights of the labelled rows.",
    "label_sum": "The sum of the target.",
    "shifted_sum": "The sum of the target less its origin.",
    "shifted_squares": "The sum of the squares of the target less its origin.",
}


def fitted_fields(compiler: Compiler, step: Step) -> tuple[Field, ...]:
    """A fitted table's keys, and its statistics if it is a table of them."""
    tests = (Test("unique"),) if len(step.unique) == 1 else ()
    fields = [Field(key, _KEYS.get(key, "A value of the column; NULL is one too."), tests) for key in step.unique]
    if step.name.split("_")[0] in ("stats", "history", "recent"):
        tables = compiler.new_row().tables
        classes = {
            each.total: f"The number of rows of class {each.parts[0]}." for each in tables.outcomes if each.parts
        }
        classes |= {f"unweighted_sum{each.suffix}": "The same without weights." for each in tables.outcomes}
        fields += [Field(name, (_STATS | classes)[name]) for name in tables.stats]
    return tuple(fields)


def output_fields(compiler: Compiler, plan: Plan, *, training: bool) -> tuple[Field, ...]:
    spec, d = compiler.spec, compiler.dialect
    identity = compiler.source.find(spec.id) if spec.id else None
    key_tests = (Test("not_null"),) if spec.sparse else (Test("unique"), Test("not_null"))
    kept = [
        Field(name, "The row's id.", key_tests, quoted=True)
        if name == identity
        else Field(name, "Passed on unchanged.", quoted=True)
        for name in plan.kept
    ]
    row = Row(compiler.new_row().tables, training=training)
    bases = [_basis(encoding, row) for encoding in spec.encoders]
    encoded = [
        Field(d.fold(column.name), f"{column.description} {bases[column.encoder]}", quoted=True)
        for column in plan.columns
    ]
    return (*kept, *encoded)


def _basis(encoding: Encoding, row: Row) -> str:
    """Which rows an encoder's values come from."""
    training = row.inputs.roles.training
    if isinstance(encoding, Hash):
        return "It needs no fit."
    if not (encoding.supervised or isinstance(encoding, Count)):
        return "It uses no label."
    if not (encoding.supervised or training.time):
        others = row.training and training.scheme != "in_sample"
        return f"From all {'other ' * others}training rows; it uses no label."
    if not row.training:
        return f"From {row.scheme.about}."
    options = training.model_dump(exclude_defaults=True, exclude={"scheme"})
    if training.scheme == "kfold" and not training.fold_column:
        options = {"folds": training.folds} | options
    scheme = ", ".join([training.scheme, *(f"{name}: {value}" for name, value in options.items())])
    leak = ", its own label included" if training.scheme == "in_sample" else ""
    noise = " Noise is added." if getattr(encoding, "noise", None) else ""
    return f"From {row.scheme.about}{leak} ({scheme}).{noise}"
