"""python -m flows.download ims|cwru|femto"""

from pathlib import Path

from pydantic import Field, HttpUrl

from flows.runtime import Options, Session, main
from flows.runtime.progress import progress
from pdm_core.download import Name, fetch, publication


class DownloadOptions(Options):
    """Fetch a public data set from its publisher, and unpack it."""

    dataset: Name = Field(description="ims, cwru or femto")
    to: Path | None = Field(
        None, description="folder to hold the data set's folder; by default WORKSPACE/downloads"
    )
    mirror: HttpUrl | None = Field(
        None, description="address of a folder with the publisher's files, to use instead"
    )
    all_records: bool = Field(
        False, description="for cwru, also the 48 kHz and fan-end fault records"
    )


def download(options: DownloadOptions, session: Session) -> None:
    root = (options.to or session.workspace.path / "downloads").expanduser().resolve()
    mirror = str(options.mirror) if options.mirror else None
    added = fetch(publication(options.dataset, mirror, options.all_records), root, progress)
    session.say(f"{options.dataset} is {'now' if added else 'already'} in {root / options.dataset}")


if __name__ == "__main__":
    main("download", DownloadOptions, download)
