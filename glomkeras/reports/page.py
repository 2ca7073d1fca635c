"""Write a command's `report.html`."""

import base64
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from glomkeras.errors import OutputError
from glomkeras.files import staged

type Rows = Sequence[Mapping[str, Any]]

_HEAD_BYTES = 300  # within which a page says which command wrote it


def data_url(picture: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"


class Report:
    """If the folder's `report.html` is not this command's, it is `report-COMMAND.html`."""

    def __init__(self, folder: Path, command: str) -> None:
        self._generator = f"glomkeras {command}"
        offers = [folder / "report.html", folder / f"report-{command}.html"]
        if not (free := [it for it in offers if not it.exists() or self._is_ours(it)]):
            raise OutputError(f"{offers[0]} would be overwritten: choose another --out.")
        self.path = free[0]

    def write(self, title: str, sections: Mapping[str, Rows | Path | str]) -> None:
        """Under each heading stands a table, a PNG file or plain text. Empty ones are left out."""
        shown = {
            heading: {"picture": data_url(it.read_bytes(), "png")} if isinstance(it, Path) else it
            for heading, it in sections.items()
            if (it.exists() if isinstance(it, Path) else it)
        }
        self._render("sections.html", title=title, sections=shown)

    def write_cohort(
        self, slides: Rows, failures: Rows, pooled: Mapping[str, Rows], views: Iterable[Any]
    ) -> None:
        """`views` are read one at a time, as the page is written."""
        content = {"slides": slides, "failures": failures, "pooled": pooled, "views": views}
        self._render("cohort.html", title="Glomeruli", **content)

    def _render(self, template: str, **content: Any) -> None:
        page = _templates().get_template(template).stream(generator=self._generator, **content)
        with staged(self.path) as stage:
            page.dump(str(stage), "utf-8", "backslashreplace")

    def _is_ours(self, path: Path) -> bool:
        with path.open("rb") as file:
            return f'content="{self._generator}"'.encode() in file.read(_HEAD_BYTES)


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("glomkeras.reports")
    templates = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.globals["source"] = _source
    templates.filters |= {"cell": _cell, "heading": _heading, "columns": _columns}
    return templates


def _source(name: str) -> Markup:
    return Markup(files("glomkeras.reports").joinpath(name).read_text(encoding="utf-8"))


def _columns(rows: Rows) -> list[str]:
    """Those that say something in any row."""
    keys = dict.fromkeys(key for row in rows for key in row)
    return [key for key in keys if any(row.get(key) not in (None, "") for row in rows)]


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.1f}" if abs(value) >= 10 else f"{value:#.3g}"
    return "" if value is None else str(value)


def _heading(key: str) -> str:
    words = {"um": "(µm)", "mm2": "mm²", "f1": "F1", "mpp": "µm/px"}
    return " ".join(words.get(it, it) for it in key.replace("_", " ").split())
