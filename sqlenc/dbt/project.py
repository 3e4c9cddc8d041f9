"""The dbt project around an export: where the rows come from, and the files of a stand-alone one."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from sqlenc.dbt import folder
from sqlenc.dbt.text import inert, yaml
from sqlenc.engines import Database
from sqlenc.errors import DataError, SpecError
from sqlenc.io.datafile import is_file

_PROJECT = "sqlenc_models"
_ONCE = f"# {folder.WRITTEN}, once. It is yours to edit.\n"


@dataclass(frozen=True)
class Relation:
    """A model, or a table of a source. With `file`, the source is a data file that DuckDB reads in place."""

    name: str
    source: str | None = None
    file: Path | None = None

    @classmethod
    def parse(
        cls, given: str | os.PathLike[str], option: str, name: str, stem: str, dialects: Sequence[str]
    ) -> "Relation":
        """`name` is what a file is called as a table."""
        text = os.fspath(given)
        if is_file(given):
            if list(dialects) != ["duckdb"]:
                raise SpecError(f"{option} {text}: only DuckDB reads a file in place. Name a model or a source.table.")
            if re.search(r"['{}()]", text):
                raise SpecError(f"{option} {text}: dbt-duckdb misreads a path with ', {{}} or (). Rename the file.")
            return cls(name, f"{stem}_files", Path(text))
        if not (found := re.fullmatch(r"(?:([\w$-]+)\.)?([\w$-]+)", text)):
            raise SpecError(
                f"{option} {text!r} is not a dbt relation. Write a model's name, or a source's name and one of its "
                "tables as source.table."
            )
        return cls(found[2], found[1])

    @property
    def call(self) -> str:
        return f"source({self.source!r}, {self.name!r})" if self.source else f"ref({self.name!r})"


def find_root(out: Path) -> Path | None:
    """The folder of the dbt project that `out` is in."""
    folders = (out.resolve(), *out.resolve().parents)
    return next((each for each in folders if (each / "dbt_project.yml").is_file()), None)


def model_paths(root: Path) -> list[Path]:
    """The folders in which a project looks for models."""
    paths = _load(root / "dbt_project.yml").get("model-paths")
    return [(root / str(path)).resolve() for path in (paths if isinstance(paths, list) else ["models"])]


def undeclared(relations: Sequence[Relation], root: Path, searched: Sequence[Path], owner: str) -> list[object]:
    """For schema.yml, the sources among the relations that nothing in the `searched` folders declares."""
    wanted = [each for each in dict.fromkeys(relations) if each.source]
    declared = list(_declared(searched, owner)) if wanted else []
    tables: dict[str, list[dict[str, object]]] = defaultdict(list)
    for relation in wanted:
        namesakes = {path: names for path, source, names in declared if source == relation.source}
        if any(relation.name in names for names in namesakes.values()):
            continue
        # A second declaration would not have the first one's database and schema.
        if theirs := [path for path in namesakes if not folder.read(path).startswith(f"# {folder.WRITTEN}")]:
            raise DataError(
                f"{theirs[0]} declares the source {relation.source!r} without a table {relation.name!r}. Add it there."
            )
        table: dict[str, object] = {"name": relation.name}
        if relation.file:
            table["config"] = {"meta": {"external_location": _from_root(relation.file, root)}}
        tables[str(relation.source)].append(table)
    return [{"name": name, "tables": each} for name, each in tables.items()]


def _declared(searched: Sequence[Path], owner: str) -> Iterator[tuple[Path, object, list[object]]]:
    """The file, name and tables of each source, but for those that `owner` declared in an earlier export."""
    for path in sorted(path for each in searched for suffix in ("yml", "yaml") for path in each.rglob(f"*.{suffix}")):
        if path.is_file() and "sources" in folder.read(path) and not folder.owns(owner, path):
            for source in _entries(_load(path), "sources"):
                yield path, source.get("name"), [table.get("name") for table in _entries(source, "tables")]


def _entries(parent: Mapping[str, Any], key: str) -> list[dict[str, Any]]:
    found = parent.get(key)
    return [entry for entry in found if isinstance(entry, dict)] if isinstance(found, list) else []


def _load(path: Path) -> dict[str, Any]:
    """A file of the project. One that is broken is for dbt to report."""
    reader = YAML(typ="safe")
    reader.allow_duplicate_keys = True
    try:
        found = reader.load(folder.read(path))
    except (YAMLError, ValueError):
        return {}
    return found if isinstance(found, dict) else {}


def _from_root(path: Path, root: Path) -> str:
    """dbt runs in the project's folder."""
    return (path if path.is_absolute() else Path(os.path.relpath(path.resolve(), root.resolve()))).as_posix()


def is_database_file(db: Database) -> bool:
    return isinstance(db, str | os.PathLike) and "://" not in os.fspath(db) and Path(db).is_file()


def scaffold(root: Path, dialects: Sequence[str], db: Database) -> dict[Path, str]:
    """The files that a stand-alone project still lacks."""
    settings = root / "dbt_project.yml"
    if settings.exists() and _load(settings).get("name") != _PROJECT and not folder.read(settings).startswith(_ONCE):
        raise DataError(f"{root} is already a dbt project. Leave out --project, and export to a folder of its models.")
    project = {"name": _PROJECT, "profile": _PROJECT, "flags": {"send_anonymous_usage_stats": False}}
    texts = {settings: yaml(project), root / ".gitignore": "/target/\n/logs/\n/dbt_packages/\n/.user.yml\n"}
    if "duckdb" in dialects:
        path = _from_root(Path(str(db)), root) if is_database_file(db) else "warehouse.duckdb"
        output = {"type": "duckdb", "path": inert(path), "threads": 4}
        texts[root / "profiles.yml"] = yaml({_PROJECT: {"target": "dev", "outputs": {"dev": output}}})
    return {path: f"{_ONCE}\n{text}" for path, text in texts.items() if not os.path.lexists(path)}
