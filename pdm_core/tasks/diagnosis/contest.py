"""Challenging a diagnosis champion."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from pdm_core.errors import InputError
from pdm_core.lake import MachineTables
from pdm_core.storage import Location
from pdm_core.tasks.contest import LEAST_GAIN, Contest, newer_half
from pdm_core.tasks.diagnosis import recipes
from pdm_core.tasks.diagnosis.corpus import gather, recording_marks, recording_names
from pdm_core.tasks.diagnosis.plans import Planner
from pdm_core.tasks.diagnosis.predictor import DiagnosisPredictor
from pdm_core.tasks.diagnosis.results import champion_of
from pdm_core.tasks.diagnosis.study import MEMBERS, REPEATS, Study
from pdm_core.tasks.diagnosis.trial import LstmTrial
from pdm_core.tasks.scores import balanced_error
from pdm_core.tasks.studies import run_together
from pdm_core.trials import Lab


@dataclass(frozen=True)
class DiagnosisContest(Contest[DiagnosisPredictor]):
    """Holds out whole files: the later half of each label's new ones."""

    metric = "balanced error"

    planner: Planner

    @classmethod
    def of(
        cls, champion: DiagnosisPredictor, machines: Sequence[MachineTables], folder: Location
    ) -> Self | None:
        """None if these machines have no new labelled recordings of the champion's kind."""
        usable = [(tables, _usable(champion, tables)) for tables in machines]
        suited = [tables for tables, names in usable if names]
        # Names settle most nights, and gathering reads every signal.
        if all(names.issubset(champion.seen) for _, names in usable):
            return None
        for corpus in gather(suited, folder, champion.bearing, champion.sample_rate_hz):
            if corpus.kind == champion.kind:
                added = set(corpus.table["label"]) - {*champion.labels, *champion.other_labels}
                labels = [*champion.labels, *sorted(added)]
                return cls(champion, Planner.of(corpus, labels, folder))
        return None

    @cached_property
    def marks(self) -> dict[str, str]:
        return recording_marks(self.planner.own)

    def matches(self, name: str, mark: str) -> set[str]:
        return {each for each in (name, self._names_by_mark.get(mark)) if each in self.marks}

    @cached_property
    def _names_by_mark(self) -> dict[str, str]:
        return {mark: name for name, mark in self.marks.items()}

    @property
    def machines(self) -> tuple[str, ...]:
        return self.planner.corpus.machines

    @cached_property
    def held_out(self) -> list[str]:
        new, held = self.new, list[str]()
        for table in self.planner.own.partition_by("label"):
            files = list(dict.fromkeys(recording_names(table)))
            if len(files) > 1:  # a label's only file is needed for training
                held += newer_half([name for name in files if name in new])
        return held

    def why_not(self) -> str | None:
        if cause := super().why_not():
            return cause
        # On some labels alone, a model that favours them would win.
        tested = set(self.planner.own.filter(self._is_held_out)["label"])
        if lacking := [label for label in self.champion.labels if label not in tested]:
            return f"waiting for a new recording of {', '.join(lacking)} to compare on"
        return None

    def challengers(
        self, lab: Lab, profile: str, seed: int, seeds: range
    ) -> list[DiagnosisPredictor]:
        own = self.planner.own.filter(~self._is_held_out)
        planner = replace(self.planner, own=own, other_loads={})
        study, plan = Study(planner, profile, seed, 1), planner.whole()
        with lab.group("GA") as inner:
            genome = study.evolve(inner, self.champion.genome or recipes.START).best
        space = recipes.Space.of(planner, planner.blocked(), plan)
        recipe = space.recipe(genome, study.budget.epochs)
        members = min(MEMBERS, REPEATS[profile])
        trials = {
            each: [
                LstmTrial(
                    protocol="whole",
                    data=planner.corpus.data,
                    plan=plan,
                    seed=each + member * len(seeds),
                    name="challenger",
                    recipe=recipe,
                )
                for member in range(members)
            ]
            for each in seeds
        }
        with lab.group("challenger") as inner:
            outcomes = run_together(inner, trials)
        return [champion_of(planner, recipe, each, genome) for each in outcomes.values()]

    def loss(self, model: DiagnosisPredictor) -> float:
        return self._error(model, self.planner.own.filter(self._is_held_out))

    def objection(self, challenger: DiagnosisPredictor) -> str | None:
        """The champion must miss a new label, and that gain must not pay for a loss on the old."""
        if challenger.labels == self.champion.labels:
            return None
        is_old = pl.col("label").is_in(self.champion.labels)
        tests = self.planner.own.filter(self._is_held_out).filter(is_old)
        if self._error(challenger, tests) > self._error(self.champion, tests) + LEAST_GAIN:
            return "it is worse on the labels that the champion knows"
        return None

    def _error(self, model: DiagnosisPredictor, tests: pl.DataFrame) -> float:
        answers = [self._answer(model, row) for row in tests.iter_rows(named=True)]
        return balanced_error(tests["label"].to_numpy(), np.array(answers, object))

    @property
    def _is_held_out(self) -> pl.Series:
        return pl.Series(recording_names(self.planner.own)).is_in(self.held_out)

    def _answer(self, model: DiagnosisPredictor, row: dict[str, Any]) -> str | None:
        """From the raw signal, as in use. A recording that the model refuses is a miss."""
        lake = {tables.machine.name: tables for tables, _ in self.planner.corpus.members}
        signal = lake[row["machine"]].signals(row["file"])[row["bearing"], row["channel"]]
        try:
            return model.diagnose(signal, row["sample_rate_hz"], row["rpm"]).label
        except InputError:
            return None


def _usable(champion: DiagnosisPredictor, tables: MachineTables) -> set[str]:
    """A machine's recordings of the champion's kind and rate, but for labels left out."""
    rows = tables.features.select("machine", "bearing", "file", "label", "sample_rate_hz")
    rows = rows.drop_nulls("label").remove(pl.col("label").is_in(champion.other_labels))
    return {
        name
        for (bearing, rate), own in rows.group_by("bearing", "sample_rate_hz")
        if champion.bearing in (None, bearing)
        and champion.suits(tables.machine, tables.machine.bearing(bearing), rate)
        for name in recording_names(own)
    }
