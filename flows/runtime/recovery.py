"""Clearing up after a flow that was killed. The caller holds the workspace's lock."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from flows.runtime.crashes import holder_tag
from flows.runtime.disk import require_room
from pdm_core import InputError, Workspace
from pdm_core.tracking import Store, end_abandoned_runs

DRAFTS = f".{'[0-9a-f]' * 32}.tmp*"  # of `storage.replacing`, and SQLite's journals of those


@contextmanager
def recoverable(workspace: Workspace) -> Iterator[None]:
    """Leave a mark while working, so that only the run after a kill pays for a recovery."""
    if may_need_recovery(workspace):
        recover(workspace)
    require_room(workspace)
    _mark(workspace).touch()
    try:
        yield
    except InputError:
        _mark(workspace).unlink()
        raise
    _mark(workspace).unlink()


def may_need_recovery(workspace: Workspace) -> bool:
    """Whether a flow is at work, or the last one did not end in good order."""
    return _mark(workspace).exists()


def recover(workspace: Workspace) -> None:
    """Remove half-written files, and end the MLflow runs that nobody is writing."""
    for draft in workspace.path.rglob(DRAFTS):
        if not draft.is_relative_to(workspace.path / "demo"):  # that has a lock of its own
            draft.unlink(missing_ok=True)
    is_shared = bool(os.getenv("MLFLOW_TRACKING_URI"))
    end_abandoned_runs(Store(workspace), holder_tag(workspace) if is_shared else None)
    _mark(workspace).unlink(missing_ok=True)


def _mark(workspace: Workspace) -> Path:
    return workspace.path / "unfinished"
