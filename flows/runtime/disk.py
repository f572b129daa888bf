"""A full disk as one line, whichever library or server meets it first."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from pdm_core import InputError, Workspace

LEAST_FREE_BYTES = 8 * 2**20  # the servers' databases need room even to record a failure
# Polars, Arrow, SQLite and MLflow each have an error of their own, and keep only the words.
NO_ROOM = re.compile(
    "No space left on device|Disk quota exceeded|File too large"
    "|database or disk is full|disk I/O error"
)


@contextmanager
def naming_a_full_disk(workspace: Workspace) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        if _is_full(workspace):
            raise _no_room(workspace.path) from error
        if said := _words(error):
            # It may be the disk of a download, or of the temporary folder.
            raise _no_room(getattr(error, "filename", None) or workspace.path, said) from error
        raise


def require_room(workspace: Workspace) -> None:
    if _is_full(workspace):
        raise _no_room(workspace.path)


def _is_full(workspace: Workspace) -> bool:
    return workspace.path.exists() and shutil.disk_usage(workspace.path).free < LEAST_FREE_BYTES


def _words(error: BaseException | None) -> str | None:
    while error:
        if found := NO_ROOM.search(str(error)):
            return found[0]
        error = error.__cause__ or error.__context__
    return None


def _no_room(where: object, said: str = "No space left on device") -> OSError:
    return OSError(
        f"{where}: the disk is full or failing ({said}); make room, and the same command resumes"
    )
