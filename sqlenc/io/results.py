"""Takes a plan's encoded rows out of the engine: as a frame, as a sparse matrix, or into a file."""

from pathlib import Path
from typing import Any

from sqlenc.compiler.facts import Kind
from sqlenc.compiler.plan import SOURCE, Plan, Shape
from sqlenc.engines.workspace import Workspace
from sqlenc.io import files
from sqlenc.io.sources import Opened


def select(work: Workspace, plan: Plan) -> str:
    assert plan.result
    return work.resolve(plan.result)


def as_frame(work: Workspace, opened: Opened, plan: Plan, shape: Shape) -> Any:
    """A frame of the source's kind; pandas for a file or table."""
    from sqlenc.io.frames import in_order

    result, frame = _download(work, opened, plan, shape), opened.frame
    if frame is None:
        return result.to_pandas(date_as_object=False)
    if plan.listed:
        return frame.like(result)
    rows, encoded = in_order(result, str(opened.source.position))
    return frame.beside(plan.kept, None if len(rows) == len(frame) else rows, encoded)


def as_matrix(work: Workspace, opened: Opened, plan: Plan) -> Any:
    """A SciPy sparse matrix of the encoded columns."""
    from sqlenc.io.frames import in_order, sparse_matrix

    rows, encoded = in_order(_download(work, opened, plan, "compact"), str(opened.source.position))
    height = work.count(work.refs[SOURCE]) if plan.listed else len(rows)
    return sparse_matrix(rows, height, encoded, plan.columns, plan.listed)


def to_file(work: Workspace, opened: Opened, plan: Plan, path: Path, like: Path) -> int:
    """Write the rows to `path`, in the format that the name `like` has, and return their number."""
    local, rows = work.session.local, select(work, plan)
    if not work.session.is_local:
        from sqlenc.engines.transfer import spooled

        fetched = spooled(work.session.batches(rows, _kinds(opened, plan, "ordered")), path.parent)
        rows = local.dialect.sql.select.everything(local.register(fetched).sql(local.dialect))
    return files.write(local, rows, path, like)


def _kinds(opened: Opened, plan: Plan, shape: Shape) -> dict[str, Kind]:
    """The columns of the plan's result, in order."""
    source = opened.source
    passed: dict[str, Kind] = {name: "text" if name in source.verbatim else source.columns[name] for name in plan.kept}
    if shape == "compact" or (shape == "beside" and not plan.listed):
        passed = {str(source.position): "integer"}
    elif plan.listed and not passed:
        passed = {"row": "integer"}
    return passed | {column.name: column.kind for column in plan.columns}


def _download(work: Workspace, opened: Opened, plan: Plan, shape: Shape) -> Any:
    kinds = _kinds(opened, plan, shape)
    return work.session.download(select(work, plan), kinds).rename_columns(list(kinds))
