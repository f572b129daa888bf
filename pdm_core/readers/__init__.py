"""Readers turn a folder of raw files into machines and signals."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from pdm_core.errors import InputError
from pdm_core.readers import ims
from pdm_core.readers.base import RawFile, Signal, Source

__all__ = ["Found", "RawFile", "Signal", "Source", "discover"]


@dataclass
class Found:
    """The machines under a folder, and the cause for each one that could not be opened."""

    sources: list[Source] = field(default_factory=list)
    broken: dict[str, str] = field(default_factory=dict)


def discover(root: Path) -> Found:
    """Find every machine in or below `root`. Finding none is an error."""
    if not root.is_dir():
        raise InputError(f"{root}: not a folder")
    found = Found()
    for folder, _, names in os.walk(root.resolve()):
        if source := ims.recognise(Path(folder), names):
            found.sources.append(source)
    if not found.sources:
        raise InputError(f"{root}: no recordings found")
    return found
