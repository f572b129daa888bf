"""Listing folders, without what operating systems, editors and this product leave in them."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from io import TextIOWrapper
from pathlib import Path

from pdm_core.errors import InputError

SETTINGS_FILE = "machine.toml"
_STRAY = re.compile(r"[.~]|(__MACOSX|@eaDir|\$RECYCLE\.BIN|lost\+found|System Volume Info.*)$")


@dataclass(frozen=True)
class Folder:
    path: Path
    names: list[str]  # of the files directly in it
    children: list["Folder"]
    unreadable: str | None = None

    @classmethod
    def scan(cls, path: Path, above: frozenset[Path] = frozenset()) -> "Folder":
        """List a tree. Links are followed, except back up it; workspaces inside it are skipped."""
        try:
            with os.scandir(path) as entries:
                is_folder = {e.name: e.is_dir() for e in entries if not _STRAY.match(e.name)}
        except OSError as error:
            return cls(path, [], [], error.strerror)
        above |= {path.resolve()}
        below = [path / name for name in sorted(is_folder) if is_folder[name]]
        children = [
            cls.scan(child, above)
            for child in below
            if child.resolve() not in above and not os.path.exists(child / "workspace.json")  # noqa: PTH110 (Path.exists raises without permission)
        ]
        return cls(path, sorted(name for name in is_folder if not is_folder[name]), children)

    @property
    def has_settings(self) -> bool:
        return SETTINGS_FILE in self.names

    def own_folders(self) -> Iterator["Folder"]:
        """This folder and those below it, short of any that has a machine.toml of its own."""
        yield self
        for child in self.children:
            if not child.has_settings:
                yield from child.own_folders()

    def own_files(self) -> list[str]:
        """The files of `own_folders` as relative paths, in natural order."""
        paths = []
        for folder in self.own_folders():
            if folder.unreadable:
                # Carrying on would drop its recordings from the lake as if they were removed.
                raise InputError(f"{folder.path}: {folder.unreadable}")
            prefix = "".join(f"{part}/" for part in folder.path.relative_to(self.path).parts)
            paths += [prefix + name for name in folder.names]
        return sorted(paths, key=natural_key)


def natural_key(name: str) -> list[str | int]:
    """Sorts rec2 before rec10."""
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def open_text(path: Path) -> TextIOWrapper:
    return path.open(encoding="utf-8-sig", errors="replace")


def read_text(path: Path) -> str:
    with open_text(path) as file:
        return file.read()
