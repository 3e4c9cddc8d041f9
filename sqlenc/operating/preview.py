"""Dry runs: what a command would read, make, replace and drop. They refuse what they can without doing the work."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Literal

from sqlenc.compiler.plan import SOURCE
from sqlenc.io.datafile import is_file
from sqlenc.io.destinations import Destination, Into
from sqlenc.io.reading import Reading
from sqlenc.io.sources import Opened, column_uses, open_source
from sqlenc.model.location import ModelLocation
from sqlenc.model.manifest import Model
from sqlenc.model.store import Store
from sqlenc.operating.views import plan_view, views_of
from sqlenc.spec import Spec

Intent = tuple[str, str]  # a verb, and what it is done to


@dataclass(frozen=True)
class Preview:
    """Each method gives the intents of the command of its name. None of them writes."""

    place: ModelLocation
    name: str

    @contextmanager
    def _store(self) -> Iterator[Store]:
        with self.place.store(self.name, write=False) as store:
            store.work.is_dry = True
            yield store

    def _generation(self, number: int) -> str:
        return f"generation {number} of {self.name!r}"

    def change(
        self,
        action: Literal["fit", "update"],
        spec: Spec,
        source: str,
        to: Destination | None,
        *,
        overwrite: bool,
        keep: int | None,
        reading: Reading | None,
    ) -> list[Intent]:
        with self._store() as store:
            if action == "fit" and not overwrite:
                store.refuse_to_replace([])
            stored, current = store.generations(), store.generation
            intents = [("read", self._generation(current))] * (action == "update")
            intents += self._rows(store, spec, source, to, reading, None, may_be_empty=action == "update")
            intents += [("make", f"{self._generation(current + 1)}, in {store.place}")]
            intents += [("replace", f"{self._generation(current)}, as the model")] * bool(current)
            keep = stored[0].contents.keep if keep is None and stored else keep
            intents += [("drop", self._generation(each.contents.generation)) for each in stored[keep:]]
            return intents + _redefined(store)

    def transform(self, model: Model, source: str, to: Destination, reading: Reading | None) -> list[Intent]:
        with self._store() as store:
            rows = self._rows(store, model.spec, source, to, reading, model)
        return [("read", self._generation(model.contents.generation)), *rows]

    def view(self, model: Model, source: str, name: str, *, overwrite: bool) -> list[Intent]:
        with self._store() as store:
            view, _, exists = plan_view(store, model, source, name, overwrite=overwrite)
        made = "replace" if exists else "make", f"the view {view.table}, of {source}"
        return [("read", self._generation(model.contents.generation)), made]

    def rollback(self, to: int | None) -> list[Intent]:
        with self._store() as store:
            target = store.earlier(to).contents.generation
            if target == store.generation:
                return []
            later = [("drop", self._generation(number)) for number in store.numbers if number > target]
            return [("restore", self._generation(target)), *later, *_redefined(store)]

    def drop(self) -> list[Intent]:
        with self._store() as store:
            store.require_any()
            views = [("drop", f"the view {view.table}") for view in views_of(store)]
            return views + [("drop", self._generation(number)) for number in store.numbers]

    def _rows(
        self,
        store: Store,
        spec: Spec,
        source: str,
        to: Destination | None,
        reading: Reading | None,
        scorer: Model | None,
        *,
        may_be_empty: bool = False,
    ) -> list[Intent]:
        """The source and the destination. A file is read here, and not uploaded."""
        work, scoring = store.work, scorer is not None
        with ExitStack() as stack:
            is_elsewhere = is_file(source) and not work.session.is_local
            reader = stack.enter_context(ModelLocation(None).workspace(write=False)) if is_elsewhere else work
            uses = column_uses(spec, scorer.contents.facts if scorer else None, scoring=scoring)
            opened = open_source(
                reader, source, uses, reading, also=spec.derivation(scoring=scoring).reads, may_be_empty=may_be_empty
            )
            rows = reader.count(reader.refs[SOURCE])
        label = f"the table {opened.table}" if opened.table else source
        intents = [("read", f"{label}, of {rows:,} row{'s' * (rows != 1)}")]
        opened = _with_derived(opened, spec, scoring)
        for name in spec.scoring_columns if scoring else spec.training_columns:
            opened.source.require(name)
        if to is None:
            return intents
        to.check(work, opened, self.place.files)
        if scorer and isinstance(to, Into):
            encoded = {column.name: column.kind for column in scorer.contents.columns}
            to.expect_columns(work, opened, spec.kept(opened.source), encoded, bool(spec.sparse))
        return [*intents, to.intent()]


def _with_derived(opened: Opened, spec: Spec, scoring: bool) -> Opened:
    """With the names of the derived columns, which are not worked out."""
    return replace(
        opened, source=spec.derivation(scoring=scoring, source=opened.source).added_to(opened.source, {}, {})
    )


def _redefined(store: Store) -> list[Intent]:
    return [("replace", f"the view {view.table}") for view in views_of(store)]
