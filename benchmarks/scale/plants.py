"""Simulated plants of any size. Each is written once in a run, and any job may ask for it."""

import shutil
from datetime import datetime, timedelta
from pathlib import Path

from pdm_core.machine import PARTS
from pdm_core.simulate import Rig, write_life

# Short recordings leave the most weight on what grows with the number of files.
RIG = Rig(samples=2048)
FLEET_SNAPSHOTS = 60  # more than a baseline learns from
BEARINGS_PER_MACHINE = 4
DAMAGED_EVERY = 5  # machines
NAME = "%Y-%m-%dT%H-%M-%S"


def long_history(scratch: Path, snapshots: int) -> Path:
    """One machine of two bearings. The first is damaged in the last third, and the second hears."""
    folder = scratch / f"history-{snapshots}"
    if not folder.exists():
        _write_machine(folder, snapshots, bearings=2, seed=0)
    return folder


def fleet(scratch: Path, bearings: int) -> Path:
    """A folder of machines with four bearings each. Every fifth machine has a damaged one."""
    folder = scratch / f"fleet-{bearings}"
    if not folder.exists():
        for number in range(bearings // BEARINGS_PER_MACHINE):
            machine = folder / f"pump-{number + 1}"
            _write_machine(machine, FLEET_SNAPSHOTS, BEARINGS_PER_MACHINE, seed=number)
    return folder


def add_recording(source: Path) -> Path:
    """Give the source's first machine one new file: its latest again, ten minutes on."""
    latest = max(min(source.rglob("machine.toml")).parent.glob("*.npy"))
    time = datetime.strptime(latest.stem, NAME) + timedelta(minutes=10)
    return shutil.copyfile(latest, latest.with_stem(time.strftime(NAME)))


def _write_machine(folder: Path, snapshots: int, bearings: int, seed: int) -> None:
    write_life(
        folder,
        seed=seed,
        snapshots=snapshots * 6 // 5,  # so that it has not failed yet
        recorded=snapshots,
        part=None if seed % DAMAGED_EVERY else PARTS[seed // DAMAGED_EVERY % 3],
        neighbours=bearings - 1,
        rig=RIG,
    )
