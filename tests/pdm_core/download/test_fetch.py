import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from filelock import FileLock

from pdm_core import InputError
from pdm_core.download import fetch, publication
from pdm_core.readers import discover
from tests.pdm_core.download.archives import (
    IMS_FILES,
    femto_zip,
    ims_snapshot,
    ims_zip,
    mat,
    zipped,
)

IMS, FEMTO = "4.+Bearings.zip", "10.+FEMTO+Bearing.zip"


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda seconds: None))


def files_in(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}


def serve_cwru(mirror):
    published = publication("cwru", mirror.address)
    mirror.files = {name: mat(name) for name in published.contents}
    return published


def test_the_flow_unpacks_ims_from_its_three_levels(mirror, tmp_path):
    mirror.files[IMS] = ims_zip()
    command = ["-m", "flows.download", "ims", "--mirror", mirror.address, "--workspace", tmp_path]
    run = subprocess.run([sys.executable, *command], capture_output=True, text=True)
    root = tmp_path / "downloads"
    assert run.returncode == 0, run.stderr
    assert f"ims is now in {root / 'ims'}" in run.stderr
    assert files_in(root) == {f"ims/{path}": ims_snapshot(path) for path in IMS_FILES.values()}
    assert [s.machine.name for s in discover(root).sources] == ["ims-set1", "ims-set2", "ims-set3"]


def test_femto_is_fetched_once_and_every_bar_fills(mirror, tmp_path):
    mirror.files[FEMTO] = femto_zip()
    published, steps = publication("femto", mirror.address), {}

    @contextmanager
    def progress(title, total):
        steps[title] = total
        yield lambda: steps.update({title: steps[title] - 1})

    assert fetch(published, tmp_path, progress) == ["Learning_set", "Full_Test_Set", "Test_set"]
    assert fetch(published, tmp_path) == []
    assert mirror.requests == {FEMTO: 1}
    assert len(steps) == 6 and set(steps.values()) == {0}
    assert len(discover(tmp_path / "femto").sources) == len(files_in(tmp_path)) == 3


def test_cwru_is_the_64_records_of_the_paper_or_all_161():
    usual, whole = (publication("cwru", all_records=flag).contents for flag in (False, True))
    assert (len(usual), len(whole)) == (64, 161)
    assert {"97.mat", "105.mat", "3008.mat"} <= set(usual)
    assert "109.mat" not in usual and "157.mat" not in whole


def test_mishaps_are_retried(mirror, tmp_path):
    published = serve_cwru(mirror)
    mirror.mishaps["105.mat"] = ["busy", "cut", "cut without a length", "login"]
    fetch(published, tmp_path)
    assert mirror.requests["105.mat"] == 5
    assert files_in(tmp_path / "cwru") == mirror.files


def test_a_failure_shows_nothing_and_the_next_run_resumes(mirror, tmp_path):
    published = serve_cwru(mirror)
    mirror.mishaps["105.mat"] = ["busy"] * 5
    with pytest.raises(
        InputError, match=r"105\.mat: 503 .* by hand: save .*N\.mat .* 97, 98"
    ) as error:
        fetch(published, tmp_path)
    assert "\n" not in str(error.value)
    assert not (tmp_path / "cwru").exists()
    with pytest.raises(InputError):
        discover(tmp_path)
    fetch(published, tmp_path)
    assert mirror.requests["97.mat"] == 1
    assert files_in(tmp_path) == {f"cwru/{name}": body for name, body in mirror.files.items()}


def test_what_is_already_there_is_kept(mirror, tmp_path):
    mirror.files[FEMTO] = femto_zip()
    own = tmp_path / "femto" / "Test_set" / "notes.txt"
    killed = tmp_path / ".femto.partial" / "unpacked" / "Learning_set" / "half.csv"
    for path in (own, killed):
        path.parent.mkdir(parents=True)
        path.write_text("mine")
    fetch(publication("femto", mirror.address), tmp_path)
    assert sorted(files_in(tmp_path)) == [
        "femto/Full_Test_Set/Bearing1_3/acc_00001.csv",
        "femto/Learning_set/Bearing1_1/acc_00001.csv",
        "femto/Test_set/notes.txt",
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"<html>", "not a whole zip archive"),
        (zipped({"inner.zip": b"not a zip"}), r"inner\.zip: damaged"),
        (
            femto_zip({"Training_set": "Learning_set/Bearing1_1"}),
            "no folder Full_Test_Set, Test_set",
        ),
    ],
    ids=["page", "damaged", "other layout"],
)
def test_a_bad_archive_leaves_nothing_and_says_what_to_do(mirror, tmp_path, content, cause):
    mirror.files[FEMTO] = content
    with pytest.raises(InputError, match=f"{cause}.* by hand: save {mirror.address}10"):
        fetch(publication("femto", mirror.address), tmp_path)
    assert not files_in(tmp_path)


def test_a_second_download_into_the_same_folder_is_refused(mirror, tmp_path):
    with FileLock(tmp_path / ".femto.lock"), pytest.raises(InputError, match="another download"):
        fetch(publication("femto", mirror.address), tmp_path)
    assert not mirror.requests


def test_a_missing_libarchive_is_named_before_anything_is_fetched(mirror, tmp_path, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("libarchive")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setenv("LIBARCHIVE", str(tmp_path / "absent.so"))
    with pytest.raises(InputError, match="need the libarchive library: install it"):
        fetch(publication("ims", mirror.address), tmp_path)
    assert not mirror.requests
