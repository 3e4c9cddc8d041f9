"""What the encoders that number their categories share: which category has which code."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Self

from pydantic import Discriminator, Field, Tag, model_validator

from sqlenc.compiler.expressions import Expr, compare, sql, when
from sqlenc.compiler.facts import Category, Facts, Vocabulary, as_value, spell
from sqlenc.compiler.inputs import Inputs
from sqlenc.compiler.names import crossed, identifier
from sqlenc.compiler.options import Scalar
from sqlenc.compiler.plan import PREVIOUS, SOURCE, ref
from sqlenc.compiler.queries import Key, Query
from sqlenc.compiler.requests import Grouping
from sqlenc.compiler.row import Row
from sqlenc.compiler.schemes import Scheme
from sqlenc.compiler.stacks import united
from sqlenc.compiler.tables import Lookup, Table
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


@dataclass(frozen=True)
class Codes(Table):
    """Each category's `code`, and whether it `is_rare` and so shares that with others."""

    name = "codes"

    min_count: float | None
    max_categories: int | None

    def coded(self, counts: Expr, keys: Sequence[Key], where: Expr | None = None) -> Query:
        """From a stack of keys and their row_count."""
        select = sql.vocabulary.ranked(counts, keys, self.min_count, self.max_categories, where)
        select = sql.vocabulary.coded(Query("ranked", "Which categories are rare.", select), keys)
        return Query(self.name, "The code of each category.", select, tuple(keys), ("is_rare", "code"))

    def build(self, scheme: Scheme, groups: Sequence[Grouping]) -> Query:
        alike: defaultdict[object, list[Grouping]] = defaultdict(list)
        for group in groups:
            alike[tuple((key.column, key.order) for key in group.keys)].append(group)
        parts = []
        for some in alike.values():
            keys, stats = some[0].keys, scheme.stats
            codes = self.coded(stats.totals, keys, stats.among("counts", some))
            if scheme.row.updating:
                variant = self.variant if self.name in stats.varied else None
                known = Query(
                    "known",
                    "",
                    sql.stacks.part(ref(PREVIOUS + self.name), [each.name for each in some], variant),
                    storage="cte",
                )
                codes = replace(codes, select=sql.vocabulary.extended(known, stats.totals, keys))
            parts.append((replace(codes, features=len(some)), None))
        return united(self.name, parts)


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
        names = [crossed(columns) for columns in self.paths]
        for name in self.categories if isinstance(self.categories, dict) else ():
            if name not in names:
                raise ValueError(f"`categories` has {name!r}, which is not among `columns`. {suggest(name, names)}")
        return self

    def matrix(self, row: Row, feature: Feature, code: Expr) -> Iterator[Output]:
        """The outputs, from the row's code."""
        raise NotImplementedError

    def outputs(self, row: Row, feature: Feature) -> Iterator[Output]:
        known = self.known(row, feature)
        return (self.unless_unseen(known, output) for output in self.matrix(row, feature, self.code(row, feature)))

    def known(self, row: Row, feature: Feature) -> Expr:
        return compare(self.code(row, feature), ">=", 0)

    @property
    def codes(self) -> Codes:
        return Codes(self.min_count, self.max_categories)

    def code(self, row: Row, feature: Feature) -> Expr:
        """The row's code: from 0, or -1 if it is unseen."""
        group, vocabulary = row.inputs.grouping(feature.columns), row.facts.vocabularies.get(feature.id)
        if not vocabulary or (categories := vocabulary.categories) is None:
            return Lookup(self.codes, group, "code").or_else(-1)
        name, keys = identifier(group.name), [key.value for key in group.keys]
        listed = row.inputs.value(f"{name}__code", lambda: sql.vocabulary.listed(keys, categories), (group, categories))
        if not vocabulary.has_rare:
            return listed
        return when(listed > -1, listed, when(row.was_fitted(group), len(categories), -1)).named(f"{name}_code")

    def survey(self, probe: Probe, feature: Feature) -> Vocabulary | None:
        inputs = probe.inputs
        if given := self.listed(feature):
            categories = tuple(self.category(inputs.facts, feature, each, "categories") for each in given)
            if len(set(categories)) < len(categories):
                raise SpecError(f"{self.type} on {feature}: `categories` lists a value twice. Remove one.")
            self._check_width(probe, feature, len(categories))
            return Vocabulary(len(categories), categories)
        if probe.ask is None:
            raise SpecError(f"{self.type} on {feature} depends on its categories. List `categories`, or give a SOURCE.")
        coded = self.source_codes(inputs, feature)
        frequent, has_rare = (int(number or 0) for number in probe.ask(inputs.alone(sql.vocabulary.size(coded)))[0])
        self._check_width(probe, feature, frequent + has_rare)
        if not self.wide:
            return Vocabulary(frequent + has_rare, None, bool(has_rare))
        found = probe.ask(inputs.alone(sql.vocabulary.frequent(coded, coded.keys)))
        categories = tuple(self.category(inputs.facts, feature, tuple(each), "the source") for each in found)
        return Vocabulary(frequent + has_rare, categories, bool(has_rare))

    def source_codes(self, inputs: Inputs, feature: Feature) -> Query:
        """The codes that the source's rows would give."""
        keys = inputs.source_keys(feature.columns)
        select = sql.survey.counts(ref(SOURCE), keys, inputs.weight_sql if inputs.roles.counts else None)
        return self.codes.coded(self._counted(Query("counts", "", select, storage="cte")), keys)

    def _counted(self, counts: Query) -> Query:
        """The row_count of what gets a code, from that of each value."""
        return counts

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
