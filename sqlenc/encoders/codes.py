"""Encoders that are a fixed matrix over a vocabulary: ordinal, indicators, contrasts and digits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

from pydantic import Field

from sqlenc.compiler.expressions import Expr, compare, d, sql, when
from sqlenc.compiler.facts import Kind, Vocabulary
from sqlenc.compiler.names import identifier
from sqlenc.compiler.queries import Query, Rows
from sqlenc.compiler.requests import Grouping
from sqlenc.compiler.row import Row
from sqlenc.compiler.schemes import Scheme
from sqlenc.compiler.tables import Lookup, Table
from sqlenc.encoders.base import Entry, Feature, Output, Probe
from sqlenc.encoders.tokens import token_counts, tokens
from sqlenc.encoders.vocabulary import Coded, Given, levels
from sqlenc.errors import SpecError, suggest

MAX_POLYNOMIAL = 64


class Ordinal(Coded):
    """The category's code: from 0 in sorted order, with NULL last. Unseen is -1."""

    type: Literal["ordinal"]

    wide: ClassVar[bool] = False

    def survey(self, probe: Probe, feature: Feature) -> Vocabulary | None:
        return super().survey(probe, feature) if self.listed(feature) else None

    def matrix(self, row: Row, feature: Feature, code: Expr) -> Iterator[Output]:
        yield Output(("ordinal",), d.as_integer(code), f"The code of {feature}, from 0; -1 if unseen.", "integer")


class Indicators(Coded):
    """A column for each category. dummy drops the reference's; effect also marks the reference -1 in all the rest."""

    type: Literal["one_hot", "dummy", "effect"]
    reference: Given = None
    """For dummy and effect; the first category by default."""

    def matrix(self, row: Row, feature: Feature, code: Expr) -> Iterator[Output]:
        names, codes, dropped = levels(row.facts.vocabularies[feature.id]), sql.codes, self._dropped(row, feature)
        for place, name in enumerate(names):
            description = f"1 if {feature} is {', '.join(name)}"
            if place == dropped:
                continue
            if self.type == "effect" and dropped is not None:
                description += f", -1 if it is {', '.join(names[dropped])}, else 0."
                yield Output(name, codes.effect(code, place, dropped), description, "integer")
            else:
                yield Output(name, codes.indicator(code, place), f"{description}, else 0.", "integer")

    def entries(self, row: Row, features: list[Feature], outputs: list[Output]) -> Iterator[tuple[int, list[Entry]]]:
        if self.type == "effect" or self.unseen == "missing":  # a row may then fill every column
            yield from super().entries(row, features, outputs)
            return
        for feature in features:
            code, dropped, size = (
                self.code(row, feature),
                self._dropped(row, feature),
                row.facts.vocabularies[feature.id].size,
            )
            if dropped is not None:
                code, size = when(code > dropped, code - 1, when(code < dropped, code, -1)), size - 1
            yield size, [Entry(when(code > -1, 1, 0), d.greatest([code, 0]))] * (size > 0)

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


@dataclass(frozen=True)
class Labels(Table):
    """For each cell that is to be encoded, which labels of a vocabulary it holds, and the lowest code among them."""

    name, is_fitted = "labels", False

    feature: Feature
    separator: str

    def build(self, scheme: Scheme, groups: Sequence[Grouping]) -> Query:
        (group,), vocabulary, counts = groups, scheme.inputs.facts.vocabularies[self.feature.id], None
        if vocabulary.has_rare:  # a label without a code is rare if training had it
            counts = token_counts(
                Query("counts", "", sql.stacks.part(scheme.stats.totals, [group.name]), storage="cte"), self.separator
            )
        found = tokens(Rows.for_(value := group.keys[0].value), value, self.separator)
        coded = Query("coded", "", sql.tokens.coded(found, vocabulary.categories, counts))
        return Query(
            self.name, f"The labels in each {self.feature}.", sql.tokens.labels(coded, vocabulary.size), group.keys
        )


class MultiHot(Coded):
    """A column for each label, where one cell holds several."""

    type: Literal["multi_hot"]
    separator: str = Field(",", min_length=1)

    @property
    def splits(self) -> bool:
        return True

    def _counted(self, counts: Query) -> Query:
        return token_counts(counts, self.separator)

    def outputs(self, row: Row, feature: Feature) -> Iterator[Output]:
        for place, (name,) in enumerate(levels(row.facts.vocabularies[feature.id])):
            value, description = (
                self._label(row, feature, f"label_{place}"),
                f"1 if {feature} holds the label {name}, else 0.",
            )
            yield self.unless_unseen(self.known(row, feature), Output((name,), value, description, "integer"))

    def known(self, row: Row, feature: Feature) -> Expr:
        return compare(self._label(row, feature, "lowest_code"), ">=", 0)

    def _label(self, row: Row, feature: Feature, name: str) -> Expr:
        return Lookup(Labels(feature, self.separator), row.inputs.grouping(feature.columns), name).or_else()


_CONTRASTS: dict[str, tuple[Kind, str]] = {
    "rank_hot": ("integer", "1 if {feature} is {this} or later, else 0."),
    "helmert": ("integer", "The Helmert contrast of {feature}: {next} against all the levels before it."),
    "backward_difference": ("float", "The backward difference contrast of {feature}: {next} against {this}."),
    "polynomial": ("float", "The orthonormal polynomial of degree {degree} over the levels of {feature}."),
}


class Contrasts(Coded):
    """Codes for categories that have an order. Unseen is all 0."""

    type: Literal["rank_hot", "helmert", "backward_difference", "polynomial"]

    def matrix(self, row: Row, feature: Feature, code: Expr) -> Iterator[Output]:
        names = [", ".join(name) for name in levels(row.facts.vocabularies[feature.id])]
        if self.type == "polynomial" and len(names) > MAX_POLYNOMIAL:
            raise SpecError(
                f"polynomial on {feature} has {len(names):,} levels, and takes at most {MAX_POLYNOMIAL}. "
                "Use ordinal or target for it."
            )
        kind, meaning = _CONTRASTS[self.type]
        for place in range(len(names) - (self.type != "rank_hot")):
            value = getattr(sql.codes, self.type)(code, place, len(names))
            description = meaning.format(
                feature=feature, this=names[place], next=[*names, ""][place + 1], degree=place + 1
            )
            yield Output(
                (self.type, str(place)),
                d.as_double(value) if self.type == "polynomial" else value,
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

    def code(self, row: Row, feature: Feature) -> Expr:
        """A code that the digits cannot spell counts as unseen."""
        code = super().code(row, feature)
        return when(code < self.capacity(row, feature), code, -1).named(f"{identifier(feature.stem)}_code")

    def capacity(self, row: Row, feature: Feature) -> int:
        return int(self.radix ** self._digits(row, feature) - 1)

    def matrix(self, row: Row, feature: Feature, code: Expr) -> Iterator[Output]:
        codes, digits = sql.codes, self._digits(row, feature)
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
