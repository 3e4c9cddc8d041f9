"""The spec: what to encode and how. All its faults are reported together, each with its line."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Discriminator, Field, Tag, TypeAdapter, ValidationError, model_validator

from sqlenc.compiler.facts import Kind, Source
from sqlenc.compiler.inputs import Roles
from sqlenc.compiler.options import Name, Options, Target, TargetOrName, Training, WeightOrName
from sqlenc.encoders import TYPES, AnyEncoding
from sqlenc.encoders.base import Encoding, Feature
from sqlenc.encoders.hashing import Hash
from sqlenc.errors import SpecError
from sqlenc.spec.document import Document, Location
from sqlenc.spec.faults import Fault, explained, refusal

MAX_FEATURES = 2000

Keep = Annotated[
    Annotated[Literal["rest", "all", "none"], Tag("a rule")] | Annotated[tuple[Name, ...], Tag("a list")],
    Discriminator(lambda given: "a rule" if isinstance(given, str) else "a list"),
]


class Spec(Options):
    """What to encode and how."""

    name: str = Field("model", min_length=1, max_length=200)
    """What the model is stored as."""
    id: Name | None = None
    """A unique row key. Files and frames fall back on row position."""
    target: TargetOrName | None = None
    """The column to predict."""
    weight: WeightOrName | None = None
    """How much each row's label matters."""
    keep: Keep = "rest"
    """The source columns to pass on: rest (those not encoded), all, none, or a list."""
    types: dict[str, Kind] = Field(default_factory=dict)
    """The type to read a column as, in place of the source's."""
    training: Training = Field(default_factory=lambda: Training.model_validate({}))
    encoders: tuple[Annotated[AnyEncoding, Field(discriminator="type")], ...] = Field(min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _nothing_to_hide(cls, given: Any) -> Any:
        """Without a target, and unless the spec says otherwise, every row sees all rows."""
        unsupervised = isinstance(given, dict) and given.get("target") is None
        return {"training": {"scheme": "in_sample"}} | given if unsupervised else given

    @classmethod
    def load(cls, given: "Spec | Mapping[str, Any] | str | os.PathLike[str]") -> "Spec":
        """A valid spec, from a YAML or JSON file, a dict or a Spec."""
        if isinstance(given, str | os.PathLike):
            document = Document(Path(given))
            named = {"name": Path(given).stem} | document.data if isinstance(document.data, dict) else document.data
            return _validated(named, str(given), document.lines)
        return _validated(given.to_dict() if isinstance(given, Spec) else given, "spec", {})

    def to_dict(self) -> dict[str, Any]:
        """The spec as plain values, with every default spelled out."""
        return self.model_dump(mode="json", exclude_none=True)

    @property
    def features(self) -> list[tuple[Encoding, Feature]]:
        return [(each, feature) for place, each in enumerate(self.encoders) for feature in each.features(place)]

    @property
    def supervised(self) -> bool:
        return any(encoding.supervised for encoding in self.encoders)

    @property
    def sparse(self) -> Hash | None:
        """The encoder, if the output is a row for each filled bucket."""
        first = self.encoders[0]
        return first if isinstance(first, Hash) and first.layout == "sparse" else None

    @property
    def roles(self) -> Roles:
        target, weight = (part.column if part else None for part in (self.target, self.weight))
        return Roles(self.id, target, weight, self.training, bool(self.weight and self.weight.counts))

    @property
    def encoded_columns(self) -> list[str]:
        return list(dict.fromkeys(name for _, feature in self.features for name in feature.columns))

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

    def kept(self, source: Source) -> tuple[str, ...]:
        """The source's columns that are passed on."""
        named = [self.id, *(self.keep if isinstance(self.keep, tuple) and not self.sparse else ())]
        chosen = {source.find(name) for name in named if name}
        if self.keep in ("rest", "all") and not self.sparse:
            dropped = [name for name in self.encoded_columns if self.keep == "rest" and name != self.roles.weight]
            chosen |= source.columns.keys() - set(map(source.find, dropped))
        return tuple(name for name in source.columns if name in chosen)

    @property
    def key_columns(self) -> list[str]:
        """The columns whose values are compared, where the others' are added up."""
        return [name for name in self.training_columns if name not in (self.roles.target, self.roles.weight)]

    @property
    def training_columns(self) -> list[str]:
        """The columns that training rows must have."""
        roles, training = self.roles, self.training
        names = [self.id, *self.scoring_columns, roles.target if self.supervised else None, roles.weight]
        return list(dict.fromkeys(filter(None, [*names, training.time, training.group, training.fold_column])))


def _validated(data: Any, origin: str, lines: Mapping[Location, int]) -> Spec:
    if not isinstance(data, Mapping):
        raise SpecError(f"{origin}: a spec is a mapping with the key `encoders`, or the path of a file that holds one.")
    try:
        spec = Spec.model_validate(dict(data))
        faults = list(_conflicts(data, spec.target, spec.training, dict(enumerate(spec.encoders))))
    except ValidationError as error:
        faults = [*explained(error, data, Spec), *_conflicts_of_valid_parts(data)]
    if not faults:
        return spec
    raise refusal(faults, origin, lines)


def _conflicts_of_valid_parts(data: Mapping[str, Any]) -> Iterator[Fault]:
    def part(kind: Any, given: Any) -> Any:
        with suppress(ValidationError):
            return TypeAdapter(kind).validate_python(given)
        return None

    given = data.get("encoders")
    encoders = {
        place: encoding
        for place, each in enumerate(given if isinstance(given, list | tuple) else ())
        if isinstance(each, Mapping)
        and str(each.get("type")) in TYPES
        and (encoding := part(TYPES[each["type"]], each))
    }
    return _conflicts(data, part(TargetOrName, data.get("target")), part(Training, data.get("training", {})), encoders)


def _conflicts(
    data: Mapping[str, Any], target: Target | None, training: Training | None, encoders: Mapping[int, Encoding]
) -> Iterator[Fault]:
    """What is wrong between parts that are each valid."""
    if sum(len(encoding.columns) for encoding in encoders.values()) > MAX_FEATURES:
        yield ("encoders",), f"a spec encodes at most {MAX_FEATURES:,} columns; split it into several"
        return
    label = target.column.casefold() if target else None
    named: dict[object, int] = {}
    for place, encoding in encoders.items():
        at = ("encoders", place)
        if encoding.supervised and data.get("target") is None:
            yield at, f"{encoding.type} needs the spec's `target`"
        if target and target.task and target.task not in encoding.tasks:
            yield at, f"{encoding.type} needs a {' or '.join(encoding.tasks)} target, not `task: {target.task}`"
        if label in {name.casefold() for columns in (*encoding.columns, encoding.other_columns) for name in columns}:
            yield (*at, "columns"), "encoding the target would hand the label to the model; remove it"
        if isinstance(encoding, Hash) and encoding.layout == "sparse" and len(data["encoders"]) > 1:
            yield (*at, "layout"), "sparse output has rows of its own; give this encoder a spec to itself"
        for option, message in encoding.conflicts(training) if training else ():
            yield (*at, option), message
        for feature in () if encoding.shares_outputs else encoding.features(place):
            identity = (encoding.type, feature.stem, feature.columns)
            if identity in named and encoding.type not in ("bin_count", "quantile"):
                yield at, f"encoders[{named[identity]}] already gives {feature} these names; remove it, or set `prefix`"
            named[identity] = place
    weight = data.get("weight")
    others = {("weight",): weight.get("column") if isinstance(weight, Mapping) else weight, ("id",): data.get("id")}
    others |= {("training", name): getattr(training, name, None) for name in ("time", "group", "fold_column")}  # type: ignore[misc]
    for where, column in others.items():
        if isinstance(column, str) and column.casefold() == label:
            yield where, f"{column!r} is the target, whose values must not decide this; name another column"
