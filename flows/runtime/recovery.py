"""Clearing up after a flow that was killed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from flows.runtime.crashes import crash_abandoned_runs, holder_tag
from flows.runtime.disk import require_room
from flows.runtime.services import tidying
from pdm_core import InputError, Workspace
from pdm_core.tracking import Store, end_abandoned_runs

DRAFTS = f".{'[0-9a-f]' * 32}.tmp*"  # of `storage.replacing`, and SQLite's journals of those


@contextmanager
def recoverable(workspace: Workspace) -> Iterator[None]:
    """Leave a mark while working, so that only the run after a kill pays for a recovery."""
    if _may_need_recovery(workspace):
        recover(workspace)
    require_room(workspace)
    _mark(workspace).touch()
    try:
        yield
    except InputError:
        _mark(workspace).unlink()
        raise
    _mark(workspace).unlink()


def recover_if_free(served: Workspace) -> None:
    """For a lasting process: clear up in its workspace and the demonstration's, between flows."""
    for workspace in (served, Workspace(served.demo)):
        if _may_need_recovery(workspace):
            with tidying(workspace) as is_free:
                if is_free and _may_need_recovery(workspace):
                    crash_abandoned_runs(holder_tag(workspace))
                    recover(workspace)


def _may_need_recovery(workspace: Workspace) -> bool:
    """Whether a flow is at work, or the last one did not end in good order."""
    return _mark(workspace).exists()


def recover(workspace: Workspace) -> None:
    """Under the lock, remove half-written files and end the MLflow runs that nobody writes."""
    for draft in workspace.path.rglob(DRAFTS):
        if not draft.is_relative_to(workspace.demo):  # that has a lock of its own
            draft.unlink(missing_ok=True)
    is_shared = bool(os.getenv("MLFLOW_TRACKING_URI"))
    end_abandoned_runs(Store(workspace), holder_tag(workspace) if is_shared else None)
    _mark(workspace).unlink(missing_ok=True)


def _mark(workspace: Workspace) -> Path:
    return workspace.path / "unfinished"
