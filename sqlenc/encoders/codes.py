"""Encoders that are a fixed matrix over a vocabulary: ordinal, indicators, contrasts and digits."""

from collections.abc import Iterator
from typing import ClassVar, Literal

from pydantic import Field

from sqlenc.compiler.facts import Kind, Vocabulary
from sqlenc.compiler.inputs import Inputs
from sqlenc.compiler.plan import ref
from sqlenc.compiler.row import Row
from sqlenc.compiler.tables import ROWS
from sqlenc.encoders.base import Feature, Output, Probe
from sqlenc.encoders.vocabulary import Coded, Given, levels
from sqlenc.errors import SpecError, suggest

MAX_POLYNOMIAL = 64


class Ordinal(Coded):
    """The category's code: from 0 in sorted order, with NULL last. Unseen is -1."""

    type: Literal["ordinal"]

    wide: ClassVar[bool] = False

    def survey(self, probe: Probe, feature: Feature) -> Vocabulary | None:
        return super().survey(probe, feature) if self.listed(feature) else None

    def matrix(self, row: Row, feature: Feature, code: str) -> Iterator[Output]:
        yield Output(("ordinal",), row.d.as_integer(code), f"The code of {feature}, from 0; -1 if unseen.", "integer")


class Indicators(Coded):
    """A column for each category. dummy drops the reference's; effect also marks the reference -1 in all the rest."""

    type: Literal["one_hot", "dummy", "effect"]
    reference: Given = None
    """For dummy and effect; the first category by default."""

    def matrix(self, row: Row, feature: Feature, code: str) -> Iterator[Output]:
        names, codes, dropped = levels(row.facts.vocabularies[feature.id]), row.sql.codes, self._dropped(row, feature)
        if row.compact and self.type != "effect" and self.unseen != "missing":
            if span := len(names) - (dropped is not None):
                yield Output((self.type,), codes.entry(code, dropped), "", "integer", span=span)
            return
        for place, name in enumerate(names):
            description = f"1 if {feature} is {', '.join(name)}"
            if place == dropped:
                continue
            if self.type == "effect" and dropped is not None:
                description += f", -1 if it is {', '.join(names[dropped])}, else 0."
                yield Output(name, codes.effect(code, place, dropped), description, "integer")
            else:
                yield Output(name, codes.indicator(code, place), f"{description}, else 0.", "integer")

    def _dropped(self, row: Row, feature: Feature) -> int | None:
        if self.type == "one_hot":
            if self.reference is not None:
                raise SpecError(f"one_hot on {feature} keeps every column. Remove `reference`, or use dummy.")
            return None
        if self.reference is None:
            return 0
        categories = row.facts.vocabularies[feature.id].categories or ()
        reference = self.category(row.facts, feature, self.reference, "reference")
        if reference not in categories:
            hint = suggest(self.reference, (", ".join(map(str, category)) for category in categories))
            raise SpecError(f"{self.type} on {feature}: the reference {self.reference!r} is not a category. {hint}")
        return categories.index(reference)


class MultiHot(Coded):
    """A column for each label, where one cell holds several."""

    type: Literal["multi_hot"]
    separator: str = Field(",", min_length=1)

    @property
    def splits(self) -> bool:
        return True

    def counts(self, inputs: Inputs, feature: Feature) -> tuple[str, str]:
        return inputs.sql.tokens.counted(super().counts(inputs, feature)[1], self.separator), "token_counts"

    def outputs(self, row: Row, feature: Feature) -> Iterator[Output]:
        for place, (name,) in enumerate(levels(row.facts.vocabularies[feature.id])):
            value = row.sql.values.or_else(self._label(row, feature, f"label_{place}"))
            output = Output((name,), value, f"1 if {feature} holds the label {name}, else 0.", "integer")
            yield self.unless_unseen(row, lambda: self.known(row, feature), output)

    def known(self, row: Row, feature: Feature) -> str:
        return str(row.sql.codes.is_seen(row.sql.values.or_else(self._label(row, feature, "lowest_code"))))

    def _label(self, row: Row, feature: Feature, column: str) -> str:
        tables, tokens, of = row.tables, row.sql.tokens, row.tables.grouping(feature.columns)
        cells, vocabulary = tables.totals(of).table, row.facts.vocabularies[feature.id]
        counts = tables.add(
            "label_counts",
            of,
            of.keys,
            f"The number of rows that hold each label of {feature}.",
            lambda: tokens.counts(cells, self.separator),
            variant=self.separator,
            role="fitted",
        )
        labels = tables.add(
            "labels",
            of,
            of.keys,
            f"The labels in {of.about} that is to be encoded.",
            lambda: tokens.labels(ref(ROWS), of.keys[0].value, self.separator, counts.table, vocabulary),
            variant=feature.id,
        )
        return row.scope.pull(of.name, labels, column)


_CONTRASTS: dict[str, tuple[Kind, str]] = {
    "rank_hot": ("integer", "1 if {feature} is {this} or later, else 0."),
    "helmert": ("integer", "The Helmert contrast of {feature}: {next} against all the levels before it."),
    "backward_difference": ("float", "The backward difference contrast of {feature}: {next} against {this}."),
    "polynomial": ("float", "The orthonormal polynomial of degree {degree} over the levels of {feature}."),
}


class Contrasts(Coded):
    """Codes for categories that have an order. Unseen is all 0."""

    type: Literal["rank_hot", "helmert", "backward_difference", "polynomial"]

    def matrix(self, row: Row, feature: Feature, code: str) -> Iterator[Output]:
        names = [", ".join(name) for name in levels(row.facts.vocabularies[feature.id])]
        if self.type == "polynomial" and len(names) > MAX_POLYNOMIAL:
            raise SpecError(
                f"polynomial on {feature} has {len(names):,} levels, and takes at most {MAX_POLYNOMIAL}. "
                "Use ordinal or target for it."
            )
        kind, meaning = _CONTRASTS[self.type]
        for place in range(len(names) - (self.type != "rank_hot")):
            value = getattr(row.sql.codes, self.type)(code, place, len(names))
            description = meaning.format(
                feature=feature, this=names[place], next=[*names, ""][place + 1], degree=place + 1
            )
            yield Output(
                (self.type, str(place)),
                row.d.as_double(value) if self.type == "polynomial" else value,
                description,
                kind,
            )


class Digits(Coded):
    """The digits of the category's code + 1, most significant first. Unseen is all 0."""

    type: Literal["binary", "gray"]

    wide: ClassVar[bool] = False

    @property
    def radix(self) -> int:
        return 2

    def _digits(self, row: Row, feature: Feature) -> int:
        size = row.facts.vocabularies[feature.id].size
        return next(digits for digits in range(1, 64) if self.radix**digits > size)

    def code(self, row: Row, feature: Feature) -> str:
        bounded = row.sql.codes.bounded(super().code(row, feature), self.radix ** self._digits(row, feature) - 1)
        return row.scope.let(row.tables.grouping(feature.columns).name, "spelled_code", bounded)

    def matrix(self, row: Row, feature: Feature, code: str) -> Iterator[Output]:
        codes, digits = row.sql.codes, self._digits(row, feature)
        for index in range(digits):
            place = self.radix ** (digits - 1 - index)
            value = codes.gray(code, place) if self.type == "gray" else codes.digit(code, place, self.radix)
            description = f"Digit {index + 1} of {digits} in the {self.type} code of {feature}."
            yield Output((self.type, str(index)), value, description, "integer")


class BaseN(Digits):
    """Like binary, in any base."""

    type: Literal["base_n"]  # type: ignore[assignment]
    base: int = Field(2, ge=2, le=1_000_000)

    @property
    def radix(self) -> int:
        return self.base
