"""python -m flows.full [--ims DIR] [--cwru DIR]"""

from pathlib import Path
from typing import Self

from pydantic import DirectoryPath, Field, model_validator

from flows.assess import report_fleet
from flows.diagnosis import train_diagnosis
from flows.life import train_life
from flows.runtime import Session, TrainingOptions, main
from flows.stages import train_stages
from pdm_core import InputError
from pdm_core.simulate import write_labelled, write_life


class FullOptions(TrainingOptions):
    """Ingest, train and report. With no data, a quick demonstration on simulated recordings."""

    ims: DirectoryPath | None = Field(None, description="an IMS set, or any folder above it")
    cwru: DirectoryPath | None = Field(None, description="a folder of CWRU .mat files")

    def sources(self) -> list[Path]:
        return [folder for folder in (self.ims, self.cwru) if folder]

    @property
    def is_demonstration(self) -> bool:
        return not self.sources()

    @model_validator(mode="after")
    def _demonstrate_quickly(self) -> Self:
        if self.is_demonstration and "profile" not in self.model_fields_set:
            self.profile = "quick"
        return self

    def workspace_folder(self) -> Path:
        return self.workspace / "demo" if self.is_demonstration else self.workspace


def full(options: FullOptions, session: Session) -> None:
    if options.is_demonstration:
        demonstrate(options, session)
        return
    steps = [(train_stages, options.ims), (train_diagnosis, options.cwru)]
    # Bad data in either folder should show before any training starts.
    for source in options.sources():
        session.ingest(source)
    causes = []
    for train, folder in steps:
        try:
            if folder:
                train(folder, options, session)
        except InputError as error:  # too little to train one model is no reason to skip the rest
            causes.append(str(error))
    if options.ims:
        session.show(report_fleet(session, options.ims).summary())
    if causes:
        raise InputError("; ".join(causes))


def demonstrate(options: TrainingOptions, session: Session) -> None:
    """Learn from three pumps that have failed, then assess two that are still running."""
    raw = session.workspace.path / "raw"
    failed, running = raw / "failed", raw / "running"
    session.say(f"No data given: writing simulated recordings to {raw}")
    write_life(failed / "pump-1", seed=1, snapshots=140, part="outer")
    write_life(failed / "pump-2", seed=2, snapshots=160, part="inner")
    write_life(failed / "pump-3", seed=3, snapshots=180, part="outer")
    write_life(running / "pump-4", seed=4, snapshots=170, recorded=140, part="inner", neighbours=1)
    write_life(running / "pump-5", seed=5, snapshots=140, part=None)

    train_stages(failed, options, session)
    train_diagnosis(write_labelled(raw / "test-rig"), options, session)
    train_life(failed, options, session)
    session.show(report_fleet(session, running).summary())


if __name__ == "__main__":
    main("full", FullOptions, full)
