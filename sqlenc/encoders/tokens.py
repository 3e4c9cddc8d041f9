"""Cells that hold several tokens. Each distinct cell is split once, and rows join to the result."""

from sqlenc.compiler.expressions import Expr, column, d, sql
from sqlenc.compiler.queries import Query


def tokens(table: Expr, value: Expr, separator: str) -> Query:
    """(cell, token) for each token of each distinct value. A NULL cell is one NULL token."""
    cells = Query("distinct_cells", "", sql.tokens.cells(table, value), storage="cte")
    pieces = Query("pieces", "", d.pieces(separator, cells))
    return Query("tokens", "Each token of each cell, without outer spaces.", sql.tokens.trimmed(pieces, cells))


def token_counts(counts: Query, separator: str) -> Query:
    """The rows that hold each token, from the rows that hold each cell."""
    select = sql.tokens.counts(tokens(counts, column("source", "category"), separator), counts)
    return Query("token_counts", "The number of rows that hold each token.", select)
