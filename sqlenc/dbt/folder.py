"""Brings a folder up to date, wholly or not at all, without touching a file that sqlenc did not write."""

import difflib
import os
import secrets
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from sqlenc.dbt.layout import WIDTH
from sqlenc.dbt.text import inert
from sqlenc.errors import DataError, listed

WRITTEN = "Written by sqlenc"
_LINT = "-- noqa: disable=LT09,RF03,RF04,RF06,ST06"  # docs/dbt.md gives the reasons
IGNORED = ("target", "logs", "dbt_packages")  # by the .gitignore of most dbt projects


@dataclass(frozen=True)
class Changes:
    """How a folder differs from an export."""

    write: Mapping[Path, str]
    remove: tuple[Path, ...]

    def diff(self) -> str:
        """The changes to files that are there, as a unified diff."""
        return "".join(
            line if line.endswith("\n") else line + "\n"
            for path, text in self.write.items()
            if path.exists()
            for line in difflib.unified_diff(
                read(path).splitlines(True), text.splitlines(True), str(path), "the export", n=1
            )
        )


def _header(owner: str, path: Path) -> str:
    """How a file starts. It has the file's name, so that a user's copy under another name is theirs."""
    mark = "--" if path.suffix == ".sql" else "#"
    return f"{mark} {WRITTEN} as {path.name}, from the spec {inert(ascii(owner))}."


def _first_lines(owner: str, path: Path) -> str:
    header, more = _header(owner, path), _LINT if path.suffix == ".sql" else "Do not edit this folder's files."
    return header + ("\n" if len(f"{header} {more}") > WIDTH and more == _LINT else " ") + more + "\n"


def read(path: Path) -> str:
    """A file's text, whichever line ends a checkout gave it."""
    return path.read_text(encoding="utf-8", errors="replace")


def owns(owner: str, path: Path) -> bool:
    return path.is_file() and not path.is_symlink() and read(path).startswith(_header(owner, path))


def compare(folder: Path, owner: str, files: Mapping[str, str]) -> Changes:
    """What must change for the files in `folder` that are `owner`'s to be exactly `files`."""
    wanted = {folder / name: _first_lines(owner, folder / name) + text for name, text in files.items()}
    own = {path for pattern in ("*.sql", "*.yml") for path in folder.rglob(pattern) if owns(owner, path)}
    if foreign := [path for path in wanted if os.path.lexists(path) and path not in own]:
        raise DataError(
            f"The export would replace {listed(foreign)}, which sqlenc did not write for the spec {owner!r}. "
            "Move what is in the way, export to another folder, or give the spec another `name`."
        )
    write = {path: text for path, text in wanted.items() if path not in own or read(path) != text}
    return Changes(write, tuple(sorted(own - wanted.keys())))


def apply(changes: Changes) -> None:
    """Every new file is written in full before any is put in place, and a failure puts the old ones back."""
    token = secrets.token_hex(4)

    def beside(path: Path, suffix: str) -> Path:
        return path.with_name(f".{path.name}.{token}.{suffix}")

    replaced = [path for path in (*changes.write, *changes.remove) if path.exists()]
    with ExitStack() as undo:
        for path, text in changes.write.items():
            for parent in reversed(path.parents):
                if not parent.is_dir():
                    parent.mkdir()
                    undo.callback(_attempt, parent.rmdir)
            undo.callback(_attempt, beside(path, "new").unlink)
            beside(path, "new").write_text(text, encoding="utf-8", newline="\n")
        for path in replaced:
            undo.callback(_attempt, beside(path, "old").replace, path)
            path.replace(beside(path, "old"))
        for path in changes.write:
            undo.callback(_attempt, path.unlink)
            beside(path, "new").replace(path)
        undo.pop_all()
    for path in replaced:
        _attempt(beside(path, "old").unlink)
    for path in changes.remove:
        _attempt(path.parent.rmdir)  # only if it is empty


def _attempt(action: Callable[..., object], *arguments: object) -> None:
    with suppress(OSError):
        action(*arguments)
