"""Unpack nested zip, 7z and RAR archives, trusting nothing in them."""

import os
import stat
import zipfile
import zlib
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PureWindowsPath
from types import ModuleType
from typing import Any, BinaryIO, NamedTuple

from pdm_core.download.meter import Progress, meter, silent
from pdm_core.errors import BadFile, InputError

SUFFIXES = (".zip", ".7z", ".rar")
MOST_DEPTH = 4
MOST_FILES = 200_000
MOST_BYTES = 20 * 10**9
BLOCK = 2**18


class _Member(NamedTuple):
    name: str
    is_plain: bool  # not a link or a device
    size: int
    blocks: Iterator[bytes]


def load_libarchive() -> ModuleType:
    try:
        import libarchive
    except (AttributeError, OSError, TypeError):  # how its binding fails without the library
        raise InputError(
            "7z and RAR archives need the libarchive library: install it (apt install "
            "libarchive-tools, brew install libarchive or conda install libarchive) and, if it is "
            "still not found, set LIBARCHIVE to its file"
        ) from None
    return libarchive


@dataclass
class Unpacker:
    """Counts what it writes over all levels of nesting. A damaged archive is a `BadFile`."""

    progress: Progress = silent
    files: int = 0
    size: int = 0

    def unpack(self, archive: Path, folder: Path, depth: int = 1) -> None:
        """An archive found inside gives way to a folder beside it, with `.d` after its name."""
        if depth > MOST_DEPTH:
            raise BadFile(f"{archive.name}: archives are nested more than {MOST_DEPTH} deep")
        read = _zip_members if archive.suffix.lower() == ".zip" else _other_members
        length = archive.stat().st_size
        try:
            with (
                archive.open("rb", buffering=0) as file,
                closing(read(file)) as members,
                meter(self.progress, f"Unpacking {archive.name}") as show,
            ):
                for member in members:
                    for _ in self._write(member, folder):
                        show(file.tell() / length)
        except BadFile as error:
            raise BadFile(f"{archive.name}: {error}") from None
        for inner in sorted(folder.rglob("*")):
            if inner.suffix.lower() in SUFFIXES and inner.is_file():
                self.unpack(inner, inner.with_name(f"{inner.name}.d"), depth + 1)
                inner.unlink()

    def _write(self, member: _Member, folder: Path) -> Iterator[None]:
        """Yields after each block."""
        name = PureWindowsPath(member.name)  # knows both kinds of slash, and drives
        if name.anchor or ".." in name.parts or not name.parts or not member.is_plain:
            raise BadFile(f"{member.name!r} is not a plain file inside the archive's own folder")
        if "__MACOSX" in name.parts:
            return
        self.files, self.size = self.files + 1, self.size + member.size
        if self.files > MOST_FILES or self.size > MOST_BYTES:
            raise BadFile(f"unpacks to over {MOST_FILES:,} files or {MOST_BYTES / 1e9:g} GB")
        path = folder.joinpath(*name.parts)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            for block in member.blocks:
                if file.write(block) and file.tell() > member.size:
                    break
                yield
            # libarchive's binding turns a failed 7z checksum into an extra block, not an error.
            if file.tell() != member.size:
                raise BadFile(f"damaged: {member.name!r} is not the stated {member.size:,} bytes")


def _zip_members(file: BinaryIO) -> Generator[_Member]:
    damage = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)

    def blocks(entry: zipfile.ZipInfo) -> Iterator[bytes]:
        with _as_bad_file(*damage), archive.open(entry) as content:
            yield from iter(partial(content.read, BLOCK), b"")

    with _as_bad_file(*damage), zipfile.ZipFile(file) as archive:
        for entry in archive.infolist():
            if not entry.is_dir():
                is_plain = stat.S_IFMT(entry.external_attr >> 16) in (0, stat.S_IFREG)
                yield _Member(entry.filename, is_plain, entry.file_size, blocks(entry))


def _other_members(file: BinaryIO) -> Generator[_Member]:
    libarchive = load_libarchive()

    def blocks(entry: Any) -> Iterator[bytes]:
        with _as_bad_file(libarchive.ArchiveError):
            yield from entry.get_blocks(BLOCK)

    with _as_bad_file(libarchive.ArchiveError), libarchive.fd_reader(file.fileno()) as archive:
        for entry in archive:
            if not entry.isdir:
                is_plain = entry.isreg and not entry.islnk
                yield _Member(os.fsdecode(entry.pathname), is_plain, entry.size or 0, blocks(entry))


@contextmanager
def _as_bad_file(*kinds: type[Exception]) -> Iterator[None]:
    try:
        yield
    except kinds as error:
        raise BadFile(f"damaged: {getattr(error, 'msg', error)}") from None
