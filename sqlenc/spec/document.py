"""Reads a YAML or JSON file into plain values, and remembers the line of each."""

import json
import re
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from sqlenc.errors import SpecError

MAX_BYTES = 1_000_000
MAX_VALUES = 200_000  # counted with aliases expanded
MAX_DEPTH = 20

Location = tuple[str | int, ...]

_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}


class Document:
    """A file's `data`, and its `lines` by location."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.lines: dict[Location, int] = {}
        self._values = 0
        try:
            with path.open(encoding="utf-8-sig") as file:
                text = file.read(MAX_BYTES + 1)
            if len(text) > MAX_BYTES:
                raise SpecError(f"{path} is over {MAX_BYTES:,} bytes, too large for a spec. Is it the data?")
            yaml = YAML(typ="base", pure=True)
            yaml.max_depth = MAX_DEPTH
            root = yaml.compose(text.replace("\t", " ") if path.suffix.lower() == ".json" else text)
        except OSError as error:
            raise SpecError(f"Cannot read the spec {path}: {error.strerror}. Check the path.") from None
        except UnicodeDecodeError:
            raise SpecError(f"{path} is not UTF-8 text. Save the spec as UTF-8.") from None
        except MarkedYAMLError as error:
            line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
            problem = " ".join(str(error.problem).split())
            raise SpecError(f"{path}{line}: {problem}. Check the indentation, brackets and quotes.") from None
        except YAMLError as error:
            raise SpecError(f"{path}: {' '.join(str(error).split())}") from None
        self.data: Any = self._plain(root, ()) if root else {}

    def _plain(self, node: Node, at: Location) -> Any:
        self.lines.setdefault(at, node.start_mark.line + 1)
        self._values += 1
        if self._values > MAX_VALUES or len(at) > MAX_DEPTH:
            raise SpecError(
                f"{self.path}:{self.lines[at]}: with its aliases expanded, the spec has over {MAX_VALUES:,} values "
                f"or {MAX_DEPTH} levels. Make it smaller."
            )
        if isinstance(node, SequenceNode):
            return [self._plain(item, (*at, index)) for index, item in enumerate(node.value)]
        return self._mapping(node, at) if isinstance(node, MappingNode) else _scalar(node)

    def _mapping(self, node: MappingNode, at: Location) -> dict[str, Any]:
        own: dict[str, Any] = {}
        for key, value in node.value:
            name, line = key.value, key.start_mark.line + 1
            if not isinstance(name, str) or name in own:
                found = f"{name!r} is given twice" if isinstance(name, str) else "a key must be a name"
                raise SpecError(f"{self.path}:{line}: {found}. Remove it.")
            self.lines[*at, name] = line
            own[name] = self._plain(value, (*at, name))
        merged = own.pop("<<") if isinstance(own.get("<<"), dict) else {}
        return {**merged, **own}


def _scalar(node: Node) -> Any:
    """A word is a number only if the number spells it back, so that 007, 1.10, NO and 2024-01-31 stay as typed."""
    text: str = node.value
    if getattr(node, "style", None):
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # JSON spells an emoji as a pair
    if text.lower() in _WORDS and text in (text.lower(), text.title(), text.upper()):
        return _WORDS[text.lower()]
    if re.fullmatch(r"-?(0|[1-9]\d{0,30})(\.\d+)?", text, re.ASCII) and str(number := json.loads(text)) == text:
        return number
    return text
