import os
from pathlib import Path

import pytest
from hypothesis import settings

import flows  # noqa: F401 - like the next, it turns telemetry off for all that tests start
import pdm_core.tracking  # noqa: F401
from pdm_core import Workspace
from pdm_core.lake import ingest

for name in ("PDM_STORE", "PDM_SCHEDULER"):  # no test may reach a real cluster
    os.environ.pop(name, None)
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    """The folder of unpacked public data sets; tests that use it skip without one."""
    folder = os.environ.get("PDM_DATA")
    if not folder:
        pytest.skip("needs the public data sets: set PDM_DATA to their folder")
    return Path(folder)


def _ingested(tmp_path_factory, source):
    if not source.is_dir():
        pytest.skip(f"needs {source}")
    return ingest(Workspace(tmp_path_factory.mktemp("real")).lake, source).machines


@pytest.fixture(scope="session")
def ims_set2(real_data, tmp_path_factory):
    return _ingested(tmp_path_factory, real_data / "ims" / "2nd_test")[0]


@pytest.fixture(scope="session")
def cwru(real_data, tmp_path_factory):
    return _ingested(tmp_path_factory, real_data / "cwru")[0]


@pytest.fixture(scope="session")
def femto(real_data, tmp_path_factory):
    """The tables of the six learning bearings."""
    return _ingested(tmp_path_factory, real_data / "femto" / "Learning_set")
