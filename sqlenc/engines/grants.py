"""Gives a new table the grants of the one whose place it takes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from sqlenc.engines.base import Session, Table, log
from sqlenc.errors import DatabaseError

Grants = Sequence[Sequence[Any]]  # each is the privileges, the grantee, and whether they may be passed on


def grants_on(session: Session, namespace: tuple[str, ...], names: Iterable[str]) -> dict[str, Grants]:
    """By table. It is empty where the dialect cannot list them."""
    found: dict[str, list[Sequence[Any]]] = defaultdict(list)
    if select := session.dialect.grants(namespace, list(names)):
        for name, *granted in session.query(select, "reading grants"):
            found[name].append(granted)
    return dict(found)


def grant(session: Session, table: Table, grants: Grants) -> None:
    d = session.dialect
    for each in grants:
        try:
            session.query(d.sql.writing.grant(table.sql(d), *each), f"passing on grants to {table}")
        except DatabaseError as error:
            if d.transactional:
                raise
            log.warning("%s Grant on the whole schema instead.", error)  # there, making a table gives no right to grant
