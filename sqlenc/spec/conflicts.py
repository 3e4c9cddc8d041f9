"""What is wrong between parts of a spec that are each valid."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import product
from typing import Any

from pydantic import TypeAdapter, ValidationError

from sqlenc.compiler.derived import Derivation, Derived, mentions
from sqlenc.compiler.options import Options, Span, Target, Training, each_target, length
from sqlenc.encoders import TYPES
from sqlenc.encoders.base import MAX_FEATURES, Encoding
from sqlenc.encoders.hashing import Hash
from sqlenc.spec.document import Location
from sqlenc.spec.faults import Fault


def conflicts_of_valid_parts(data: Mapping[str, Any], root: type[Options]) -> Iterator[Fault]:
    """Those of a spec that has other faults too."""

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
    fields = {name: field.annotation for name, field in root.model_fields.items() if name != "encoders"}
    return conflicts(data, {name: part(kind, data.get(name, {})) for name, kind in fields.items()}, encoders)


def conflicts(data: Mapping[str, Any], parts: Mapping[str, Any], encoders: Mapping[int, Encoding]) -> Iterator[Fault]:
    """`parts` has the value of each key of the spec, or None if that is missing or at fault."""
    if sum(len(encoding.paths) for encoding in encoders.values()) > MAX_FEATURES:
        yield ("encoders",), f"a spec encodes at most {MAX_FEATURES:,} columns and crosses; split it into several"
        return
    derive, training, targets = parts["derive"] or {}, parts["training"], dict[str, Target]()
    for target in each_target(parts["target"]):
        if targets.setdefault(target.column.casefold(), target) is not target:
            yield ("target",), f"{target.column!r} is listed twice; remove one"
    for place, target in ((place, own) for place, each in encoders.items() for own in each.own_targets):
        first = targets.setdefault(target.column.casefold(), target)
        if target not in (first, Target.model_validate({"column": target.column})):
            yield ("encoders", place, "target"), f"{target.column!r} is described above; give only its name here"

    def is_label(name: str) -> bool:
        made = Derivation.of(derive, [name])
        return name.casefold() in targets or any(made.reads(target.column) for target in targets.values())

    yield from _of_derived(derive, parts["where"])
    yield from _of_encoders(data, parts, encoders, targets, is_label)
    if training and parts["history"] is not None:
        yield from _of_history(parts["history"], training, encoders)
    ids = (parts["id"],) if isinstance(parts["id"], str) else parts["id"] or ()
    others: list[tuple[Location, str | None]] = [(("id",), name) for name in ids]
    others += [(("weight",), parts["weight"].column)] if parts["weight"] else []
    others += [(("training", name), getattr(training, name, None)) for name in ("time", "group", "fold_column")]
    for at, column in others:
        if column and (column.casefold() in targets if at == ("weight",) else is_label(column)):
            yield at, f"{column!r} is the target or made from it, and that must not decide this; name another column"


def _of_derived(derive: Mapping[str, Derived], where: str | None) -> Iterator[Fault]:
    places = {name.casefold(): place for place, name in enumerate(derive)}
    binned = [name for name, column in derive.items() if column.bins]
    for place, (name, column) in enumerate(derive.items()):
        if places[name.casefold()] != place:
            yield ("derive", name), "another derived column has this name, but for letter case; rename one"
        elif column.origin and column.origin.casefold() == name.casefold():
            yield ("derive", name), f"a derived column needs a name of its own; choose another than {name!r}"
        elif column.origin and places.get(column.origin.casefold(), -1) > place:
            yield ("derive", name, "from"), f"{column.origin!r} is derived further down; put it first"
        elif not column.bins and (read := next(filter(column.reads, binned), None)):
            yield ("derive", name), f"{read!r} is binned last of all, so nothing can be derived from it"
    for name in (name for name in binned if mentions(where or "", name)):
        yield ("where",), f"{name!r} is binned after `where` has chosen the rows; use {derive[name].origin!r}"


def _of_encoders(
    data: Mapping[str, Any],
    parts: Mapping[str, Any],
    encoders: Mapping[int, Encoding],
    targets: Mapping[str, Target],
    is_label: Callable[[str], bool],
) -> Iterator[Fault]:
    named: dict[object, int] = {}
    for place, encoding in encoders.items():
        at = ("encoders", place)
        own = (encoding.own_targets or each_target(parts["target"])) if encoding.supervised else ()
        read = [targets[target.column.casefold()] for target in own]
        if encoding.supervised and not own and data.get("target") is None:
            yield at, f"{encoding.type} needs the spec's `target`"
        for target in (each for each in read if each.task and each.task not in encoding.tasks):
            yield at, f"{encoding.type} needs a {' or '.join(encoding.tasks)} target, not `task: {target.task}`"
        if any(map(is_label, {name for columns in (*encoding.columns, encoding.other_columns) for name in columns})):
            leak = "encoding the target, or a column made from it, would hand the label to the model; remove it"
            yield (*at, "columns"), leak
        if isinstance(encoding, Hash) and encoding.layout == "sparse" and len(data["encoders"]) > 1:
            yield (*at, "layout"), "sparse output has rows of its own; give this encoder a spec to itself"
        for option, message in encoding.conflicts(parts["training"]) if parts["training"] else ():
            yield (*at, option), message
        for name, stats in encoding.measured.items():
            if is_label(name) and (name.casefold() not in targets or "distinct" in stats):
                what = (
                    "its distinct values would give a label away"
                    if name.casefold() in targets
                    else "it is made from the target"
                )
                yield (*at, "of"), f"{name!r} cannot be summed up, as {what}; remove it"
        endings = list(encoding.spans(parts["training"]).values()) if parts["training"] else []
        columns = [(name, stat) for name, stats in encoding.measured.items() for stat in stats]
        for feature in (
            () if encoding.shares_outputs or encoding.type in ("bin_count", "quantile") else encoding.features(place)
        ):
            about = [target.column for target in read] or columns or getattr(encoding, "stats", [""])
            for identity in product([(encoding.type, feature.stem, feature.columns)], set(about), endings or [()]):
                if identity in named:
                    earlier = f"encoders[{named[identity]}]"
                    yield at, f"{earlier} already gives {feature} these names; remove it, or set `prefix`"
                named[identity] = place


def _of_history(history: int | float | str, training: Training, encoders: Mapping[int, Encoding]) -> Iterator[Fault]:
    spans = [span for encoding in encoders.values() for span in encoding.spans(training)]
    if history in ("all", "none"):
        return
    if not training.chronological:
        yield ("history",), "a length of time needs `training: {scheme: expanding, time: COLUMN}`; give all or none"
    elif (longest := max(spans, key=lambda span: span.reach, default=Span())).reach > length(history):
        yield ("history",), f"this is too short for an output with {longest}; make it longer"
