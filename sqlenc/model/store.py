"""Keeps models in a database, so that a reader always finds one whole model.

Each fit writes tables of its own, named for the next generation. Giving its manifest that generation's name is the one
step that makes it the model; of two rival fits, only one can. Older generations are dropped after that.
"""

import re
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from sqlenc.compiler.names import digest, identifier, shorten
from sqlenc.engines.base import Table, log
from sqlenc.engines.workspace import Workspace
from sqlenc.errors import DatabaseError, ModelError, suggest
from sqlenc.model.manifest import Contents, Model, damaged

if TYPE_CHECKING:
    import pyarrow as pa

_MANIFEST = re.compile(r"sqlenc_(\w+?)__v(\d+)", re.IGNORECASE | re.ASCII)
_PART_SIZE = 4000  # characters, for a manifest of up to _MAX_PARTS; a longer one has longer parts
_MAX_PARTS = 400


class Store:
    """The model of one name, in a workspace's schema."""

    def __init__(self, work: Workspace, name: str, place: str) -> None:
        self.work, self.name, self.place = work, name, place
        plain = identifier(name, 24)
        if plain != name:  # my-model and My_Model are two models
            plain = f"{plain[:17].rstrip('_')}_{digest(name)}"
        self._stem = f"sqlenc_{plain}__v"

    @cached_property
    def _listing(self) -> list[str]:
        return self.work.session.tables(self.work.schema)

    def _own(self) -> dict[str, tuple[int, str | None]]:
        """The generation and token of each table of this name. A manifest has no token."""
        pattern = re.compile(rf"{self._stem}(\d+)(?:_([0-9a-f]{{4}})__\w+)?", re.IGNORECASE)
        found = {name: pattern.fullmatch(name) for name in self._listing}
        return {name: (int(match[1]), match[2] and match[2].lower()) for name, match in found.items() if match}

    @property
    def generation(self) -> int:
        """That of the stored model; 0 if there is none."""
        return max((generation for generation, token in self._own().values() if token is None), default=0)

    def _table(self, suffix: str) -> Table:
        return Table(self.work.schema, self.work.d.fold(shorten(self._stem + suffix)))

    def table(self, contents: Contents, step: str) -> Table:
        return self._table(f"{contents.generation}_{contents.token}__{step}")

    def tables(self, contents: Contents) -> dict[str, Table]:
        return {step: self.table(contents, step) for step in contents.tables}

    def holds(self, model: Model) -> bool:
        """Whether `model` is still the stored one."""
        contents = model.contents
        return self.generation == contents.generation and (contents.generation, contents.token) in self._own().values()

    def read(self) -> Model:
        if not self.generation:
            names = [model.spec.name for model in stored_models(self.work)]
            hint = suggest(self.name, names) if names else "Fit it first, or check the database and the schema."
            raise ModelError(f"There is no model {self.name!r} in {self.place}. {hint}")
        model = _read(self.work, self._table(str(self.generation)), self.name)
        self.verify(model)
        for step, size in self.sizes(model.contents).items():
            if size != model.contents.sizes[step]:
                raise damaged(self.name, f"its table {self.table(model.contents, step)} has gained or lost rows")
        if self._marker(model.contents).name in self._listing:
            log.warning(
                "The fit of %r stored its model, but has not finished writing its training rows: the file or table may "
                "not match the model. If that fit was stopped, run it again with --overwrite.",
                self.name,
            )
        return model

    def _marker(self, contents: Contents) -> Table:
        return self.table(contents, "unfinished")

    def mark_unfinished(self, contents: Contents) -> None:
        """Note that the destination may still hold the training rows of an earlier model."""
        d, marker = self.work.d, self.work.keep(self._marker(contents))
        self.work.session.query(d.create_table(marker.sql(d), d.sql.select.one_row()), f"writing {marker}")

    def mark_finished(self, contents: Contents) -> None:
        self.work.drop(self._marker(contents))

    def lock(self) -> bool:
        """Hold back other writers of this model. False if it had to wait, and so may not see what they wrote."""
        select = self.work.d.lock(self.work.schema, self._stem)
        return not select or bool(self.work.session.query(select, f"waiting for other writers of {self.name!r}")[0][0])

    def use(self, model: Model) -> None:
        """Make the model's tables the workspace's refs."""
        self.work.refs |= self.tables(model.contents)
        if self.work.d.transactional and not self.work.session.is_local:
            # A refit drops the manifest first. Locking it first here too makes one wait, where they would deadlock.
            self.work.count(self._table(str(model.contents.generation)))

    def sizes(self, contents: Contents) -> dict[str, int]:
        """The number of rows in each fitted table."""
        d, tables = self.work.d, [table.sql(self.work.d) for table in self.tables(contents).values()]
        counted: list[int] = []
        for start in range(0, len(tables), d.max_joins):
            found = self.work.session.query(
                d.sql.store.sizes(tables[start : start + d.max_joins]), "counting categories"
            )
            counted += [int(size) for _, size in sorted(map(tuple, found))]
        return dict(zip(contents.tables, counted, strict=True))

    def verify(self, model: Model) -> None:
        """Refuse a model that has been replaced, or has lost a table."""
        if self.generation != model.contents.generation:
            raise ModelError(
                f"The model {self.name!r} has been replaced or dropped since it was loaded. Load it again; "
                "if this was a command, run it again."
            )
        for table in self.tables(model.contents).values():
            if table.name not in self._listing:
                raise damaged(self.name, f"its table {table} is missing")

    def claim(self, contents: Contents) -> Contents:
        """`contents`, as those of the next generation."""
        self.work.create_schema(self.work.schema)
        return replace(contents, generation=self.generation + 1, token=secrets.token_hex(2))

    def refuse_to_replace(self, mine: Sequence[Model]) -> None:
        if self.generation and not any(map(self.holds, mine)):
            raise ModelError(
                f"{self.place} already has a model {self.name!r}. Give this one another `name`, "
                "or replace it with --overwrite (overwrite=True)."
            )

    def commit(self, model: Model) -> None:
        """Make `model`, whose tables have been written, the stored one."""
        work, text, generation = self.work, model.to_json(), model.contents.generation
        size = max(_PART_SIZE, len(text) // _MAX_PARTS + 1)
        parts = work.d.sql.store.manifest([text[start : start + size] for start in range(0, len(text), size)])
        pending, manifest = work.keep(self.table(model.contents, "manifest")), self._table(str(generation))
        work.session.query(work.d.create_table(pending.sql(work.d), parts), "writing the manifest")
        rival = ModelError(
            f"Another fit or update of {self.name!r} finished first, and this one was not stored. Run it again."
        )
        if not work.try_rename(pending, manifest):
            raise rival
        work.keep(manifest)
        if work.d.transactional:  # which shows no rival's tables, and lets none commit under the same name
            self._listing.append(manifest.name)
            return
        del self._listing
        if self.generation != generation:
            raise rival

    def clear_older(self, contents: Contents) -> None:
        """Drop earlier generations, and what killed or outrun fits left. A manifest goes before its tables."""
        self.work.settle()
        for name, (generation, token) in sorted(self._own().items(), key=lambda item: item[1][1] is not None):
            if generation < contents.generation or (
                generation == contents.generation and token not in (None, contents.token)
            ):
                self.work.drop(Table(self.work.schema, name))
        self.work.sweep(self.work.schema, self._listing)

    def drop(self) -> None:
        if not self._own():
            self.read()
        for name, _ in sorted(self._own().items(), key=lambda item: (item[1][1] is not None, item[1][0])):
            self.work.drop(Table(self.work.schema, name))

    def download(self, model: Model) -> dict[str, "pa.Table"]:
        """The fitted tables, in a form that is the same for every engine."""
        self.verify(model)
        session, d, tables = self.work.session, self.work.d, {}
        for step, table in self.tables(model.contents).items():
            kinds = session.columns(table)
            rows = session.download(d.sql.transfer.converted(table.sql(d), kinds, d.spelling), kinds)
            tables[step] = rows.rename_columns([name.lower() for name in kinds])
        return tables

    def upload(self, model: Model, tables: Mapping[str, "pa.Table"]) -> Model:
        """Store a model that was fitted elsewhere."""
        work, d = self.work, self.work.d
        stored = Model(model.spec, self.claim(model.contents))
        for step, table in self.tables(stored.contents).items():
            uploaded = work.upload(step, tables[step].to_reader())
            select = d.sql.transfer.converted(uploaded.sql(d), work.session.columns(uploaded), d.exact)
            work.session.query(d.create_table(work.keep(table).sql(d), select), f"writing {table}")
            work.tune(table, stored.contents.tables[step])
        self.commit(stored)
        self.clear_older(stored.contents)
        return stored


def _read(work: Workspace, manifest: Table, name: str) -> Model:
    select = work.d.sql.store.read_manifest(manifest.sql(work.d))
    try:
        parts = work.session.query(select, f"reading the manifest of {name!r}")
    except DatabaseError as error:
        if not re.search(work.d.no_table, str(error)):
            raise
        raise ModelError(f"The model {name!r} was replaced or dropped while it was read. Load it again.") from None
    return Model.from_json("".join(str(part) for (part,) in parts), name)


def stored_models(work: Workspace) -> list[Model]:
    """The latest generation of each readable model in the workspace's schema."""
    found = sorted(
        (match[1], int(match[2]), match[0])
        for name in work.session.tables(work.schema)
        if (match := _MANIFEST.fullmatch(name))
    )
    models = []
    for stem, name in {stem: name for stem, _, name in found}.items():
        try:
            models.append(_read(work, Table(work.schema, name), stem))
        except ModelError as error:
            log.warning("%s", error)
    return models
