"""SQL as values. An expression knows what it needs, and becomes text only when a plan is written out."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property, reduce
from typing import Any, TypeVar

from sqlenc.compiler.dialects import Dialect

_PRECEDENCE = {"<": 1, ">": 1, "=": 1, ">=": 1, "is": 1, "+": 2, "-": 2, "*": 3, "/": 3}
CONDITION, _ATOM = 1, 4


class Expr:
    """Anything that stands for SQL. Text, operations and calls are written as they are; the rest are needs."""

    precedence = _ATOM

    def __add__(self, other: "Operand") -> "Expr":
        return Operation("+", (self, other))

    def __sub__(self, other: "Operand") -> "Expr":
        return Operation("-", (self, other))

    def __rsub__(self, other: "Operand") -> "Expr":
        return Operation("-", (other, self))

    def __mul__(self, other: "Operand") -> "Expr":
        return Operation("*", (self, other))

    def __truediv__(self, other: "Operand") -> "Expr":
        """NULL where `other` is 0."""
        return Operation("/", (self, call("nullif", other, 0)))

    def __lt__(self, other: "Operand") -> "Expr":
        return Operation("<", (self, other))

    def __gt__(self, other: "Operand") -> "Expr":
        return Operation(">", (self, other))

    def or_else(self, default: "Operand" = 0) -> "Expr":
        return call("coalesce", self, default)

    def named(self, name: str) -> "Expr":
        return Named(name, (self,))

    @property
    def needs(self) -> tuple["Expr", ...]:
        """What it is made from, with repeats."""
        return (self,)


Operand = Expr | int | float
Need = TypeVar("Need", bound=Expr)


@dataclass(frozen=True)
class Text(Expr):
    """SQL that is already written, and needs no brackets."""

    sql: str
    needs = ()

    def __str__(self) -> str:
        return self.sql


@dataclass(frozen=True)
class _Compound(Expr):
    name: str
    arguments: tuple[Any, ...]  # which may hold expressions, also inside lists and dicts

    @cached_property
    def needs(self) -> tuple[Expr, ...]:
        return tuple(need for each in _inside(self.arguments) for need in each.needs)

    @cached_property
    def _hash(self) -> int:
        return hash((self.name, self.arguments))

    def __hash__(self) -> int:
        return self._hash


class Named(_Compound):
    """A part of a formula that is used often enough to be worked out once, under a name."""

    @cached_property
    def needs(self) -> tuple[Expr, ...]:
        return self, *dict.fromkeys(self.arguments[0].needs)


class Operation(_Compound):
    """a + b, and the like."""

    @property
    def precedence(self) -> int:  # type: ignore[override]
        return _PRECEDENCE[self.name]


class Call(_Compound):
    """What a macro writes. A formula is bracketed wherever it is an argument; other macros give a single term."""

    @property
    def precedence(self) -> int:  # type: ignore[override]
        return _PRECEDENCE["+"] if self.name.startswith("sql.formulas.") else _ATOM


class _Macros:
    """`sql.formulas.woe(...)` stands for a call of that macro in formulas.sql, and `d.ln(...)` for a primitive's."""

    def __init__(self, path: str) -> None:
        self._path = path

    def __getattr__(self, name: str) -> "_Macros":
        return _Macros(f"{self._path}.{name}" if self._path else name)

    def __call__(self, *arguments: Any) -> Expr:
        return Call(self._path, _mapped(arguments, lambda each: each))


sql, d = _Macros("sql"), _Macros("")


def call(function: str, *arguments: Operand) -> Expr:
    """A function that every engine has."""
    return sql.select.function(function, arguments)


def when(condition: Expr, value: Operand, otherwise: Operand | None = None) -> Expr:
    if not isinstance(condition, Expr):
        raise TypeError("== compares two expressions in Python. For SQL's, use compare(left, '=', right).")
    return sql.select.case(condition, value, otherwise)


def compare(left: Expr, operator: str, right: Operand) -> Expr:
    return Operation(operator, (left, right))


def is_known(value: Expr) -> Expr:
    return compare(value, "is", Text("not null"))


def column(table: str, name: str) -> Text:
    return Text(f"{table}.{name}")


def rewriter(change: Callable[[Expr], Expr | None]) -> Callable[[Expr], Expr]:
    """A function that replaces each largest part of an expression for which `change` gives something."""

    @cache
    def rewrite(part: Expr) -> Expr:
        if (changed := change(part)) is not None:
            return changed
        return replace(part, arguments=_mapped(part.arguments, rewrite)) if isinstance(part, _Compound) else part

    return rewrite


def replacing(replacements: Mapping[Any, Expr]) -> Callable[[Expr], Expr]:
    return rewriter(replacements.get)


def needs_of(kind: type[Need], expressions: Iterable[Expr]) -> list[Need]:
    """The distinct needs of this kind, in order."""
    return list(dict.fromkeys(need for each in expressions for need in each.needs if isinstance(need, kind)))


def render(expression: Expr, dialect: Dialect, spell: Callable[[Any], str]) -> str:
    """The SQL for an expression. `spell` gives that for each of its needs."""

    def operand(each: Operand, least: int) -> str:
        if not isinstance(each, Expr):
            return str(dialect.number(each))
        text = render(each, dialect, spell)
        return f"({text})" if each.precedence < least else text

    if isinstance(expression, Operation):
        (left, right), level = expression.arguments, expression.precedence
        return f"{operand(left, level)} {expression.name} {operand(right, level + 1)}"
    if isinstance(expression, Call):
        # A formula writes its arguments into arithmetic. Other macros put theirs between brackets or commas.
        least = _ATOM if expression.precedence < _ATOM else 0
        macro: Any = reduce(getattr, expression.name.split("."), dialect)
        return str(macro(*_mapped(expression.arguments, lambda each: operand(each, least))))
    return expression.sql if isinstance(expression, Text) else spell(expression)


def _inside(value: Any) -> Iterator[Expr]:
    if isinstance(value, Expr):
        yield value
    elif isinstance(value, tuple | list | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _inside(each)


def _mapped(value: Any, change: Callable[[Expr], Any]) -> Any:
    if isinstance(value, dict):
        return {name: _mapped(each, change) for name, each in value.items()}
    if isinstance(value, tuple | list):
        return tuple(_mapped(each, change) for each in value)
    return change(value) if isinstance(value, Expr) else value
