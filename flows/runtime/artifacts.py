"""What a run's page in Prefect shows: its progress, its summary and its links."""

import os
import re
import string
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from uuid import UUID

from flows.runtime.progress import SCORE_COLUMNS, main_scores, watchers
from flows.runtime.services import running_services
from pdm_core import Workspace
from pdm_core.tasks.scores import Score
from pdm_core.tracking.store import DEFAULT_UI, PUBLIC_UI

UPDATE_SECONDS = 5
MOST_CHARACTERS = 50_000


@dataclass
class RunPage:
    """With no addresses, it only collects."""

    mlflow: str | None = None  # where a browser finds the run's MLflow store
    report: str | None = None
    lines: list[str] = field(default_factory=list)
    scores: list[Score] = field(default_factory=list)

    def link_study(self, name: str, address: str) -> None:
        if self.mlflow:
            key = f"mlflow-{name.replace(' ', '-')}"
            _link(address.replace(DEFAULT_UI, self.mlflow), key, f"MLflow run: {name}")

    def link_report(self) -> None:
        if self.report:
            _link(self.report, "report", "Latest report")

    def summary(self) -> str:
        """Markdown, in which names of files, machines and labels stay text."""
        text = "\n".join(self.lines).encode(errors="replace").decode()
        if len(text) > MOST_CHARACTERS:
            text = f"{text[: MOST_CHARACTERS // 2]}\n...\n{text[-MOST_CHARACTERS // 2 :]}"
        fence = "`" * (3 + max(map(len, re.findall("`+", text)), default=0))
        parts = [f"{fence}\n{text}\n{fence}"]
        if scores := [map(as_text, row) for row in main_scores(self.scores)]:
            rows = [SCORE_COLUMNS, ["---"] * len(SCORE_COLUMNS), *scores]
            parts.append("\n".join(f"| {' | '.join(row)} |" for row in rows))
        return "\n\n".join(parts)


@contextmanager
def run_page(workspace: Workspace, is_private: bool) -> Iterator[RunPage]:
    """The page of the flow run that this is called in. A failed run gets its summary too."""
    from httpx import HTTPError
    from prefect.artifacts import create_markdown_artifact

    page, bar = _addressed(workspace, is_private), _Bar()
    watchers.append(bar.show)
    try:
        yield page
        bar.write("Finished", 1)
    except Exception as error:
        page.lines.append(f"error: {error}")
        raise
    finally:
        watchers.remove(bar.show)
        with suppress(HTTPError):
            create_markdown_artifact(page.summary(), "summary", "Summary")


def as_text(text: str) -> str:
    """Markdown that shows as one line of this very text."""
    return re.sub(f"[{re.escape(string.punctuation)}]", r"\\\g<0>", " ".join(text.split()))


class _Bar:
    """One artifact that follows the step in hand. Steps are many, so most are never sent."""

    def __init__(self) -> None:
        self._id: UUID | None = None
        self._due = 0.0

    def show(self, title: str, share: float) -> None:
        if time.monotonic() >= self._due:
            self.write(title, share)
            self._due = time.monotonic() + UPDATE_SECONDS

    def write(self, title: str, share: float) -> None:
        from httpx import HTTPError
        from prefect.artifacts import create_progress_artifact, update_progress_artifact

        percent = round(100 * share)
        # The run's page shows only the description; the bar is a click away.
        description = as_text(title if share == 1 else f"{title}, {percent}% done")
        with suppress(HTTPError):  # no reason to lose the work itself
            if self._id:
                update_progress_artifact(self._id, percent, description)
            else:
                self._id = create_progress_artifact(percent, "progress", description)  # type: ignore[assignment]


def _addressed(workspace: Workspace, is_private: bool) -> RunPage:
    """Only our MLflow server shows a workspace's report; a private run is seen there later."""
    up = running_services(workspace)
    base = up.mlflow if up else DEFAULT_UI if is_private else None
    page = RunPage(base, base and f"{base}/report")
    if os.getenv("MLFLOW_TRACKING_URI"):
        page.mlflow = DEFAULT_UI  # the store's links need no change
    is_demonstration = not base and workspace.path.name == "demo"
    if is_demonstration and (up := running_services(Workspace(workspace.path.parent))):
        page.report = f"{up.mlflow}/demo/report"
    elif not base and (ui := os.getenv(PUBLIC_UI)):
        page.report = f"{ui.rstrip('/')}{'/demo' * is_demonstration}/report"
    return page


def _link(address: str, key: str, text: str) -> None:
    from prefect.artifacts import create_link_artifact

    create_link_artifact(address, text, key, text)
