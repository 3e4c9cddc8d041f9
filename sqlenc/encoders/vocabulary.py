"""What the encoders that number their categories share: which category has which code."""

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Self

from pydantic import Discriminator, Field, Tag, model_validator

from sqlenc.compiler.facts import Category, Facts, Vocabulary, as_value, spell
from sqlenc.compiler.inputs import Inputs
from sqlenc.compiler.names import crossed
from sqlenc.compiler.options import Scalar
from sqlenc.compiler.plan import PREVIOUS, SOURCE, ref
from sqlenc.compiler.row import Row
from sqlenc.encoders.base import MAX_COLUMNS, Encoding, Feature, Output, Probe, check_width
from sqlenc.encoders.supervised import Positive
from sqlenc.errors import SpecError, suggest

Given = Annotated[  # a value, or for a cross one for each of its columns
    Annotated[Scalar | None, Tag("value")] | Annotated[tuple[Scalar | None, ...], Tag("cross")],
    Discriminator(lambda given: "cross" if isinstance(given, list | tuple) else "value"),
]
_Listed = Annotated[tuple[Given, ...], Field(min_length=1, max_length=MAX_COLUMNS)]
Categories = Annotated[
    Annotated[_Listed, Tag("for all")] | Annotated[dict[str, _Listed], Tag("by column")],
    Discriminator(lambda given: "by column" if isinstance(given, dict) else "for all"),
]


class Coded(Encoding):
    """The base of encoders that are a matrix with a row for each category. A subclass gives `matrix`."""

    categories: Categories | None = None
    """The categories, in order: one list for all the columns, or a list by column. Any other value is unseen."""
    min_count: Positive | None = None
    """Categories with fewer rows share one code."""
    max_categories: int | None = Field(None, ge=2)
    """The most codes to make, the shared one included. The commonest categories keep their own."""

    # With a column for each category, they are frozen into the SQL. Otherwise they live in a table, and can be many.
    wide: ClassVar[bool] = True

    @model_validator(mode="after")
    def _listed_or_grouped(self) -> Self:
        if self.categories and (self.min_count or self.max_categories):
            raise ValueError("`categories` already fixes the vocabulary; remove `min_count` and `max_categories`")
        names = [crossed(columns) for columns in self.columns]
        for name in self.categories if isinstance(self.categories, dict) else ():
            if name not in names:
                raise ValueError(f"`categories` has {name!r}, which is not among `columns`. {suggest(name, names)}")
        return self

    def matrix(self, row: Row, feature: Feature, code: str) -> Iterator[Output]:
        """The outputs, from the name of the row's code."""
        raise NotImplementedError

    def outputs(self, row: Row, feature: Feature) -> Iterator[Output]:
        code = self.code(row, feature)
        for output in self.matrix(row, feature, code):
            yield self.unless_unseen(row, lambda: row.sql.codes.is_seen(code), output)

    def known(self, row: Row, feature: Feature) -> str | None:
        return str(row.sql.codes.is_seen(self.code(row, feature)))

    def code(self, row: Row, feature: Feature) -> str:
        """The name of the row's code: from 0, or -1 if it is unseen."""
        tables, sql, of = row.tables, row.sql, row.tables.grouping(feature.columns)
        counts, vocabulary = tables.totals(of).table, row.facts.vocabularies.get(feature.id)
        if vocabulary and vocabulary.categories is not None:
            seen = row.was_fitted(of) if vocabulary.has_rare else None
            listed = sql.vocabulary.listed([key.value for key in of.keys], vocabulary.categories, seen)
            return row.scope.let(of.name, "code", listed)

        def render() -> str:
            if tables.updating:
                return str(sql.vocabulary.extended(ref(PREVIOUS + codes.name), counts, of.keys))
            return str(sql.vocabulary.table(counts, of.keys, *grouped))

        grouped = (self.min_count, self.max_categories)
        codes = tables.add("codes", of, of.keys, f"The code of {of.about}.", render, variant=grouped, role="fitted")
        return row.scope.let(of.name, "code", sql.values.or_else(sql.select.qualified(codes.name, "code"), -1), codes)

    def survey(self, probe: Probe, feature: Feature) -> Vocabulary | None:
        inputs, vocabulary = probe.inputs, probe.inputs.sql.vocabulary
        if given := self.listed(feature):
            categories = tuple(self.category(inputs.facts, feature, each, "categories") for each in given)
            if len(set(categories)) < len(categories):
                raise SpecError(f"{self.type} on {feature}: `categories` lists a value twice. Remove one.")
            self._check_width(probe, feature, len(categories))
            return Vocabulary(len(categories), categories)
        if probe.ask is None:
            raise SpecError(f"{self.type} on {feature} depends on its categories. List `categories`, or give a SOURCE.")
        keys = inputs.source_keys(feature.columns)
        ctes, counts = self.counts(inputs, feature)
        arguments = (counts, keys, self.min_count, self.max_categories, ctes)
        frequent, has_rare = (int(number or 0) for number in probe.ask(vocabulary.size(*arguments))[0])
        self._check_width(probe, feature, frequent + has_rare)
        if not self.wide:
            return Vocabulary(frequent + has_rare, None, bool(has_rare))
        found = probe.ask(vocabulary.frequent(*arguments))
        categories = tuple(self.category(inputs.facts, feature, tuple(each), "the source") for each in found)
        return Vocabulary(frequent + has_rare, categories, bool(has_rare))

    def counts(self, inputs: Inputs, feature: Feature) -> tuple[str, str]:
        """The source's categories and their row_count: any CTEs that it takes, and the table to read."""
        return "", inputs.sql.survey.counts(ref(SOURCE), inputs.source_keys(feature.columns), inputs.copies_sql)

    def listed(self, feature: Feature) -> tuple[Any, ...] | None:
        """The categories that the spec gives."""
        return self.categories.get(crossed(feature.columns)) if isinstance(self.categories, dict) else self.categories

    def _check_width(self, probe: Probe, feature: Feature, size: int) -> None:
        if self.wide:
            instead = "Use target, count or hash for it, or keep the commonest values with `max_categories`."
            check_width(probe.inputs, size, f"{self.type} on {feature}", instead)

    def category(self, facts: Facts, feature: Feature, given: Any, option: str) -> Category:
        """A value from the spec or the engine, as the feature's keys hold it."""
        values, where = given if isinstance(given, tuple) else (given,), f"{self.type} on {feature}, in {option}"
        if len(values) != len(feature.columns):
            raise SpecError(f"{where}: {given!r} should have one value for each of {list(feature.columns)}.")
        return tuple(
            as_value(value, facts.kinds[name], where) for value, name in zip(values, feature.columns, strict=True)
        )


def levels(vocabulary: Vocabulary) -> list[tuple[str, ...]]:
    """What each code is called."""
    named = [tuple(spell(value) for value in category) for category in vocabulary.categories or ()]
    return named + [("(rare)",)] * vocabulary.has_rare
