"""The engines that one export builds on, and the Jinja that chooses where their SQL differs."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cache
from itertools import chain
from typing import Any

from sqlenc.compiler.dialects import TEMPLATES, Dialect, get_dialect
from sqlenc.dbt.layout import INDENT
from sqlenc.errors import SpecError

# DuckDB reads these as PostgreSQL spells them, so an export for both seldom needs to choose.
_SHARED = ("fence", "double_type", "text_type", "as_short", "without_nan", "exact", "same", "picks", "mod")
_ADAPTERS = {"postgresql": "postgres", "mssql": "sqlserver"}
_MERGING = {"bigquery", "databricks", "snowflake", "spark", "trino"}


@dataclass(frozen=True)
class Target:
    """A dialect, and what its dbt adapter needs."""

    d: Dialect
    adds_alias: bool  # whether --empty turns a relation into a subquery with an alias, which no other may follow
    inlined: str  # makes a CTE keep the statistics of its table, even if it is read twice
    spare: int  # the room that each line leaves, in case a choice between engines indents it

    def _is(self, names: Collection[str]) -> bool:
        return self.d.name in names or getattr(self.d, "parent", None) in names

    @property
    def adapter(self) -> str:
        return _ADAPTERS.get(self.d.name, self.d.name)

    @property
    def strategy(self) -> str:
        """The incremental strategy that replaces rows by key. By default, some adapters only append."""
        return "merge" if self._is(_MERGING) else "delete+insert"

    @property
    def settings(self) -> tuple[list[str], list[str]]:
        """The session settings without which the SQL would be wrong or refused, and what puts them back."""
        return ([], []) if self._is({"postgresql", "sqlite"}) else (self.d.settings, self.d.resets)


def _changed(name: str, **primitives: object) -> Dialect:
    """One of sqlenc's own dialects, with other limits or primitives."""
    d = Dialect(TEMPLATES / "dialects" / f"{name}.sql")
    vars(d).update(primitives)
    return d


def _shape(d: Dialect) -> dict[str, object]:
    """The limits and abilities, which decide what steps a plan has."""
    return {name: value for name, value in vars(d).items() if isinstance(value, int) and name != "max_statement"}


@cache
def duckdb_like(d: Dialect) -> Dialect:
    """DuckDB, made to plan the same steps as `d`."""
    return _changed("duckdb", **_shape(d))


@cache
def _for_review(name: str, has_postgresql: bool, by_time: bool) -> Dialect:
    """Models are read more often than they are fitted, so where an engine has a shorter spelling, they use it.

    `by_time`, a feature has about as many cells as there are rows, and scoring works them out in CTEs.
    """
    if name == "postgresql":
        duck, macros = get_dialect("duckdb"), get_dialect(name).sql.models
        stacking = {"counts_apart": 2, "features_per_scan": duck.features_per_scan, "listed": duck.listed}
        picks = macros.picks if by_time else duck.picks
        return _changed(name, **stacking, same=macros.same, picks=picks, fence="materialized")
    if name == "duckdb" and has_postgresql:
        other = _for_review("postgresql", True, by_time)
        return _changed(name, **_shape(other), **{each: getattr(other, each) for each in _SHARED})
    if name == "duckdb":  # sqlfluff cannot parse the frames that go with as-of joins
        return _changed(name, counts_apart=2, joins_as_of=False)
    return get_dialect(name)


def targets_for(names: Sequence[str], *, by_time: bool) -> list[Target]:
    dialects = {d.name: d for d in (_for_review(name, "postgresql" in names, by_time) for name in names)}
    if len(dialects) < len(names):
        raise SpecError(f"--dialect {','.join(names)} names one dialect twice. Remove one.")
    inlining = ("postgresql", "duckdb") * ("postgresql" in names)
    adds_alias, spare = [*dialects] != ["duckdb"], len(INDENT) * (len(names) > 1)
    return [Target(d, adds_alias, "not materialized " * (d.name in inlining), spare) for d in dialects.values()]


def _tags(adapters: Sequence[str]) -> list[str]:
    tests = [f"{'elif' if place else 'if'} target.type == {name!r}" for place, name in enumerate(adapters[:-1])]
    return [f"{{% {tag} %}}" for tag in (*tests, "else", "endif")]


def _blocks(lines: Sequence[str]) -> list[tuple[str, ...]]:
    """The lines, with those of each bracket or CASE inside a CTE kept together, as a choice must not cut one in two."""
    blocks: list[tuple[str, ...]] = []
    opened = 0  # the indent of the bracket that is still open
    for line in lines:
        blocks.append((*blocks.pop(), line) if opened else (line,))
        if _depth(line) <= opened or not opened:
            opened = _depth(line) if line.endswith(("(", " case")) else 0
    return blocks


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def one_model(given: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """Lines that dbt renders as each adapter's own: those that all have, and a choice between the others."""
    versions = {adapter: _blocks(lines) for adapter, lines in given.items()}
    first, *others = versions.values()
    matches = [
        {a + step: b + step for a, b, size in blocks for step in range(size)}
        for blocks in (SequenceMatcher(None, first, other, autojunk=False).get_matching_blocks() for other in others)
    ]
    shared = [[at, *(each[at] for each in matches)] for at in range(len(first)) if all(at in each for each in matches)]
    starts, (*tags, end) = [0] * len(versions), _tags(list(versions))
    for places in [*shared, list(map(len, versions.values()))]:
        spans = zip(versions.values(), starts, places, strict=True)
        own = [list(chain(*blocks[start:place])) for blocks, start, place in spans]
        if any(own):
            indent = " " * min((_depth(line) for line in chain(*own) if line), default=0)
            for tag, lines in zip(tags, own, strict=True):
                yield from (indent + tag, *(line and INDENT + line for line in lines))
            yield indent + end
        yield from chain(*first[places[0] : places[0] + 1])
        starts = [place + 1 for place in places]


def one_value(versions: Mapping[str, Any]) -> Any:
    """A value for schema.yml that dbt renders as each adapter's own."""
    first, *others = values = list(versions.values())
    if all(each == first for each in others):
        return first
    if all(isinstance(each, dict) for each in values):
        if isinstance(first.get("unique_key"), list):  # no entry may be empty, so a shorter key repeats a column
            size = max(len(each["unique_key"]) for each in values)
            versions = {
                name: each | {"unique_key": (each["unique_key"] * size)[:size]} for name, each in versions.items()
            }
        keys = dict.fromkeys(key for each in values for key in each)
        return {key: one_value({name: each.get(key) for name, each in versions.items()}) for key in keys}
    if any(isinstance(each, list) for each in values):  # a missing hook is an empty one
        padded = {name: dict(enumerate(each or ())) for name, each in versions.items()}
        return list(one_value(padded).values())
    if any(each is True for each in values):
        return True
    return "".join(tag + (value or "") for tag, value in zip(_tags(list(versions)), [*values, ""], strict=True))
