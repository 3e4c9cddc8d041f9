"""Warns where a measure, such as an income, has been encoded as if each of its values were a category."""

from sqlenc.compiler.facts import Source
from sqlenc.compiler.inputs import NUMERIC, Inputs
from sqlenc.compiler.names import identifier
from sqlenc.compiler.plan import ref
from sqlenc.compiler.row import Row
from sqlenc.compiler.stacks import keys_of
from sqlenc.encoders.target import TargetMean, WeightOfEvidence
from sqlenc.engines.base import log
from sqlenc.engines.workspace import Workspace
from sqlenc.errors import listed
from sqlenc.model.manifest import Model

_MANY_FRACTIONS = 50
_MANY_WHOLE = 100
_NEAR_UNIQUE = 0.5  # values for each row


def warn_of_continuous(model: Model, work: Workspace) -> None:
    """The model's tables are the refs of `work`. They are read only if some column could be continuous."""
    spec, facts, size = model.spec, model.contents.facts, model.contents.sizes["stats"]
    inputs = Inputs(spec.roles, facts, Source("The model", facts.kinds), work.d)
    least = {"float": _MANY_FRACTIONS, "integer": max(_MANY_WHOLE, _NEAR_UNIQUE * model.rows)}
    suspects = {
        inputs.grouping(feature.columns): feature.columns[0]
        for encoding, feature in spec.features
        if isinstance(encoding, TargetMean | WeightOfEvidence) and not (feature.columns[1:] or encoding.other_columns)
        if facts.kinds[feature.columns[0]] in NUMERIC and size > least[facts.kinds[feature.columns[0]]]
    }
    if not suspects:
        return
    names = [group.name for group in suspects]
    select = inputs.sql.continuous.values(ref("stats"), names, keys_of(suspects), Row(inputs).plain_rows.name)
    found = {
        feature: int(values)
        for feature, values, fractions, rows in work.ask(select)
        if fractions >= _MANY_FRACTIONS or values >= max(_MANY_WHOLE, _NEAR_UNIQUE * float(rows))
    }
    if counts := {name: found[group.name] for group, name in suspects.items() if group.name in found}:
        first, several = next(iter(counts)), len(counts) > 1
        log.warning(
            "%s %s continuous, and each value is encoded as a category of its own. Unless the values are codes, encode "
            "bins of them: derive: {%s_band: {from: %s, bins: 10}}",
            listed(f"{name!r} ({count:,} values)" for name, count in counts.items()),
            *("look" if several else "looks", identifier(first), first if first.isidentifier() else repr(first)),
        )
