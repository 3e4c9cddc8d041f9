"""One offline HTML page on a fitted model."""

import html
import os
from functools import cache, cached_property
from pathlib import Path

import jinja2

from sqlenc.analysis.report import charts, flags, measuring
from sqlenc.compiler.dialects import TEMPLATES
from sqlenc.engines.workspace import Workspace
from sqlenc.io.guard import Held, check_file
from sqlenc.io.partial import PartialFile
from sqlenc.io.sources import Opened
from sqlenc.model.categories import Categories
from sqlenc.model.manifest import Model


class Report:
    """A page without scripts, which loads nothing. `figures` holds its numbers."""

    def __init__(self, model: Model, work: Workspace, opened: Opened | None, held: Held, target: str | None) -> None:
        """The model's tables are the refs of `work`, where any new rows are open too."""
        self.figures = measuring.measure(Categories(model, work), target, opened)
        self._model, self._held = model, held

    def __repr__(self) -> str:
        return f"<sqlenc report on {self._model.spec.name!r}>"

    @cached_property
    def flags(self) -> dict[str, list[flags.Flag]]:
        """What deserves a second look, by column. Columns with nothing to say are left out."""
        return {each.name: found for each in self.figures.sections if (found := flags.flags(each, self.figures))}

    @cached_property
    def html(self) -> str:
        return self._render(linked=True)

    def _repr_html_(self) -> str:
        # A frame keeps the styles in. A link within it would load the notebook's own address.
        page = html.escape(self._render(linked=False))
        return (
            f'<iframe sandbox title="sqlenc report" style="width:100%;height:720px;border:0" srcdoc="{page}"></iframe>'
        )

    def _render(self, *, linked: bool) -> str:
        return _template().render(model=self._model, figures=self.figures, flags=self.flags, linked=linked)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the page. Nothing stands under `path` until all of it is written."""
        file = PartialFile(Path(path).expanduser(), overwrite=overwrite)
        check_file(file.final, self._held, overwrite=overwrite)
        try:
            with file.writing() as partial:
                partial.write_text(self.html, encoding="utf-8", errors="xmlcharrefreplace")
            file.publish()
        finally:
            file.discard()


def _percent(share: float) -> str:
    if round(share, 12) in (0, 1):
        return f"{abs(share):.0%}"
    if share < 0.001:
        return "<0.1%"
    return ">99.9%" if share > 0.999 else f"{share:.1%}"


def _number(value: float | None) -> str:
    if value is None:
        return "\N{EN DASH}"
    if isinstance(value, int) or 1000 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value:.{1 if abs(value) >= 100 else 3}f}" if 0.01 <= abs(value) < 1000 else f"{value:.3g}"


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES / "analysis"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": _percent, "number": _number}
    return environment.get_template("report.html", globals={"charts": charts, "top": measuring.TOP})
