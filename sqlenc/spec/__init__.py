"""The spec: what to encode and how. All its faults are reported together, each with its line."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Discriminator, Field, PrivateAttr, Tag, ValidationError, model_validator

from sqlenc.compiler.derived import Derivation, Derived
from sqlenc.compiler.facts import Kind, Source
from sqlenc.compiler.inputs import Roles
from sqlenc.compiler.options import (
    History,
    Name,
    Options,
    Span,
    Target,
    Targets,
    Training,
    WeightOrName,
    each_target,
    one_or_several,
)
from sqlenc.encoders import AnyEncoding
from sqlenc.encoders.base import MAX_FEATURES, Encoding, Feature
from sqlenc.encoders.hashing import Hash
from sqlenc.encoders.monotonic import Monotonic
from sqlenc.errors import SpecError
from sqlenc.spec.conflicts import conflicts, conflicts_of_valid_parts
from sqlenc.spec.dbt import Dbt
from sqlenc.spec.document import Document, Location
from sqlenc.spec.faults import Origin, explained, refusal

Id = Annotated[
    Annotated[Name, Tag("one")] | Annotated[tuple[Name, ...], Field(min_length=1, max_length=20), Tag("several")],
    Discriminator(one_or_several),
]
Keep = Annotated[
    Annotated[Literal["rest", "all", "none"], Tag("a rule")] | Annotated[tuple[Name, ...], Tag("a list")],
    Discriminator(lambda given: "a rule" if isinstance(given, str) else "a list"),
]


class Spec(Options):
    """What to encode and how."""

    name: str = Field("model", min_length=1, max_length=200)
    """What the model is stored as."""
    id: Id | None = None
    """A unique row key, of one column or several. Files and frames fall back on row position."""
    where: Name | None = None
    """A condition in the engine's own SQL. Training rows that do not meet it are left out."""
    target: Targets | None = None
    """The column to predict, or a list of them."""
    weight: WeightOrName | None = None
    """How much each row's label matters."""
    keep: Keep = "rest"
    """The source columns to pass on: rest (those not encoded), all, none, or a list."""
    types: dict[str, Kind] = Field(default_factory=dict)
    """The type to read a column as, in place of the source's."""
    derive: dict[Name, Derived] = Field(default_factory=dict, max_length=MAX_FEATURES)
    """New columns, by name, which serve wherever a source column does."""
    training: Training = Field(default_factory=lambda: Training.model_validate({}))
    history: History = "all"
    """What a model keeps in order to score past rows and to update safely: all, none, or a length of time."""
    encoders: tuple[Annotated[AnyEncoding, Field(discriminator="type")], ...] = Field(min_length=1)
    dbt: Dbt | None = Field(None, exclude=True, repr=False)
    """What `sqlenc dbt` passes on to dbt. It is no part of a fitted model."""

    _origin: Origin = PrivateAttr(default_factory=Origin)

    @model_validator(mode="before")
    @classmethod
    def _nothing_to_hide(cls, given: Any) -> Any:
        """Without a target, and unless the spec says otherwise, every row sees all rows."""
        if not isinstance(given, dict):
            return given
        encoders = given.get("encoders")
        parts = [given, *(encoders if isinstance(encoders, list | tuple) else ())]
        targets = (each.get("target") if isinstance(each, Mapping) else getattr(each, "target", None) for each in parts)
        return {"training": {"scheme": "in_sample"}} | given if all(each is None for each in targets) else given

    @classmethod
    def load(cls, given: "Spec | Mapping[str, Any] | str | os.PathLike[str]") -> "Spec":
        """A valid spec, from a YAML or JSON file, a dict or a Spec."""
        if isinstance(given, str | os.PathLike):
            document = Document(Path(given))
            named = {"name": Path(given).stem} | document.data if isinstance(document.data, dict) else document.data
            return _validated(named, Origin(str(given), document.lines))
        if isinstance(given, Spec):
            return _validated(given.to_dict() | {"dbt": vars(given).get("dbt")}, given._origin)
        return _validated(given, Origin())

    def fault(self, at: Location, message: str) -> SpecError:
        """An error in this place of the spec, with its line."""
        return refusal([(at, message)], self._origin)

    def to_dict(self) -> dict[str, Any]:
        """The spec as plain values, with every default spelled out."""
        return self.model_dump(mode="json", exclude_none=True)

    @property
    def features(self) -> list[tuple[Encoding, Feature]]:
        return [(each, feature) for place, each in enumerate(self.encoders) for feature in each.features(place)]

    @property
    def ids(self) -> tuple[str, ...]:
        return (self.id,) if isinstance(self.id, str) else self.id or ()

    @property
    def targets(self) -> tuple[Target, ...]:
        """The spec's own, and then those that only encoders name."""
        found: dict[str, Target] = {}
        for target in [*each_target(self.target), *(own for each in self.encoders for own in each.own_targets)]:
            found.setdefault(target.column.casefold(), target)
        return tuple(found.values())

    def targets_of(self, encoding: Encoding) -> tuple[Target, ...]:
        """Those whose labels an encoder reads."""
        known = {target.column.casefold(): target for target in self.targets}
        named = (encoding.own_targets or each_target(self.target)) if encoding.supervised else ()
        return tuple(dict.fromkeys(known[target.column.casefold()] for target in named))

    @property
    def read_targets(self) -> tuple[Target, ...]:
        read = {target for encoding in self.encoders for target in self.targets_of(encoding)}
        measured = {name.casefold() for encoding in self.encoders for name in encoding.measured}
        return tuple(target for target in self.targets if target in read or target.column.casefold() in measured)

    def measured(self, *stats: str) -> list[str]:
        """The columns, other than targets, of which one of these statistics is wanted."""
        return [name for name in self._measured(stats) if name not in self.roles.targets]

    def _measured(self, stats: Collection[str]) -> list[str]:
        targets = {target.column.casefold(): target.column for target in self.targets}
        found = (name for each in self.encoders for name, wanted in each.measured.items() if set(wanted) & set(stats))
        return list(dict.fromkeys(targets.get(name.casefold(), name) for name in found))

    @property
    def numbers(self) -> list[str]:
        """Those that are read as numbers."""
        return self.measured("sum", "mean", "std", "min", "max")

    def spans_of(self, encoding: Encoding) -> dict[Span, tuple[str, ...]]:
        """The spans of time of an encoder's outputs, each with what it adds to their names."""
        return encoding.spans(self.training)

    @property
    def spans(self) -> list[Span]:
        return list(dict.fromkeys(span for encoding in self.encoders for span in self.spans_of(encoding)))

    @property
    def supervised(self) -> bool:
        return bool(self.read_targets)

    @property
    def keeps_ids(self) -> bool:
        """Whether a model of it needs them: it can be updated, and that would change something."""
        learns = any(not each.hashes or each.supervised for each in self.encoders)
        return bool(self.ids) and self.history != "none" and learns and all(each.additive for each in self.encoders)

    @property
    def sparse(self) -> Hash | None:
        """The encoder, if the output is a row for each filled bucket."""
        first = self.encoders[0]
        return first if isinstance(first, Hash) and first.layout == "sparse" else None

    @property
    def roles(self) -> Roles:
        targets, weight = tuple(target.column for target in self.targets), self.weight.column if self.weight else None
        return Roles(
            self.ids,
            targets,
            weight,
            self.training,
            bool(self.weight and self.weight.counts),
            self.history,
            tuple(self._measured(["std"])),
        )

    @property
    def encoded_columns(self) -> list[str]:
        return list(dict.fromkeys(name for _, feature in self.features for name in feature.columns))

    @property
    def monotonic_columns(self) -> list[str]:
        pooling = [each for each in self.encoders if isinstance(each, Monotonic) and each.monotonic]
        return list(dict.fromkeys(name for each in pooling for (name,) in each.paths))

    @property
    def scoring_columns(self) -> list[str]:
        """The columns that new rows must have."""
        others = [name for encoding in self.encoders for name in encoding.other_columns]
        return list(dict.fromkeys(self.encoded_columns + others))

    @property
    def counted(self) -> list[tuple[str, ...]]:
        """The columns and crosses whose categories a model keeps. With `parents`, a category is a whole path."""
        return list(
            dict.fromkeys(feature.columns + each.other_columns for each, feature in self.features if not each.hashes)
        )

    @property
    def listed(self) -> list[str]:
        """The columns that are passed on by name."""
        return [*self.ids, *(self.keep if isinstance(self.keep, tuple) and not self.sparse else ())]

    def kept(self, source: Source) -> tuple[str, ...]:
        """The source's columns that are passed on. One that is encoded after cleaning counts as encoded."""
        chosen = set(map(source.find, self.listed))
        if self.keep in ("rest", "all") and not self.sparse:
            dropped = self.encoded_columns
            cleaned = [str(each.origin) for each in Derivation.of(self.derive, dropped).columns.values() if each.clean]
            dropped = [name for name in (*dropped, *cleaned) if self.keep == "rest" and name != self.roles.weight]
            chosen |= source.columns.keys() - set(map(source.find, dropped)) - set(source.derived)
        return tuple(name for name in source.columns if name in chosen)

    @property
    def key_columns(self) -> list[str]:
        """The columns whose values are compared, where the others' are added up."""
        roles, binned = self.roles, [str(each.origin) for each in self.derive.values() if each.bins]
        return [name for name in (*self.training_columns, *binned) if name not in (*roles.targets, roles.weight)]

    @property
    def training_columns(self) -> list[str]:
        """The columns that training rows must have, or be given by `derive`."""
        training, targets = self.training, (target.column for target in self.read_targets)
        names = [
            *self.ids,
            *self.scoring_columns,
            *targets,
            self.roles.weight,
            *self.numbers,
            *self.measured("distinct"),
        ]
        return list(dict.fromkeys(filter(None, [*names, training.time, training.group, training.fold_column])))

    def derivation(self, *, scoring: bool, source: Source | None = None) -> Derivation:
        """What training rows or new ones need derived. New rows skip what is optional, if `source` lacks it."""
        if not scoring:
            return Derivation.of(self.derive, [*self.training_columns, *self.listed], self.where)

        optional = [*self.listed, *filter(None, [self.training.time] * bool(self.spans))] if self.derive else []

        def is_at_hand(name: str) -> bool:
            made = Derivation.of(self.derive, [name])
            has = Source("", dict.fromkeys([*(source.columns if source else ()), *made.columns], "text")).find
            origins = filter(None, (each.origin for each in made.columns.values()))
            hidden = [*self.roles.targets, *filter(None, [self.roles.weight])]
            is_hidden = any(each.casefold() == name.casefold() or made.reads(each) for each in hidden)
            return not is_hidden and (source is None or all(map(has, origins)))

        return Derivation.of(self.derive, [*self.scoring_columns, *filter(is_at_hand, optional)])


def _validated(data: Any, origin: Origin) -> Spec:
    if not isinstance(data, Mapping):
        raise SpecError(
            f"{origin.name}: a spec is a mapping with the key `encoders`, or the path of a file that holds one."
        )
    try:
        spec = Spec.model_validate(dict(data))
        faults = list(conflicts(data, vars(spec), dict(enumerate(spec.encoders))))
    except ValidationError as error:
        faults = [*explained(error, data, Spec), *conflicts_of_valid_parts(data, Spec)]
    if faults:
        raise refusal(faults, origin)
    spec._origin = origin
    return spec
