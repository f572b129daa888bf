"""A champion against a challenger, on data that neither has seen: the rule for every task."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import ClassVar, Generic, TypeVar

import numpy as np
from scipy.special import stdtrit

from pdm_core.datasets.lives import Life, overlap
from pdm_core.storage import digest
from pdm_core.tasks.predictor import Predictor
from pdm_core.trials import Lab

SEEDS, FEWEST_SEEDS = 5, 3
CONFIDENCE = 0.95
LEAST_GAIN = 0.01  # seeds that happen to agree do not make any gain a real one
MOST_MISSING = 0.1  # of the champion's data; a few bad files may have been cleared away

Model = TypeVar("Model", bound=Predictor)
Item = TypeVar("Item")


def newer_half(items: Sequence[Item]) -> Sequence[Item]:
    """Of items in time order. An odd one goes to the comparison, which cannot do without."""
    return items[len(items) // 2 :]


@dataclass(frozen=True)
class Verdict:
    """Losses on the held-out data. The challenger's first seed is the one that would serve."""

    champion: float
    challengers: tuple[float, ...]
    objection: str | None = None  # what stands against the challenger whatever its gain

    @property
    def gain(self) -> float:
        return self.champion - fmean(self.challengers)

    @property
    def deviation(self) -> float:
        return float(np.std(self.challengers, ddof=1))

    @property
    def needed(self) -> float:
        """How far above the seeds' mean one more seed could land: a one-sided prediction bound.

        The champion is one draw too, so the error of the mean alone would be too small.
        """
        count = len(self.challengers)
        spread = self.deviation * math.sqrt(1 + 1 / count)
        return max(float(stdtrit(count - 1, CONFIDENCE)) * spread, LEAST_GAIN)

    @property
    def promotes(self) -> bool:
        is_better = self.gain > self.needed and self.champion - self.challengers[0] > LEAST_GAIN
        return is_better and not self.objection

    def __str__(self) -> str:
        return (
            f"champion {self.champion:.4f}, challenger {fmean(self.challengers):.4f} ± "
            f"{self.deviation:.4f} over {len(self.challengers)} seeds (the first "
            f"{self.challengers[0]:.4f}); gain {self.gain:.4f}, needed over {self.needed:.4f}"
        ) + (f"; {self.objection}" if self.objection else "")


@dataclass(frozen=True)
class Contest(ABC, Generic[Model]):
    """A task subclasses this with its data, and says how to train and to score."""

    metric: ClassVar[str]

    champion: Model

    @property
    @abstractmethod
    def marks(self) -> dict[str, str]:
        """Every usable life or recording, old and new, as in `Predictor.marks`."""

    @abstractmethod
    def matches(self, name: str, mark: str) -> set[str]:
        """The present names of what once had this name and mark."""

    @property
    @abstractmethod
    def held_out(self) -> Sequence[str]:
        """The new ones that are kept for the comparison."""

    @abstractmethod
    def challengers(self, lab: Lab, profile: str, seed: int, seeds: range) -> Sequence[Model]:
        """Search from the champion's recipe with `seed`, then train the winner with `seeds`."""

    @abstractmethod
    def loss(self, model: Model) -> float:
        """On the held-out data; lower is better."""

    def objection(self, challenger: Model) -> str | None:
        return None

    @property
    def key(self) -> str:
        return digest(self.champion.task, self.champion.kind, sorted(self.marks))

    @property
    def new(self) -> set[str]:
        return self.new_to(self.champion)

    def new_to(self, model: Predictor) -> set[str]:
        return set(self.marks).difference(*self._present(model).values())

    def _present(self, model: Predictor) -> dict[str, set[str]]:
        """All that a model has seen, with the names that it has now."""
        if not model.marks:
            return {name: {name} if name in self.marks else set() for name in model.seen}
        return {name: self.matches(name, model.marks[name]) for name in model.seen}

    def why_not(self) -> str | None:
        """What stands against holding this contest."""
        if not self.new:
            return "no new labelled data"
        seen = self._present(self.champion)
        if not seen:
            return "the champion does not say what it was trained on; train a new one"
        # A comparison on new data cannot show what a challenger has forgotten.
        missing = sorted(name for name, present in seen.items() if not present)
        if len(missing) > MOST_MISSING * len(seen):
            return (
                f"{len(missing)} of the champion's {len(seen)} lives or recordings are not in the "
                f"lake, such as {missing[0]}; ingest them, or train a new champion"
            )
        return None if self.held_out else "none of the new data can be held out yet"

    def run(self, lab: Lab, profile: str, seed: int, repeats: int = SEEDS) -> tuple[Verdict, Model]:
        """The verdict, and the very model that it is about."""
        # Fresh seeds: the search's own would carry the luck that made its winner win.
        first = seed + 1000
        models = self.challengers(lab, profile, seed, range(first, first + repeats))
        losses = tuple(map(self.loss, models))
        verdict = Verdict(self.loss(self.champion), losses, self.objection(models[0]))
        lab.tracker.log_metrics(
            {"champion_loss": verdict.champion, "gain": verdict.gain, "needed_gain": verdict.needed}
        )
        for step, loss in enumerate(verdict.challengers):
            lab.tracker.log_metrics({"challenger_loss": loss}, step)
        # What promotes a model has selected it, and cannot test it again.
        seen = {"seen": tuple(self.marks), "marks": self.marks}
        machines = tuple(dict.fromkeys([*models[0].machines, *self.machines]))
        return verdict, models[0].model_copy(update={**seen, "machines": machines})

    @property
    @abstractmethod
    def machines(self) -> Sequence[str]:
        """Where the data is from, so that the next contest finds it in the lake."""


@dataclass(frozen=True)
class LivesContest(Contest[Model]):
    """Holds out whole lives: those of the newer half of the new failures."""

    lives: Sequence[Life]

    @cached_property
    def marks(self) -> dict[str, str]:
        return {life.name: life.mark for life in self.lives}

    def matches(self, name: str, mark: str) -> set[str]:
        return {each for each, own in self.marks.items() if overlap(own, mark)}

    @property
    def machines(self) -> list[str]:
        return [life.machine for life in self.lives]

    @cached_property
    def held_out(self) -> list[str]:
        failures: dict[object, list[str]] = {}
        for life in sorted(self.lives, key=lambda life: (life.failed_at, life.name)):
            failures.setdefault(life.failure, []).append(life.name)
        fresh = list(filter(self.new.issuperset, failures.values()))
        return [name for names in newer_half(fresh) for name in names]

    @property
    def training(self) -> list[Life]:
        return [life for life in self.lives if life.name not in self.held_out]

    @property
    def tests(self) -> list[Life]:
        return [life for life in self.lives if life.name in self.held_out]
