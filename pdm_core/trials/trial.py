"""What every task's trials have in common."""

import time
from abc import abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field
from threadpoolctl import threadpool_limits

from pdm_core import lstm
from pdm_core.machine import Frozen
from pdm_core.storage import digest, read_arrays, write_arrays
from pdm_core.trials.dataset import Dataset


@dataclass
class Outcome:
    """A trial's plain result."""

    metrics: dict[str, float]
    curves: dict[str, list[float]] = field(default_factory=dict)  # a value per epoch
    arrays: dict[str, np.ndarray] = field(default_factory=dict)  # predictions, weights
    facts: dict[str, Any] = field(default_factory=dict)  # anything else, JSON-like
    started: float = 0.0  # Unix time
    seconds: float = 0.0

    def save(self, path: Path) -> None:
        write_arrays(path, self.arrays, {k: v for k, v in vars(self).items() if k != "arrays"})

    @classmethod
    def load(cls, path: Path) -> Self:
        arrays, rest = read_arrays(path)
        return cls(arrays=arrays, **rest)


class Trial(Frozen):
    """One training. A task subclasses it with its recipe; the fields must decide the outcome."""

    # Raise this in a subclass when its `run` changes, so that old outcomes are not reused.
    version: ClassVar[int] = 1

    task: str
    protocol: str
    data: Dataset
    seed: int
    name: str = Field(default="", exclude=True)  # for the tracker only
    # From a search that prunes: the validation loss to reach by each epoch, or stop.
    bar: dict[int, float] = Field(default={}, exclude_if=lambda bar: not bar)

    @abstractmethod
    def run(self) -> Outcome:
        """Train and score, on one core."""

    @abstractmethod
    def cost(self) -> float:
        """A rough guess at the seconds that `run` takes, to start long trials first."""

    @property
    def key(self) -> str:
        return digest(type(self).__name__, self.version, lstm.VERSION, self.model_dump(mode="json"))


def run_trials(trials: list[Trial]) -> list[Outcome | str]:
    """A worker's job: each trial's outcome, or its error as text."""
    results: list[Outcome | str] = []
    with threadpool_limits(1):
        for trial in trials:
            started, clock = time.time(), time.perf_counter()
            try:
                outcome = trial.run()
            except ConnectionError:
                raise  # the store is down, which says nothing about this trial
            except Exception as error:
                results.append(f"{type(error).__name__}: {error}")
            else:
                outcome.started, outcome.seconds = started, time.perf_counter() - clock
                results.append(outcome)
    return results
