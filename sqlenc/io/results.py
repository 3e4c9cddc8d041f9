"""Takes a plan's encoded rows out of the engine: as a frame, as a sparse matrix, or into a file."""

import re
from pathlib import Path
from typing import Any

from sqlenc.compiler.facts import Kind
from sqlenc.compiler.plan import ROWS, SOURCE, Plan
from sqlenc.engines.remote import RemoteSession
from sqlenc.engines.workspace import Workspace
from sqlenc.io import files
from sqlenc.io.datafile import DataFile
from sqlenc.io.sources import Opened

# In Parquet, DuckDB would round an interval to milliseconds, and a 128-bit integer to a double.
_LOSSY = "(interval|hugeint)"


def select(work: Workspace, plan: Plan) -> str:
    """The SELECT of the encoded rows, with their kept columns."""
    if isinstance(work.session, RemoteSession):
        work.session.require_exact(plan.kept)
    return _resolved(work, plan)


def as_frame(work: Workspace, opened: Opened, plan: Plan) -> Any:
    """A frame of the source's kind; pandas for a file or table."""
    from sqlenc.io.frames import in_order, to_numpy_backed

    if (frame := opened.frame) is None:
        return to_numpy_backed(_with_kept(work, opened, plan))
    if plan.width:
        return frame.like(_with_kept(work, opened, plan))
    source, position = opened.source, str(opened.source.position)
    derived = {name: source.columns[name] for name in plan.kept if name in source.derived}
    if plan.coded and plan.coded.outputs and work.gathered is not None and not derived:
        names = [position, *(column.name for column in plan.columns)]
        result = work.gathered.select([position, *plan.coded.outputs]).rename_columns(names)
    else:
        result = in_order(_download(work, plan, _kinds(plan, {position: "integer", **derived})), position)
    rows = None if len(result) == len(frame) else result[position].to_numpy()
    return frame.beside([name for name in plan.kept if name not in derived], rows, result.drop_columns(position))


def as_matrix(work: Workspace, plan: Plan) -> Any:
    """A SciPy sparse matrix of the encoded columns."""
    from sqlenc.io.frames import sparse_matrix

    return sparse_matrix(_download(work, plan, {"row": "integer", "bucket": "integer", "amount": "float"}), plan.width)


def to_file(work: Workspace, opened: Opened, plan: Plan, path: Path, like: Path) -> int:
    """Write the rows to `path`, in the format that the name `like` has, and return their number."""
    local, is_parquet = work.local, DataFile(like).format == "parquet"
    if work.session.is_local and not (is_parquet and _needs_arrow(work, opened, plan)):
        return files.write(local, select(work, plan), path, like)
    rows = _with_kept(work, opened, plan, path.parent, restore=is_parquet)
    if not is_parquet:
        everything = local.dialect.sql.select.everything(local.register(rows).sql(local.dialect))
        return files.write(local, everything, path, like)

    import pyarrow.parquet as pq

    pq.write_table(rows, path, row_group_size=122_880)
    return len(rows)


def _resolved(work: Workspace, plan: Plan) -> str:
    assert plan.result
    if work.gathered is not None:
        files.keep_order(work.local)
        work.refs[ROWS] = work.adopt(ROWS, work.gathered)
    return work.resolve(plan.result)


def _source_types(opened: Opened, plan: Plan) -> dict[str, Any]:
    """The Arrow types of the kept columns that the engine may hold in another."""
    if not opened.types:
        return {}
    from sqlenc.engines.conversions import needs_restoring

    return {name: held for name, held in opened.types.items() if name in plan.kept and needs_restoring(held)}


def _local_types(work: Workspace, plan: Plan) -> dict[str, str]:
    """The SQL types of the kept columns, in DuckDB."""
    return {name: held for name, held in work.session.types(work.refs[SOURCE]).items() if name in plan.kept}


def _needs_arrow(work: Workspace, opened: Opened, plan: Plan) -> bool:
    lossy = (re.search(_LOSSY + r"($|[\[,)])", held) for held in _local_types(work, plan).values())
    return bool(_source_types(opened, plan)) or any(lossy)


def _with_kept(work: Workspace, opened: Opened, plan: Plan, folder: Path | None = None, *, restore: bool = True) -> Any:
    """The result as Arrow, in a file in `folder` if there is one. Kept columns get back their types at the source."""
    import pyarrow as pa

    from sqlenc.engines import conversions, transfer

    session, source, sql = work.session, opened.source, select(work, plan)
    kept: dict[str, Kind] = {name: "text" if name in source.verbatim else source.columns[name] for name in plan.kept}
    kinds = _kinds(plan, {"row": "integer"} if plan.width and not kept else kept)
    if isinstance(session, RemoteSession):
        rows = session.kept_rows(sql, kinds, plan.kept, folder)
    else:
        types = _local_types(work, plan)
        huge = [name for name, held in types.items() if held in ("hugeint", "uhugeint", "bignum")]
        nested = [name for name, held in types.items() if re.search(_LOSSY + r"[\[,)]", held)]
        sql = work.d.sql.transfer.with_text(sql, list(kinds), huge + nested) if huge or nested else sql
        with session.doing("fetching rows"):
            rows = transfer.spooled(work.local.stream(sql), folder) if folder else session.download(sql, kinds)
        for name in huge:
            rows = rows.set_column(list(kinds).index(name), name, conversions.as_numbers(rows[name], fractional=False))
    rows = rows.rename_columns(list(kinds))
    intervals = {field.name: field.type for field in rows.schema if pa.types.is_interval(field.type)}
    for name, kind in (intervals | _source_types(opened, plan)).items() if restore else ():
        rows = rows.set_column(list(kinds).index(name), name, conversions.restored(rows[name], kind))
    return rows


def _kinds(plan: Plan, passed: dict[str, Kind]) -> dict[str, Kind]:
    """The columns of the plan's result, in order."""
    return passed | {column.name: column.kind for column in plan.columns}


def _download(work: Workspace, plan: Plan, kinds: dict[str, Kind]) -> Any:
    return work.session.download(_resolved(work, plan), kinds).rename_columns(list(kinds))
