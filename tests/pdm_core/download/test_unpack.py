import contextlib
import stat
import zipfile

import numpy as np
import pytest

from pdm_core.download import unpack
from pdm_core.download.unpack import Unpacker
from pdm_core.errors import BadFile
from tests.pdm_core.download.archives import rarred, seven_zipped, zipped

FORMATS = {"a.zip": zipped, "a.7z": seven_zipped, "a.rar": rarred}


def unpacked(folder, name, content):
    folder.mkdir(exist_ok=True)
    (folder / name).write_bytes(content)
    Unpacker().unpack(folder / name, folder / "out")
    return {p.name: p.read_bytes() for p in (folder / "out").rglob("*") if p.is_file()}


@pytest.mark.parametrize("name", FORMATS)
def test_files_come_out_as_they_went_in(tmp_path, name):
    files = {"empty": b"", "long": np.random.default_rng(0).bytes(unpack.BLOCK + 7)}
    assert unpacked(tmp_path, name, FORMATS[name](files)) == files


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("member", ["../escaped", "in/../../escaped", "{}/escaped"])
def test_nothing_is_written_outside_the_folder(tmp_path, name, member):
    with pytest.raises(BadFile, match=rf"{name}: .*escaped.* is not a plain file inside"):
        unpacked(tmp_path, name, FORMATS[name]({member.format(tmp_path): b"x"}))
    assert not list(tmp_path.rglob("escaped"))


def test_links_are_refused(tmp_path):
    link = zipfile.ZipInfo("link")
    link.external_attr = stat.S_IFLNK << 16
    archives = {"a.zip": zipped({link: b".."}), "a.rar": rarred({"link": b".."}, stat.S_IFLNK)}
    for name, content in archives.items():
        with pytest.raises(BadFile, match="'link' is not a plain file"):
            unpacked(tmp_path, name, content)


# libarchive does not check an uncompressed RAR member. In IMS, the zip and the 7z cover it.
@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("a.zip", zipped),
        ("a.7z", seven_zipped),
        ("a.7z", lambda f: seven_zipped(f, "compression=copy")),
    ],
)
def test_a_changed_byte_never_gives_wrong_content(tmp_path, name, pack):
    body = np.random.default_rng(0).bytes(60)
    content, refused = pack({"file": body}), 0
    for position in range(len(content.rstrip(b"\0"))):
        damaged = bytearray(content)
        damaged[position] ^= 0x55
        refused += 1
        with contextlib.suppress(BadFile):
            assert set(unpacked(tmp_path / str(position), name, damaged).values()) <= {body}
            refused -= 1
    assert refused >= len(body)


@pytest.mark.parametrize(("limit", "most"), [("MOST_BYTES", 1500), ("MOST_FILES", 2)])
def test_limits_count_every_level(tmp_path, monkeypatch, limit, most):
    monkeypatch.setattr(unpack, limit, most)
    nested = zipped({"first": bytes(1000), "inner.zip": zipped({"second": bytes(1000)})})
    with pytest.raises(BadFile, match=r"inner\.zip: unpacks to over"):
        unpacked(tmp_path, "a.zip", nested)


def test_endless_nesting_is_refused(tmp_path):
    content = b""
    for _ in range(6):
        content = zipped({"a.zip": content})
    with pytest.raises(BadFile, match="nested more than 4 deep"):
        unpacked(tmp_path, "a.zip", content)
