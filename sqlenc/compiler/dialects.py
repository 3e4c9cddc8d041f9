"""The Jinja environment, and each engine's primitives."""

from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import jinja2
from jinja2.runtime import Macro

from sqlenc.errors import SpecError, suggest

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the templates inside the package; a checkout has them beside it.
TEMPLATES = _PACKAGE / "templates" if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent / "templates"
_FOLDERS = ("compiler", "encoders", "engines", "io", "model", "analysis", "dbt")

_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.FunctionLoader(lambda path: Path(path).read_text(encoding="utf-8")),
    bytecode_cache=jinja2.FileSystemBytecodeCache(),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_ENVIRONMENT.filters["aliased"] = lambda table, alias: table if table == alias else f"{table} as {alias}"
_ENVIRONMENT.filters["column_and_kind"] = lambda key: (key.column, key.kind)
_ENVIRONMENT.filters["code_point"] = ord


@cache
def _letter_cases() -> tuple[str, str]:
    """Every capital letter, and the same in lower case."""
    capitals = [each for each in map(chr, range(0x20000)) if each.lower() != each and len(each.lower()) == 1]
    return "".join(capitals), "".join(each.lower() for each in capitals)


def _refuse(message: str) -> None:
    raise SpecError(message)


class Macros:
    """The macros and variables of a template, as attributes. What a macro returns is stripped of outer space."""

    def __init__(self, path: Path, dialect: "Dialect") -> None:
        template = _ENVIRONMENT.get_template(str(path))
        module = template.make_module(
            {"d": dialect, "sql": dialect.sql, "refuse": _refuse, "letter_cases": _letter_cases}
        )
        for name, value in vars(module).items():
            if not name.startswith("_"):
                setattr(self, name, _stripped(value) if isinstance(value, Macro) else value)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"no macro or variable {name!r}")


def _stripped(macro: Macro) -> Callable[..., str]:
    return lambda *args, **kwargs: str(macro(*args, **kwargs)).strip()


class Templates:
    """The SQL templates, as attributes: `sql.formulas.woe(...)` calls a macro of formulas.sql."""

    def __init__(self, dialect: "Dialect") -> None:
        self._dialect = dialect

    def __getattr__(self, name: str) -> Macros:
        path = next((path for folder in _FOLDERS if (path := TEMPLATES / folder / f"{name}.sql").is_file()), None)
        if path is None:
            raise AttributeError(f"no template {name!r}")
        setattr(self, name, macros := Macros(path, self._dialect))
        return macros


class Dialect(Macros):
    """An engine's primitives and limits: those of its file, over those of the file that it names as `parent`."""

    def __init__(self, path: Path) -> None:
        self.name = path.stem
        self.sql = Templates(self)
        self._inherit(path)

    @cached_property
    def has_md5(self) -> bool:
        try:
            return bool(self.md5_60(""))
        except SpecError:
            return False

    def _inherit(self, path: Path) -> None:
        own = vars(Macros(path, self))
        if path != _path("standard"):
            self._inherit(_path(own.get("parent", "standard")))
        vars(self).update(own)


def dialect_names() -> list[str]:
    return sorted(path.stem for path in (TEMPLATES / "dialects").glob("*.sql"))


def _path(name: str) -> Path:
    if name in dialect_names():
        return TEMPLATES / "dialects" / f"{name}.sql"
    if name.endswith(".sql") and Path(name).is_file():
        return Path(name).resolve()
    raise SpecError(f"There is no dialect {name!r}. {suggest(name, dialect_names())}")


@cache
def get_dialect(name: str) -> Dialect:
    """The dialect with this name, or in this file."""
    try:
        return Dialect(_path(name))
    except jinja2.TemplateSyntaxError as error:
        raise SpecError(f"{name}, line {error.lineno}: {error.message}") from None
