"""Words a spec's faults: each with its line, and the nearest valid name."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from sqlenc.compiler.derived import Derived
from sqlenc.compiler.options import Options, Target, Training, Weight
from sqlenc.encoders import TYPES
from sqlenc.encoders.counts import Sketch
from sqlenc.encoders.supervised import Noise, Sigmoid
from sqlenc.errors import SpecError, suggest
from sqlenc.spec.dbt import Dbt, DbtColumn, DbtOutput
from sqlenc.spec.document import Location

Fault = tuple[Location, str]

_MAX_SHOWN = 30
_NESTED: dict[str | int, type[Options]] = {
    "target": Target,
    "weight": Weight,
    "training": Training,
    "smoothing": Sigmoid,
    "noise": Noise,
    "sketch": Sketch,
}


@dataclass(frozen=True)
class Origin:
    """Where a spec was read from. Specs that say the same are equal, wherever that was."""

    name: str = field(default="spec", compare=False)
    lines: Mapping[Location, int] = field(default_factory=dict, compare=False)


def refusal(faults: Iterable[Fault], origin: Origin) -> SpecError:
    """One error that lists them all, in the order of the file."""
    lines = origin.lines
    messages = dict.fromkeys(
        _message(origin.name, lines, *fault) for fault in sorted(faults, key=lambda f: _line(lines, f[0]))
    )
    more = [f"... and {len(messages) - _MAX_SHOWN:,} more."] * (len(messages) > _MAX_SHOWN)
    return SpecError("\n".join([*list(messages)[:_MAX_SHOWN], *more]))


def _line(lines: Mapping[Location, int], at: Location) -> int:
    return next((lines[at[:size]] for size in range(len(at), -1, -1) if at[:size] in lines), 0)


def _message(origin: str, lines: Mapping[Location, int], at: Location, text: str) -> str:
    path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in at).lstrip(".")
    line = f":{_line(lines, at)}" if lines else ""
    return f"{origin}{line}: {path + ': ' if path else ''}{text}{'' if text[-1] in '.?' else '.'}"


def explained(error: ValidationError, data: Mapping[str, Any], root: type[Options]) -> Iterator[Fault]:
    """Pydantic's errors about `data`, which should have been a `root`, in the spec's own terms."""
    details = error.errors()
    for detail in details:
        at = _location(detail, data)
        # A list whose items are all at fault is also reported as too short.
        inner = any(other["loc"][: len(detail["loc"])] == detail["loc"] for other in details if other is not detail)
        if not (detail["type"] == "too_short" and inner):
            yield _explain(detail, at, root)


def _location(detail: ErrorDetails, data: Any) -> Location:
    """Where in the data an error is, without the names that pydantic gives to the branches of a union."""
    at: list[str | int] = []
    for part in detail["loc"]:
        places = data if isinstance(data, Mapping) else range(len(data)) if isinstance(data, list | tuple) else ()
        if part in places:
            data = data[part]
        elif not (detail["type"] == "missing" and part == detail["loc"][-1]):
            continue
        at.append(part)
    return tuple(at)


def _explain(detail: ErrorDetails, at: Location, root: type[Options]) -> Fault:
    kind, given, context = detail["type"], detail["input"], detail.get("ctx", {})
    if kind == "extra_forbidden":
        outer = [part for part in at[:-1] if isinstance(part, str)]
        owner = Derived if at[0] == "derive" else _NESTED.get(outer[-1]) if outer else root
        if at[0] == "dbt" and outer:
            owner = DbtColumn if at[-3:-2] == ("columns",) else DbtOutput if at[2:] else Dbt
        fields = (owner or TYPES[str(detail["loc"][2])]).model_fields
        return at, f"unknown key. {suggest(at[-1], [each.alias or name for name, each in fields.items()])}"
    if kind == "union_tag_invalid":
        return (*at, "type"), f"unknown encoder {context['tag']!r}. {suggest(context['tag'], TYPES)}"
    if kind == "union_tag_not_found":
        return at, f"needs a `type`, one of {', '.join(TYPES)}"
    if kind == "literal_error":
        return at, f"{_shown(given)} is not allowed. {suggest(_shown(given), context['expected'].split(chr(39))[1::2])}"
    if kind in ("missing", "value_error"):
        return at, str(context.get("error", "this is required"))
    if at and at[-1] == "smoothing" and kind.startswith("float"):
        return at, f"expected auto, a number, or {{k: 20, f: 10}}; found {_shown(given)}"
    expected = detail["msg"].replace("Input should be", "expected").replace(" after validation", "")
    expected = (
        expected.replace("a valid tuple", "a list")
        .replace("Tuple", "the list")
        .replace("a valid dictionary", "a mapping")
    )
    return at, f"{expected.split(' or instance')[0].split(' or object')[0]}; found {_shown(given)}"


def _shown(given: object) -> str:
    return (
        "a list" if isinstance(given, list | tuple) else "a mapping" if isinstance(given, Mapping) else repr(given)[:60]
    )
