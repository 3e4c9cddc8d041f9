"""Changes which generation of a model is current, together with its training rows and its views."""

from typing import Any

from sqlenc.io.destinations import Destination
from sqlenc.io.sources import Opened
from sqlenc.model.manifest import Model
from sqlenc.model.store import Store
from sqlenc.operating.views import compile_views, views_of
from sqlenc.runs import Addition, Run


def build(
    store: Store, run: Run, opened: Opened, to: Destination | None, addition: Addition | None
) -> tuple[Model | None, Any]:
    """Fit, or make an `addition`. Returns the next generation if there is one, and what `to` made of the rows."""
    shape = to.prepare(store.work, opened) if to else None
    model, plan = run.update(store, opened, shape, addition) if addition else run.fit(store, opened, shape)
    if to is None:
        return model, None
    result = to.write(store.work, opened, plan)
    opened.verify_unchanged()
    return model, result


def commit(store: Store, model: Model, to: Destination | None = None, *, is_new: bool = True) -> bool:
    """Make `model` current, and the rows that `to` has written. If it is not new, finish what a killed run left.

    Returns whether the model is marked as unfinished, until `to` has been published.
    """
    work = store.work
    lags = bool(to and (to.lags(work) if is_new else store.is_unfinished(model.contents)))
    if is_new:
        if lags:
            store.mark_unfinished(model.contents)
        store.commit(model)
    selects = compile_views(store, model) if is_new or not work.d.transactional else {}
    if to:
        to.commit(work)
    work.settle()
    for view, select in selects.items():
        view.define(work, select)
    store.clear_older(model.contents)
    return lags


def roll_back(store: Store, to: int | None) -> tuple[bool, Model]:
    """Returns whether anything changed, and the model that is then current."""
    model = store.earlier(to)
    if model.contents.generation == store.generation:
        return False, model
    for view, select in compile_views(store, model).items():
        view.define(store.work, select)
    store.roll_back(model)
    return True, model


def drop(store: Store) -> None:
    for view in list(views_of(store)):
        view.drop(store.work)
    store.drop()
