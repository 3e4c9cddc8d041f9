"""The command that made an export, which the export records so that it can be checked or repeated without flags."""

import argparse
import os
import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from sqlenc.dbt import folder
from sqlenc.dbt.project import find_root, is_database_file
from sqlenc.errors import DataError, SpecError
from sqlenc.io.datafile import is_file
from sqlenc.io.reading import Reading

Arguments = dict[str, Any]  # those of `export`

_INTRODUCTION = "# To export again, run `sqlenc dbt` in the project. It repeats this, from the project's folder:\n# "
_VALUES: dict[str, Callable[[str], Any]] = {"out": str, "train": str, "on_refit": str, "max_unseen": float, "db": str}
_LISTS, _FLAGS = ("score", "score_sample"), ("project", "incremental", "no_sources")
_DEFAULTS = {"on_refit": "rescore", "max_unseen": 0.2}


def _moved(given: Arguments, move: Callable[[str], str]) -> Arguments:
    """The arguments, with `move` applied to each path. dbt itself opens the files of rows, so an absolute one stays."""

    def moved(name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [moved(name, each) for each in value]
        is_path = name in ("spec", "out", "db") or (name == "dialect" and value.endswith(".sql"))
        is_path |= name in ("source", "score_sample") and bool(value) and is_file(value)
        is_path |= name in ("train", "score") and is_file(value) and not os.path.isabs(value)
        return move(os.fspath(value)) if value and is_path else value

    return {name: moved(name, value) for name, value in given.items()}


def recorded(given: Arguments, root: Path) -> str:
    """The comment that holds the command; empty if it was given objects, such as a frame. A URL is never written."""
    samples = [each for each in (given["source"], *given["score_sample"]) if each is not None]
    if not all(isinstance(each, str | os.PathLike) for each in (given["spec"], *samples)):
        return ""
    if not is_database_file(given["db"]) or all(map(is_file, samples)):
        given = given | {"db": None}
    given = _moved(given, lambda path: Path(os.path.relpath(Path(path).resolve(), root.resolve())).as_posix())
    words = [word if word[0] != "-" else f"./{word}" for word in filter(None, [given.pop("spec"), given.pop("source")])]
    given |= {"dialect": ",".join(given["dialect"]), **asdict(given.pop("reading") or Reading())}
    for name, value in given.items():
        for each in value if isinstance(value, list) else [value]:
            if each is not None and each is not False and each != _DEFAULTS.get(name):
                option, text = f"--{name.replace('_', '-')}", "tab" if each == "\t" else str(each)
                words += [option] if each is True else [f"{option}={text}"] if text[:1] == "-" else [option, text]
    command = shlex.join(["sqlenc", "dbt", *words])
    return f"{_INTRODUCTION}{command}\n" if command.isprintable() else ""


def found_in(place: Path) -> Iterator[Arguments]:
    """The arguments of each export in a folder, or of those in this project that came from a spec's file."""
    spec, searched = (None, place) if place.is_dir() else (place.resolve(), find_root(Path()) or Path())
    for top, folders, files in os.walk(searched):
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in folder.IGNORED)
        path = Path(top, "schema.yml")
        if "schema.yml" in files and (text := folder.read(path)).startswith(f"# {folder.WRITTEN}"):
            if line := re.search(rf"(?m)^{re.escape(_INTRODUCTION)}sqlenc dbt (.*)", text):
                given = _parsed(line[1], path)
                if spec in (None, Path(given["spec"]).resolve()):
                    yield given
            elif spec is None:
                raise DataError(
                    f"{path} records no command: an older sqlenc wrote it, or a program that gave a frame or a dict. "
                    "Export it again from files, with --out and --train."
                )


def _parsed(line: str, path: Path) -> Arguments:
    class Parser(argparse.ArgumentParser):
        def error(self, message: str) -> Any:
            raise ValueError(message)

    parser = Parser(add_help=False, argument_default=argparse.SUPPRESS)
    parser.add_argument("spec")
    parser.add_argument("source", nargs="?")
    parser.add_argument("--dialect", type=lambda names: names.split(","))
    reading = {field.name: field.metadata.get("type", str) for field in fields(Reading)}
    for name, kind in (_VALUES | reading).items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=kind, required=name in ("out", "train"))
    for name in (*_LISTS, *_FLAGS):
        parser.add_argument(f"--{name.replace('_', '-')}", action="append" if name in _LISTS else "store_true")
    try:
        given = vars(parser.parse_args(shlex.split(line)))
    except ValueError as error:
        raise SpecError(f"{path} records a damaged command ({error}). Export again, with --out and --train.") from None
    home = path.resolve().parents[1]
    root = find_root(home) or home
    given = _moved(given, lambda each: os.path.relpath(root / each))
    given["out"] = os.path.relpath(root if given.get("project") else home)  # the folder may have been moved
    given["reading"] = Reading(**{name: given.pop(name) for name in reading if name in given})
    given["declare_sources"] = not given.pop("no_sources", False)
    return given
