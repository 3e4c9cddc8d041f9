"""What a DuckDB view reads. The catalog does not say, so it is taken from the definitions of views and macros."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from sqlenc.engines.base import Session, Table
from sqlenc.errors import DataError


def reads_of(session: Session, table: Table) -> set[Table]:
    """All that a view may read. It errs on the side of too much. Any name may be the path of a file, or a glob."""
    reads, d = set[Table](), session.dialect
    if session.query(d.is_steady(table.sql(d), table.namespace, table.name), f"examining {table}"):
        return reads
    definitions, pending, seen = session.query(d.definitions, f"examining {table}"), {table.name.lower()}, set[str]()
    while pending := pending - seen:
        seen |= pending
        for *home, _, tree in [row for row in definitions if row[2].lower() in pending]:
            for node in _nodes(json.loads(tree)):
                for *namespace, name in _named(session, node):
                    pending.add(name.lower())
                    # A name without a schema is looked for in the view's own schema, and in the session's.
                    reads.update(Table(tuple(each), name) for each in (namespace, namespace or home))
                pending.add(str(node.get("function_name")).lower())
    return reads


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict):
        yield tree
    for branch in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from _nodes(branch)


def _named(session: Session, node: dict[str, Any]) -> Iterator[list[str]]:
    """The parts of each name that a node reads from: a table's, or the texts that a table function is given."""
    if node.get("type") == "BASE_TABLE":
        yield node["qualified_name"]["path"]
    if node.get("type") == "TABLE_FUNCTION":
        for text in _texts(session, node["function"].get("arguments", [])):
            yield from ([text], [f"{text}/**/*"]) if text.strip("./~") else ()  # a file, or a folder of them
            with suppress(DataError):
                table = Table.parse(text, session.dialect)
                yield [*table.namespace, table.name]


def _texts(session: Session, arguments: list[dict[str, Any]]) -> Iterator[str]:
    """The text values of arguments. One that names a column, or a macro's parameter, cannot be worked out."""
    d = session.dialect
    for argument in arguments:
        if not any(node.get("class") in ("COLUMN_REF", "STAR") for node in _nodes(argument)):
            ((select,),) = session.query(d.select_of(json.dumps(argument["expression"])), "reading a view")
            ((value,),) = session.query(select, "reading a view")
            yield from (text for text in (value if isinstance(value, list) else [value]) if isinstance(text, str))
