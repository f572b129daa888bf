"""Sections, and their assembly into report.html and scores.csv."""

import csv
import io
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, get_args

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from pydantic import BaseModel, Field

from pdm_core.storage import write_text
from pdm_core.tasks.scores import Score

SectionName = Literal["fleet", "stages", "diagnosis", "life", "data"]  # in the page's order

_templates = Environment(
    loader=PackageLoader("pdm_core.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(template: str, **values: Any) -> Markup:
    """Fill a template of this package. Every value but `Markup` is escaped."""
    return Markup(_templates.get_template(template).render(**values))


class Section(BaseModel):
    """One flow's part of the report, built from top to bottom. All text is escaped."""

    name: SectionName
    title: str
    simulated: bool = False
    scores: list[Score] = []
    written: datetime = Field(default_factory=datetime.now)
    blocks: list[str] = []

    def heading(self, text: str) -> None:
        self.add(Markup("<h3>{}</h3>").format(text))

    def text(self, text: str) -> None:
        self.add(Markup("<p>{}</p>").format(text))

    def table(
        self,
        header: Sequence[str],
        rows: Iterable[Sequence[object]],
        caption: str = "",
        best: int = -1,
    ) -> None:
        """`best` is the index of a row to stress. None shows as a dash."""
        self.add(render("table.html", header=header, rows=rows, caption=caption, best=best))

    def figure(self, image: Markup, caption: str) -> None:
        """`image` comes from `pdm_core.report.charts`."""
        self.add(Markup("<figure>{}<figcaption>{}</figcaption></figure>").format(image, caption))

    def add(self, html: Markup) -> None:
        self.blocks.append(str(Markup.escape(html)))


def publish(folder: Path, section: Section) -> Path:
    """Replace one section, rebuild the page and the scores, and return the page's path."""
    write_text(folder / "sections" / f"{section.name}.json", section.model_dump_json())
    paths = [folder / "sections" / f"{name}.json" for name in get_args(SectionName)]
    sections = [Section.model_validate_json(path.read_bytes()) for path in paths if path.exists()]
    scores = io.StringIO()
    writer = csv.writer(scores, lineterminator="\n")
    writer.writerows([Score._fields, *(score for each in sections for score in each.scores)])
    write_text(folder / "scores.csv", scores.getvalue())
    write_text(folder / "report.html", render("page.html", sections=sections))
    return folder / "report.html"
