"""Download and unpack out of sight, then move each finished piece into place."""

import shutil
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pdm_core.download.catalog import Publication
from pdm_core.download.meter import Progress, meter, silent
from pdm_core.download.unpack import BLOCK, Unpacker, load_libarchive
from pdm_core.errors import BadFile, InputError

RETRIES = 4  # after 1, 2, 3 and 4 seconds
SILENT_SECONDS = 60


def fetch(published: Publication, root: Path, progress: Progress = silent) -> list[str]:
    """Complete the folder `root/NAME`, and return what was added. Nothing there is replaced."""
    from filelock import FileLock, Timeout

    folder = root / published.name
    missing = [name for name in published.contents if not (folder / name).exists()]
    if not missing:
        return []
    if published.needs_libarchive:
        load_libarchive()
    root.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(root / f".{published.name}.lock", timeout=0):
            _complete(published, missing, folder, progress)
    except Timeout:
        raise InputError(f"{folder}: another download is writing this folder") from None
    except BadFile as error:
        raise InputError(f"{error}. {_by_hand(published, missing, folder)}") from None
    return missing


def _complete(published: Publication, missing: list[str], folder: Path, progress: Progress) -> None:
    # Whole downloads wait here for the next attempt if this one fails.
    waiting = folder.with_name(f".{folder.name}.partial")
    unpacked = waiting / "unpacked"
    shutil.rmtree(unpacked, ignore_errors=True)
    for cut_short in waiting.glob("tmp*"):  # pooch's drafts, if a run was killed
        cut_short.unlink()
    files = [published.archive] if published.archive else missing
    _download(published.address, files, waiting, progress)
    try:
        if published.archive:
            pieces = _unpack(waiting / published.archive, unpacked, missing, progress)
        else:
            pieces = [waiting / name for name in missing]
        folder.mkdir(exist_ok=True)
        for name, piece in zip(missing, pieces, strict=True):
            shutil.move(piece, folder / name)
    finally:
        shutil.rmtree(unpacked, ignore_errors=True)
    shutil.rmtree(waiting)


def _unpack(archive: Path, folder: Path, wanted: list[str], progress: Progress) -> list[Path]:
    try:
        Unpacker(progress).unpack(archive, folder)
        found = {path.name: path for path in sorted(folder.glob("**/"), reverse=True)}
        if absent := [name for name in wanted if name not in found]:
            raise BadFile(f"{archive.name}: holds no folder {', '.join(absent)}")
    except BadFile:
        archive.unlink()  # or every later run would fail on it too
        raise
    return [found[name] for name in wanted]


def _download(address: str, files: Sequence[str], folder: Path, progress: Progress) -> None:
    import pooch

    pooch.get_logger().setLevel("WARNING")
    # The publishers give no checksums. Archives carry their own, which unpacking verifies.
    store = pooch.create(folder, address, registry=dict.fromkeys(files), retry_if_failed=RETRIES)
    title = f"Downloading {files[0] if len(files) == 1 else f'{len(files)} files'}"
    with meter(progress, title) as show:
        for done, name in enumerate(files):
            transfer = _Transfer(name, show, done, len(files))
            try:
                store.fetch(name, downloader=transfer)
            except (OSError, ValueError) as error:  # the errors of `requests` are OSErrors
                raise BadFile(f"could not download {address}{name}: {_root_cause(error)}") from None


@dataclass
class _Transfer:
    """One file's downloader, and the progress bar that pooch expects of it."""

    name: str
    show: Callable[[float], None]
    files_done: int
    files: int
    total: int = 0
    received: int = 0

    def __call__(self, url: str, draft: str, store: object) -> None:
        from pooch import HTTPDownloader

        self.reset()
        HTTPDownloader(self, BLOCK, timeout=SILENT_SECONDS)(url, draft, store)
        # A proxy's login page also arrives as a success. A ValueError makes pooch try again.
        if self.name.endswith(".zip"):
            if not zipfile.is_zipfile(draft):
                raise ValueError("what arrived is not a whole zip archive")
        elif not _is_mat(draft):
            raise ValueError("what arrived is not a whole MAT file")

    def update(self, count: int) -> None:
        self.received += count
        if self.total:
            self.show((self.files_done + min(self.received / self.total, 1)) / self.files)

    def reset(self) -> None:
        self.received = 0

    def close(self) -> None:
        pass


def _is_mat(path: str) -> bool:
    from scipy.io import loadmat

    try:
        return any(not name.startswith("__") for name in loadmat(path, appendmat=False))
    except Exception:  # SciPy has no one error for a damaged file
        return False


def _root_cause(error: BaseException) -> BaseException:
    while inner := error.__cause__ or error.__context__:
        error = inner
    return error


def _by_hand(published: Publication, missing: list[str], folder: Path) -> str:
    if published.archive:
        steps = (
            f"save {published.address}{published.archive}, unpack it and every archive inside "
            f"it, and move {', '.join(missing)} into {folder}"
        )
    else:
        numbers = ", ".join(name.removesuffix(".mat") for name in missing)
        steps = f"save {published.address}N.mat into {folder} for N = {numbers}"
    return f"Run this again, or fetch it by hand: {steps}"
