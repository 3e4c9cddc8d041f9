"""Tells whole numbers that are codes from those that are measures, by how they relate to the label."""

import math
from collections.abc import Collection, Mapping

from sqlenc.analysis.profile import Content, Profile
from sqlenc.analysis.sample import Draw, Sample, Test
from sqlenc.compiler.inputs import Inputs
from sqlenc.engines.base import log
from sqlenc.engines.workspace import Workspace

BINS = 16
FEW_TO_BIN = 2 * BINS  # values, up to which a number's bins would be much the same as its values
SURE = 0.001  # the chance of noise below which an effect is taken to be real
_CLEARLY = 0.25  # of what a smooth curve explains


def by_the_data(
    work: Workspace,
    inputs: Inputs,
    draw: Draw,
    contents: Mapping[Profile, Content],
    declared: Collection[str],
) -> dict[Profile, Content]:
    """What each column of whole numbers is. Its name has decided `contents`, and still does where the data cannot.

    Those that are `declared` to be categories are not tested.
    """
    found: dict[Profile, Content] = {}
    for column, content in contents.items():
        if content not in ("number", "category") or not column.is_numeric:
            continue
        if column.name in declared:
            found[column] = "category"
        elif column.may_be_code and column.distinct > 2:
            log.info("testing whether %s is a code", column.name, extra={"progress": (10, 100)})
            verdict = _verdict(work, inputs, draw, column) or content
            found[column] = "category" if (verdict, content) == ("code", "category") else verdict
    return found


def number_sql(inputs: Inputs, name: str) -> str:
    return str(inputs.sql.profile.finite(inputs.sql.values.number(*inputs.column(name))))


def _verdict(work: Workspace, inputs: Inputs, draw: Draw, column: Profile) -> Content | None:
    """A code's values explain clearly more than its bins do, or with few values, than a line. None if unclear.

    It stays a number as well, unless its bins explain little and its name is not that of a quantity.
    """
    number = number_sql(inputs, column.name)
    key = inputs.sql.profile.key(*inputs.column(column.name))
    with Sample(work, draw, {"code": key}, {"band": (number, BINS)}, {"amount": number}, stored=False) as sample:
        if column.distinct <= FEW_TO_BIN:
            (values,), line = sample.measure([Test(("code",))]), sample.lines(["amount"])["amount"]
            luck = (4 * math.sqrt(2 * column.distinct) + 4) / max(sample.rows, 1)
            return "code" if values.chance < SURE and values.gain - line > max(_CLEARLY * line, luck) else None
        bins, values = sample.measure([Test(("band",)), Test(("code",), ("band",))])
    if values.chance < SURE and values.gain > _CLEARLY * bins.gain:
        return "category" if values.gain > bins.gain and not column.is_named_quantity else "code"
    return "number" if bins.chance < SURE <= values.chance else None
