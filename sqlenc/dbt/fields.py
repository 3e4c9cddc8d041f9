"""What schema.yml says of the columns of fitted tables and outputs."""

from sqlenc.compiler.plan import Plan, Step
from sqlenc.compiler.planner import Planner
from sqlenc.compiling import Compiler
from sqlenc.dbt.nodes import Field, Test
from sqlenc.encoders.base import Encoding
from sqlenc.encoders.counts import Count
from sqlenc.encoders.hashing import Hash

_KEYS = {
    "feature": "The column or the cross that the row is about.",
    "variant": "The options that the row is for.",
    "moment": "The time; dates are microseconds since 1970.",
}
_CATEGORY = "The feature's value, which may be NULL. A feature uses one such column for each of its own."


def fitted_fields(compiler: Compiler, step: Step) -> tuple[Field, ...]:
    """A fitted table's keys, and its measures if it is a table of them."""
    measures = compiler.planner().stats.measures if step.name in ("stats", "history", "recent") else ()
    keys = [Field(key, _KEYS.get(key, _CATEGORY)) for key in step.unique]
    return (*keys, *(Field(measure.name, measure.description) for measure in measures))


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
    planner = compiler.planner(training=training)
    bases = [_basis(encoding, planner) for encoding in spec.encoders]
    encoded = [
        Field(d.fold(column.name), f"{column.description} {bases[column.encoder]}", quoted=True)
        for column in plan.columns
    ]
    return (*kept, *encoded)


def _basis(encoding: Encoding, planner: Planner) -> str:
    """Which rows an encoder's values come from."""
    training = planner.row.roles.training
    if isinstance(encoding, Hash):
        return "It needs no fit."
    if not (encoding.supervised or isinstance(encoding, Count)):
        return "It uses no label."
    if not (encoding.supervised or training.time):
        others = planner.training and training.scheme != "in_sample"
        return f"From all {'other ' * others}training rows; it uses no label."
    if not planner.training:
        return f"From {planner.scheme.about}."
    options = training.model_dump(exclude_defaults=True, exclude={"scheme"})
    if training.scheme == "kfold" and not training.fold_column:
        options = {"folds": training.folds} | options
    scheme = ", ".join([training.scheme, *(f"{name}: {value}" for name, value in options.items())])
    leak = ", its own label included" if training.scheme == "in_sample" else ""
    noise = " Noise is added." if getattr(encoding, "noise", None) else ""
    return f"From {planner.scheme.about}{leak} ({scheme}).{noise}"
