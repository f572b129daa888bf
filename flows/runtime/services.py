"""How `up` and the flows on its workspace find each other and take turns."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel

from pdm_core import InputError, Workspace


class Services(BaseModel):
    prefect: str
    mlflow: str
    password: str


def running_services(workspace: Workspace) -> Services | None:
    """The servers of `up`, if it is running on this workspace."""
    if not _notice(workspace).exists():
        return None
    try:
        with _lock(workspace).acquire(timeout=0):
            return None  # a killed `up` left the notice
    except Timeout:
        return Services.model_validate_json(_notice(workspace).read_bytes())


@contextmanager
def sole_up(workspace: Workspace) -> Iterator[Callable[[Services], None]]:
    """Be the workspace's only `up`. Yields the function that tells flows where its servers are."""
    notice = _notice(workspace)
    notice.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = _lock(workspace).acquire(timeout=1)
    except Timeout:
        raise InputError(f"{workspace.path}: `up` is already running on this workspace") from None
    with lock:
        notice.unlink(missing_ok=True)
        try:
            yield lambda services: write_secret(notice, services.model_dump_json())
        finally:
            notice.unlink(missing_ok=True)


@contextmanager
def writing(workspace: Workspace) -> Iterator[None]:
    """`Workspace.writing`, but `up` tidying the workspace is no reason to be refused."""
    with ExitStack() as held:
        with _gate(workspace) if _notice(workspace).exists() else nullcontext():
            held.enter_context(workspace.writing())
        yield


@contextmanager
def tidying(workspace: Workspace) -> Iterator[bool]:
    """Hold the workspace for a moment, if no flow does. Yields whether it is held."""
    with _gate(workspace), ExitStack() as held:
        try:
            held.enter_context(workspace.writing())
        except InputError:
            yield False
        else:
            yield True


@contextmanager
def writing_in_turn(workspace: Workspace, say: Callable[[str], None]) -> Iterator[None]:
    """`Workspace.writing`, but it waits for the flow that is there."""
    with ExitStack() as held:
        has_said = False
        while True:
            try:
                held.enter_context(workspace.writing())
                break
            except InputError:
                if not has_said:
                    say(f"Waiting for the flow that is using {workspace.path}")
                    has_said = True
                time.sleep(0.5)
        yield


def write_secret(path: Path, text: str) -> None:
    with open(path, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(text)


def _notice(workspace: Workspace) -> Path:
    return workspace.path / "prefect" / "up.json"


def _gate(workspace: Workspace) -> FileLock:
    return FileLock(workspace.path / "prefect" / "tidying.lock")


def _lock(workspace: Workspace) -> FileLock:
    return FileLock(workspace.path / "prefect" / "up.lock")
