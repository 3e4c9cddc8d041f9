"""Turns codes back into categories, by matching rows against the codes of the fitted categories."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from sqlenc.compiler.facts import Source
from sqlenc.compiler.plan import Column
from sqlenc.encoders.base import Feature
from sqlenc.encoders.codes import Digits, MultiHot, Ordinal
from sqlenc.encoders.vocabulary import Coded
from sqlenc.errors import DataError, ModelError
from sqlenc.io.frames import Frame, as_frame
from sqlenc.model.categories import Categories

Array = np.ndarray[Any, Any]


def inverse(categories: Categories, given: Any) -> Any:
    """The frame's other columns, then each column that its codes stand for."""
    spec, frame = categories.model.spec, as_frame(given)
    coded = [(encoding, feature) for encoding, feature in spec.features if isinstance(encoding, Coded)]
    if not coded:
        raise ModelError(
            f"The model {spec.name!r} has no code that can be inverted, as one_hot, ordinal or binary can. "
            "Keep the original columns with `keep: all`, or look values up in `mapping(column)`."
        )
    source = Source("The frame", dict.fromkeys(frame.names, "text"))
    decoded: dict[str, Any] = {}
    for encoding, feature in sorted(coded, key=lambda each: _loss(*each)):
        if not decoded.keys() >= set(feature.columns):
            columns = categories.columns(encoding, feature)
            codes = _numbers(frame, [source.require(column.name) for column in columns])
            decoded = _decode(categories, encoding, feature, codes, len(frame)) | decoded
    replaced = [*decoded, *(column.name for each in coded for column in categories.columns(*each))]
    gone = {source.find(name) for name in replaced}
    table = pa.table({name: decoded[name] for name in spec.encoded_columns if name in decoded})
    return frame.beside([name for name in frame.names if name not in gone], None, table, exact=True)


def _loss(encoding: Coded, feature: Feature) -> tuple[bool, ...]:
    """Where several codes stand for one column, the one that forgets least is used."""
    return (
        encoding.type == "dummy" and encoding.unseen == "default",
        encoding.splits,
        bool(encoding.min_count or encoding.max_categories or encoding.categories),
        len(feature.columns) > 1,
    )


def _numbers(frame: Frame, names: Sequence[str]) -> list[Array]:
    """Columns as doubles, with NaN for missing."""
    numbers = []
    for name in names:
        try:
            numbers.append(frame.column(name).cast(pa.float64()).to_numpy(zero_copy_only=False))
        except pa.ArrowException:
            raise DataError(f"The frame: column {name!r} should hold codes. Give it as `transform` made it.") from None
    return numbers


def _decode(categories: Categories, encoding: Coded, feature: Feature, codes: list[Array], rows: int) -> dict[str, Any]:
    if isinstance(encoding, MultiHot):
        labels = categories.model.contents.facts.vocabularies[feature.id].categories or ()
        return {feature.columns[0]: _cells([label for (label,) in labels], codes, rows, encoding.separator)}
    scored = categories.coded(encoding, feature)
    known = [column.to_numpy().astype(float) for column in scored.encoded.columns]
    columns = categories.columns(encoding, feature)
    places = _match(known, len(scored.categories), codes, rows, columns)
    blank = places >= 0
    for code in codes:
        blank &= code == 0
    if isinstance(encoding, Digits):  # a category that an update added, beyond what the digits can spell
        places[blank] = -1
    elif blank.any() and _unseen_is_blank(encoding, codes):
        first = int(blank.argmax())
        values = ", ".join(map(repr, scored.categories.slice(places[first], 1).to_pylist()[0].values()))
        settings = "`unseen: missing` or `unseen: error`" if codes else "`unseen: error`"
        raise DataError(
            f"The frame: {encoding.type} on {feature} is all 0 in {blank.sum():,} of its rows (first in row "
            f"{first + 1:,}), which means either {values} or a value that training never had. Fit with "
            f"{settings}, or use one_hot."
        )
    found = scored.categories.take(pa.array(places, mask=places < 0))
    return dict(zip(feature.columns, found.columns, strict=True))


def _unseen_is_blank(encoding: Coded, codes: list[Array]) -> bool:
    """Whether an unseen value is all 0. Without any column, there is none to be missing."""
    if isinstance(encoding, Ordinal):
        return False
    return encoding.unseen == "default" or (encoding.unseen == "missing" and not codes)


def _match(known: list[Array], size: int, codes: list[Array], rows: int, columns: Sequence[Column]) -> Array:
    """For each row, the place of the known code that it equals; -1 if there is none."""
    if not size:
        return np.full(rows, -1)
    groups = np.zeros(size + rows, np.int64)  # equal in every column so far: the known codes, then the rows
    for own, given, column in zip(known, codes, columns, strict=True):
        levels = np.unique(np.append(own[~np.isnan(own)], np.inf))
        both = np.concatenate([own, given])
        nearest = np.searchsorted((levels[1:] + levels[:-1]) / 2, both)
        slack = 1e-5 if column.kind == "float" else 0  # fractions may have been rounded, or stored in 32 bits
        level = np.where(np.isclose(both, levels[nearest], rtol=0, atol=slack), nearest, len(levels))
        level[:size][np.isnan(own)] += 1  # a category without a code matches no row
        groups = pd.factorize(groups * (len(levels) + 2) + level)[0]
    places = np.full(len(groups), -1)
    places[groups[:size]] = np.arange(size)
    return np.asarray(places[groups[size:]])


def _cells(labels: Sequence[Any], codes: list[Array], rows: int, separator: str) -> Any:
    """Each row's labels, joined. A row with none, or with the NULL or the rare label, is missing."""
    held: list[list[str]] = [[] for _ in range(rows)]
    lost = np.zeros(rows, bool)
    for label, code in zip([*labels, None], codes, strict=False):
        lost |= ~np.isin(code, (0,) if label is None else (0, 1))
        for row in np.flatnonzero((code == 1) & ~lost):
            held[row].append(label)
    return pa.array([separator.join(each) or None for each in held], pa.string(), mask=lost)
