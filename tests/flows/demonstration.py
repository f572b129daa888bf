"""The demonstration on one machine, run once however many processes pytest uses."""

import os

from filelock import FileLock

from tests.flows.processes import Command


def demonstration(tmp_path_factory):
    """Its workspace, for reading only."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    workspace, finished = shared / "demonstration", shared / "demonstration.finished"
    with FileLock(shared / "demonstration.lock"):
        if not finished.exists():
            command = Command("-m", "flows.full", "--workspace", workspace).finish()
            assert command.survivors(grace=2) == []
            assert [path.name for path in workspace.iterdir()] == ["demo"]
            finished.touch()
    return workspace / "demo"
