"""What every job of the benchmark shares: its setting, and fair ways to take a time."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil


@dataclass(frozen=True)
class Bench:
    data: Path  # the unpacked public data sets
    scratch: Path
    quick: bool

    @property
    def repeats(self) -> int:
        return 1 if self.quick else 3

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))


def in_turns(sides: Mapping[str, Callable[[], float]], repeats: int) -> dict[str, float]:
    """Each side's median. They take turns, so that a slow spell of the machine hits them alike."""
    turns = [{name: measure() for name, measure in sides.items()} for _ in range(repeats)]
    return {name: median(turn[name] for turn in turns) for name in sides}


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


class Finished(NamedTuple):
    seconds: float
    peak_mib: float  # resident, summed over the process and its children; 0 unless watched
    stdout: str


def run_module(
    module: str, *arguments: object, watch_memory: bool = False, status: int = 0
) -> Finished:
    """Time `python -m module arguments` as a whole command, which must exit with `status`."""
    command = [sys.executable, "-m", module, *map(str, arguments)]
    started, peak = time.perf_counter(), 0
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as child:
        while True:
            try:
                stdout, stderr = child.communicate(timeout=0.2 if watch_memory else None)
                break
            except subprocess.TimeoutExpired:
                with suppress(psutil.Error):
                    family = [child, *child.children(recursive=True)]
                    peak = max(peak, sum(member.memory_info().rss for member in family))
    if child.returncode != status:
        raise RuntimeError(f"{' '.join(command)} ended with {child.returncode}:\n{stderr}")
    return Finished(time.perf_counter() - started, peak / 2**20, stdout)
