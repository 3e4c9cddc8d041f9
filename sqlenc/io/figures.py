"""Writes a frame of figures about a model to where encoded rows could go."""

from typing import Any

from sqlenc.compiler.plan import SOURCE, Plan, Select, ref
from sqlenc.engines.workspace import Workspace
from sqlenc.io.destinations import Destination
from sqlenc.io.guard import Held
from sqlenc.io.sources import open_source


def write_frame(work: Workspace, frame: Any, to: Destination, held: Held) -> int:
    """Returns the number of rows. A file has them in the frame's order."""
    opened = open_source(work, frame, {}, whole=True)
    to.check(work, opened, held)
    d, source, shape = work.d, opened.source, to.prepare(work, opened)
    columns = {d.quote(name): d.sql.values.column(name) for name in source.columns}
    order = None if shape == "table" else d.sql.values.column(source.position)
    select = Select.parse(d.sql.select.rows(ref(SOURCE), "source", [], columns, None, order))
    rows: int = to.write(work, opened, Plan((), (), select, kept=tuple(source.columns)))
    to.commit(work)
    return rows
