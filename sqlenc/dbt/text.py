"""Text that stays text in dbt's Jinja and YAML."""

import json
import re
import textwrap
from collections.abc import Iterator, Mapping

_WIDTH = 120
_RESERVED = {"y", "n", "yes", "no", "on", "off", "true", "false", "null"}  # dbt reads YAML 1.1


def inert(text: str) -> str:
    """Jinja that renders as `text`. Jinja would read a bare carriage return as a line feed."""
    return re.sub(r"\{(?=[{%#\r])|\r", lambda found: "{{ " + repr(found[0]) + " }}", text)


def yaml(document: Mapping[str, object]) -> str:
    """Mappings, lists and scalars, laid out as dbt projects are: prose folded, and a blank line between entries."""
    return "\n\n".join("\n".join(_lines({key: value}, "")) for key, value in document.items()) + "\n"


def _lines(mapping: Mapping[str, object], indent: str) -> Iterator[str]:
    for key, value in mapping.items():
        start, inner = f"{indent}{_scalar(key)}:", indent + "  "
        if isinstance(value, Mapping) and value:
            yield from (start, *_lines(value, inner))
        elif isinstance(value, list) and any(isinstance(item, Mapping) for item in value):
            yield start
            for place, item in enumerate(value):
                first, *rest = _lines(item, inner + "  ") if item and isinstance(item, Mapping) else [_scalar(item)]
                if place and not indent:
                    yield ""
                yield from (f"{inner}- {first.lstrip()}", *rest)
        elif len(line := f"{start} {_scalar(value)}") > _WIDTH and isinstance(value, str) and _folds(value):
            yield f"{start} >-"
            folded = textwrap.wrap(value, _WIDTH - len(inner), break_long_words=False, break_on_hyphens=False)
            yield from (inner + part for part in folded)
        else:
            yield line


def _folds(text: str) -> bool:
    return text.isprintable() and all(text.split(" "))


def _scalar(value: object) -> str:
    """A value on one line."""
    if isinstance(value, list):
        return f"[{', '.join(map(_scalar, value))}]"
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_scalar(key)}: {_scalar(each)}" for key, each in value.items()) + "}"
    if not isinstance(value, str):
        return re.sub(r"^(-?\d+)e", r"\1.0e", json.dumps(value))
    if re.fullmatch(r"[A-Za-z_]([\w .]*[\w.])?", value, re.ASCII) and value.lower() not in _RESERVED:
        return value
    escaped = value.replace("\\", "\\\\").replace('"', '\\"')
    return '"' + "".join(each if each.isprintable() else f"\\U{ord(each):08x}" for each in escaped) + '"'
