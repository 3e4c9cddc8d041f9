"""Breaks and indents a query's lines as sqlfluff expects them. It changes no meaning, and hardly a word.

A template cannot do this, since it does not know how long the names and formulas that it is given will be.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from sqlenc.compiler.dialects import Dialect
from sqlenc.compiler.names import comment

WIDTH, INDENT = 120, "    "

# The words that start a clause, of a query or of a window.
_CLAUSE = re.compile(
    r"(with|select( distinct)?|from|(left|inner|cross|full)( outer)? join|cross apply|where|(group|order|partition) by"
    r"|having|union( all)?|limit|offset|settings|(rows|range)(?= between))(?= |$)"
)
# The operators before which an expression may break, the loosest first.
_OPERATORS = [{"or"}, {"and"}, {"=", "<>", "<", ">", "<=", ">="}, {"+", "-", "||"}, {"*", "/", "%"}]


@dataclass
class _Piece:
    """A word or a comment; or a bracket or a CASE, with all that is inside it."""

    text: str
    gap: str  # before it: nothing, a space or a line break
    inner: list["_Piece"] = field(default_factory=list)
    close: str = ""

    @cached_property
    def flat(self) -> str:
        return f"case {_flat(self.inner)} end" if self.close == "end" else self.text + _flat(self.inner) + self.close

    @property
    def is_comment(self) -> bool:
        return self.text.startswith("--")

    @cached_property
    def ends_line(self) -> bool:
        """Whether it holds a comment or a clause that wants a line of its own."""
        is_query = self.inner and self.inner[0].text == "select"
        clauses = {_keyword(self.inner, at) for at in range(len(self.inner))} if is_query else set()
        return self.is_comment or not clauses <= {"", "select", "from"} or any(each.ends_line for each in self.inner)


Pieces = Sequence[_Piece]


def lay_out(
    sql: str, d: Dialect, spell: Callable[[str], str], indent: str = "", verbatim: Sequence[str] = (), spare: int = 0
) -> list[str]:
    """The lines of a query, with each word as `spell` gives it, and `spare` room to indent them further.

    A literal or a `verbatim` text is never broken.
    """
    escape = r"|\\." if d.text("\\").count("\\") > 1 else ""
    quoted = [rf"'(?:[^'{escape[1:3]}]{escape})*'"]
    opening, closing = d.quote("")[0], d.quote("")[-1]
    escape = r"|\\." if d.quote("\\").count("\\") > 1 else r"|\]\]" * (closing == "]")
    quoted.append(rf"\{opening}(?:[^\{closing}{escape[1:3]}]{escape})*\{closing}")
    kept = "".join(
        rf"(?<=[\s(]){re.escape(text.strip())}(?=\s*\))|" for text in sorted(verbatim, key=len, reverse=True)
    )
    stack = [_Piece("", "")]
    for space, word in re.findall(rf"(?s)(\s*)({kept}--[^\n]*|[(),]|(?:{'|'.join(quoted)}|[^\s(),])+)", sql):
        piece = _Piece(spell(word), "\n" if "\n" in space else space[:1] and " ")
        if word == stack[-1].close:
            stack.pop()
            continue
        before = [each.text for each in stack[-1].inner[-3:]]
        if (
            before[2:] == ["as"]
            and before[0] in (",", "select")
            and before[1].endswith(f".{word}")
            and not d.joins_rename
        ):
            stack[-1].inner.pop()  # in `t.x as x`, which only some engines need
            continue
        stack[-1].inner.append(piece)
        if word in ("(", "case"):
            piece.close = ")" if word == "(" else "end"
            stack.append(piece)
        elif re.search("--|#", word) and word in map(str.strip, verbatim):
            piece.ends_line = True
    return [line[spare:] for line in _query(stack[0].inner, " " * spare + indent, is_output=not indent)]


def _flat(pieces: Pieces) -> str:
    return "".join(" " * bool(place and each.gap) + each.flat for place, each in enumerate(pieces))


def _fits(pieces: Pieces, indent: str) -> bool:
    return len(indent + _flat(pieces)) <= WIDTH and not any(each.ends_line for each in pieces)


def _split(pieces: Pieces, starts: Callable[[int], object]) -> list[Pieces]:
    places = [0, *filter(starts, range(1, len(pieces)))]
    return [pieces[start:end] for start, end in zip(places, [*places[1:], None], strict=True)]


def _items(pieces: Pieces) -> list[Pieces]:
    return _split(pieces, lambda at: pieces[at - 1].text == ",")


def _keyword(pieces: Pieces, at: int = 0) -> str:
    found = _CLAUSE.match(" ".join(each.text for each in pieces[at : at + 3]))
    return found[0] if found and not (at and pieces[at - 1].text == "distinct") else ""


def _query(pieces: Pieces, indent: str, *, is_output: bool = False) -> Iterator[str]:
    for clause in _split(pieces, lambda at: _keyword(pieces, at)):
        keyword = _keyword(clause)
        size = len(keyword.split())
        if keyword == "with":
            for *head, body in (item[:-1] if item[-1].text == "," else item for item in _items(clause)):
                yield f"{indent}{_flat(head)} ("
                yield from _query(body.inner, indent + INDENT)
                yield from (f"{indent}){',' * (body is not clause[-1])}", "")
        elif keyword.startswith("select") and len(items := _items(clause[size:])) > 1:
            if _fits(clause, indent):
                yield indent + _flat(clause)
            else:
                yield indent + keyword
                yield from _filled(items, indent + INDENT, partial(_may_share, is_output=is_output))
        elif keyword.endswith("join") and not _fits(clause, indent):
            table, *conditions = _split(clause, [each.text == "on" for each in clause].__getitem__)
            yield from _expression(table, indent)
            for condition in conditions:
                yield from _headed(condition, 1, indent + INDENT)
        elif keyword in ("", "from", "rows", "range", "settings"):
            yield from _expression(clause, indent)
        else:
            yield from _headed(clause, size, indent)


def _headed(pieces: Pieces, size: int, indent: str) -> Iterator[str]:
    """Some keywords, and the expression that is beside them or else below."""
    if _fits(pieces, indent):
        yield indent + _flat(pieces)
    else:
        yield indent + _flat(pieces[:size])
        yield from _expression(pieces[size:], indent + INDENT)


def _may_share(before: Pieces, item: Pieces, *, is_output: bool) -> bool:
    """Whether two columns may share a line. An output that is worked out has its own, unless the template says not."""
    if item[0].gap != "\n" or max(len(before), len(item)) <= 2:
        return True
    return not is_output and max(len(_flat(before)), len(_flat(item))) < WIDTH // 2


def _filled(
    parts: Sequence[Pieces], indent: str, may_follow: Callable[[Pieces, Pieces], bool] = lambda *_: True
) -> Iterator[str]:
    """As many parts on each line as fit. One may follow the bracket that closes a part of several lines."""
    lines: list[str] = []
    for before, part in zip([None, *parts], parts, strict=False):
        joined = f"{lines[-1]} {_flat(part)}" if before and may_follow(before, part) else ""
        if 0 < len(joined) <= WIDTH and not any(each.ends_line for each in (*(before or ())[-1:], *part)):
            lines[-1] = joined
        else:
            first, *rest = _expression(part, indent)
            follows = rest and joined and lines[-1].strip() == ")" and len(first) < WIDTH - 1 and not part[0].is_comment
            lines += [f"{lines.pop()} {first.lstrip()}" if follows else first, *rest]
    yield from lines


def _expression(pieces: Pieces, indent: str) -> Iterator[str]:
    if not pieces:
        return
    if pieces[0].is_comment:
        is_short = len(indent + pieces[0].text) <= WIDTH or "{{" in pieces[0].text
        lines = pieces[0].text if is_short else comment(pieces[0].text[3:], WIDTH - len(indent))
        yield from (indent + line for line in lines.splitlines())
        yield from _expression(pieces[1:], indent)
        return
    if _fits(pieces, indent):
        yield indent + _flat(pieces)
        return
    splits = [_split(pieces, [each.text in level for each in pieces].__getitem__) for level in _OPERATORS]
    ended = _split(pieces, lambda at: pieces[at].is_comment or (pieces[at - 1].ends_line and not pieces[at - 1].close))
    if parts := next((each for each in (_items(pieces), ended, *splits) if len(each) > 1), None):
        yield from _filled(parts, indent)
    elif groups := [(each.ends_line, len(each.flat), -at) for at, each in enumerate(pieces) if each.inner]:
        yield from _opened(pieces, -max(groups)[2], indent)
    else:
        yield indent + _flat(pieces)


def _opened(pieces: Pieces, at: int, indent: str) -> Iterator[str]:
    """An expression in which one bracket or CASE takes several lines."""
    group, deeper = pieces[at], indent + INDENT
    head, inner = [*pieces[:at], replace(group, inner=[], close="")], group.inner
    if group.close == "end":
        operand, *branches = _split([head.pop(), *inner], lambda place: inner[place - 1].text in ("when", "else"))
        yield from _expression([*head, *operand], indent)
        for branch in branches:
            parts = (
                [branch] if _fits(branch, deeper) else _split(branch, [x.text == "then" for x in branch].__getitem__)
            )
            for place, part in enumerate(parts):
                yield from _headed(part, 1, deeper + INDENT * place)
    else:
        yield from _expression(head, indent)
        is_query = _keyword([each for each in inner if not each.is_comment])
        yield from (_query if is_query else _expression)(inner, deeper)
    yield from _expression([_Piece(group.close, ""), *pieces[at + 1 :]], indent)
