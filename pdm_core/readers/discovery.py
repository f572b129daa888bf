"""Finding the machines in a folder, and the reader for each."""

from dataclasses import dataclass, field
from pathlib import Path

from pdm_core.errors import InputError
from pdm_core.readers import cwru, femto, ims
from pdm_core.readers.base import Source
from pdm_core.readers.folders import SETTINGS_FILE, Folder
from pdm_core.readers.formats import SUFFIXES
from pdm_core.readers.plant import PlantSource
from pdm_core.readers.settings import Settings
from pdm_core.readers.starter import starter, why_no_starter


@dataclass
class Found:
    """The machines under a folder, and the cause for each one that could not be opened."""

    sources: list[Source] = field(default_factory=list)
    broken: dict[str, str] = field(default_factory=dict)


def discover(root: Path) -> Found:
    """Find every machine in or below `root`. Finding none is an error."""
    if not root.is_dir():
        raise InputError(f"{root}: {'not a folder' if root.exists() else 'no such folder'}")
    tree = Folder.scan(root.resolve())
    found = _search(tree)
    if found.sources:
        return Found(femto.tell_twins_apart(found.sources), found.broken)
    if found.broken:
        raise InputError("\n".join(found.broken.values()))
    if causes := why_no_starter(tree):
        raise InputError(f"{root}: no usable recording ({'; '.join(causes)})")
    raise InputError(
        f"{root}: no recordings found: expected IMS, CWRU or FEMTO files, or a "
        f"{SETTINGS_FILE} beside files of these kinds: {' '.join(SUFFIXES)}"
    )


def _search(folder: Folder) -> Found:
    """The machines of one tree. One that is broken costs only itself."""
    found = Found()
    children = folder.children
    try:
        if folder.unreadable:
            raise InputError(f"{folder.path}: {folder.unreadable}")
        if folder.has_settings:
            children = [c for own in folder.own_folders() for c in own.children if c.has_settings]
            found.sources += _described(folder)
        elif sources := _run_to_failure(folder, Settings()):
            found.sources += sources
        elif not _holds_machines(folder):
            children = []
            found.sources += _undescribed(folder)
        elif cwru.holds_records(folder):
            found.sources.append(cwru.source(folder.path, Settings()))
    except InputError as error:
        found.broken[folder.path.name] = str(error)
    for child in children:
        below = _search(child)
        # CWRU's subfolders already belong to the machine above them.
        if any(source.machine.origin == "cwru" for source in found.sources):
            below.sources = [s for s in below.sources if _stands_alone(s)]
        found.sources += below.sources
        for name, cause in below.broken.items():
            found.broken[f"{child.path.name}/{name}" if name in found.broken else name] = cause
    return found


def _stands_alone(source: Source) -> bool:
    return source.machine.origin != "cwru" or (source.folder / SETTINGS_FILE).exists()


def _holds_machines(folder: Folder) -> bool:
    """Whether this is a fleet: something below it has a machine.toml, or is IMS or FEMTO."""
    return any(
        child.has_settings or _run_to_failure(child, Settings()) or _holds_machines(child)
        for child in folder.children
    )


def _run_to_failure(folder: Folder, settings: Settings) -> list[Source]:
    return ims.recognise(folder, settings) or femto.recognise(folder, settings)


def _described(folder: Folder) -> list[Source]:
    """A machine.toml changes what is known of the public sets below it, or describes a machine."""
    settings = Settings.load(folder.path)
    own = list(folder.own_folders())
    sources = [source for below in own for source in _run_to_failure(below, settings)]
    # Bearings of its own make the whole folder one machine, whatever its files are named.
    if plant := next((source for source in sources if type(source) is PlantSource), None):
        settings = plant.config
    elif sources:
        return sources
    elif cwru.is_changed_by(settings) and any(map(cwru.holds_records, own)):
        return [cwru.source(folder.path, settings)]
    if not settings.bearings:
        example = starter(folder)
        raise InputError(
            f"{folder.path / SETTINGS_FILE}: no [bearings.NAME] table"
            + (f"; start from this:\n\n{example}\n" if example else "")
        )
    return [PlantSource(folder.path, settings.machine(folder.path, "plant"), settings)]


def _undescribed(folder: Folder) -> list[Source]:
    if any(map(cwru.holds_records, folder.own_folders())):
        return [cwru.source(folder.path, Settings())]
    if example := starter(folder):
        raise InputError(
            f"{folder.path}: no {SETTINGS_FILE}; save one in each machine's folder, "
            f"starting from this:\n\n{example}\n"
        )
    return []
