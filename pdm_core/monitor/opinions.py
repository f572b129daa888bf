"""What the trained champions say of a bearing, where they are fit to say anything."""

from collections import defaultdict
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from pdm_core.datasets.columns import Columns
from pdm_core.datasets.labels import DAMAGED_STAGES
from pdm_core.datasets.lives import LIFE_COLUMNS
from pdm_core.errors import InputError
from pdm_core.lake import MachineTables
from pdm_core.monitor.wording import Row, life_left
from pdm_core.tasks.predictor import Predictor, Task
from pdm_core.tracking import Champions

ANSWERS: dict[Task, tuple[str, ...]] = {
    "onset": ("damaged",),
    "stage": ("stage",),
    "life": LIFE_COLUMNS,
}
ROW = ("bearing", "snapshot")


class Opinions:
    """Loads each champion once, however many bearings it serves."""

    def __init__(self, champions: Champions) -> None:
        self._champions = champions
        self._kinds = cache(self._read_kinds)
        self._load = cache(self._read_champion)
        self.problems: list[str] = []

    # The states need no model, so no failure of the registry may hold back an alarm.
    def _read_kinds(self, task: Task) -> list[str] | None:
        try:
            return self._champions.kinds(task)
        except Exception as error:
            self.problems.append(f"The {task} models could not be listed: {_first_line(error)}")
            return None

    def _read_champion(self, task: Task, kind: str) -> Any:
        """None if there is none, or if it cannot be loaded."""
        if kind not in (self._kinds(task) or ()):
            return None
        try:
            return self._champions.load(task, kind)
        except Exception as error:
            self.problems.append(
                f"The {task} model for {kind} could not be loaded: {_first_line(error)}"
            )
            return None

    def fill(self, tables: MachineTables, histories: dict[str, pl.DataFrame]) -> list[pl.DataFrame]:
        """Put `damaged`, `stage` and the life into a machine's histories; null where unfit."""
        machine = tables.machine
        served = {kind for task in ANSWERS for kind in self._kinds(task) or ()}
        if not served:
            return list(histories.values())
        # Bearings of one kind are answered together, and each of their sample rates by itself.
        features = Columns.of(tables.features.with_columns(rate=pl.col("sample_rate_hz").round()))
        places: dict[str, list[np.ndarray]] = defaultdict(list)
        for bearing in features.split("bearing"):
            for rows in bearing.split("rate"):
                kind = machine.kind(machine.bearing(rows["bearing"][0]), rows["rate"][0])
                places[kind].append(rows.at)
        if not served & places.keys():
            return list(histories.values())
        history = pl.concat(histories.values()).lazy()
        for kind in sorted(served & places.keys()):
            own = tables.features[np.concatenate(places[kind])]
            for task, columns in ANSWERS.items():
                if champion := self._load(task, kind):
                    answers = own[ROW].hstack(champion.answers(own)[columns]).lazy()
                    known = answers.filter(pl.Series(champion.knows_speed(own["rpm"].to_numpy())))
                    history = history.update(known.unique(ROW), on=ROW)
        # The models know nothing of neighbours, and would grade the damage that a bearing hears.
        is_own = pl.col("hears").is_null() | (pl.col("condition") == "alarm")
        filled = history.with_columns(
            pl.when(is_own).then(name).alias(name) for names in ANSWERS.values() for name in names
        )
        return filled.collect().partition_by("bearing")

    def describe(self, tables: MachineTables, row: Row) -> dict[str, str]:
        """For one row of a filled history: each task's answer in words, or why there is none."""
        machine, rate_hz = tables.machine, row["sample_rate_hz"]
        bearing = machine.bearing(row["bearing"])
        own_kind = machine.kind(bearing, rate_hz)
        said: dict[str, str] = {}
        task: Task
        for task in (*ANSWERS, "diagnosis"):
            kinds = self._kinds(task)
            # The diagnosis model resamples, so it also serves higher rates.
            wanted = [kind for kind in kinds or () if task == "diagnosis" or kind == own_kind]
            loaded = [self._load(task, kind) for kind in wanted]
            suited = [
                each
                for each in loaded
                if each and (task != "diagnosis" or each.suits(machine, bearing, rate_hz))
            ]
            fit = [each for each in suited if each.knows_speed(np.array([row["rpm"]], float))]
            if fit:
                best = max(fit, key=lambda each: each.kind == own_kind)
                said[task] = _answer(best, tables, row) + _caveat(best, machine.name)
            elif suited:
                said[task] = f"not applied: the model knows {_speeds(suited[0])}"
            elif kinds is None or not all(loaded):
                said[task] = "not applied: the model could not be loaded"
            elif kinds:
                said[task] = f"no model for this kind of machine ({own_kind})"
            else:
                said[task] = "no model has been trained"
        return said


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0] or type(error).__name__


def _caveat(champion: Predictor, machine: str) -> str:
    if machine in champion.machines:
        return " (the model was trained on this machine)"
    # A classifier of spectra largely recognises the bearings that it has seen.
    return " (learnt on other machines, and may not carry over)" * (champion.task == "diagnosis")


def _speeds(champion: Predictor) -> str:
    if champion.rpm_range is None:
        return "only recordings without a speed"
    return "only {:,.0f} to {:,.0f} rpm".format(*champion.rpm_range)


def _answer(champion: Predictor, tables: MachineTables, row: Row) -> str:
    if row["clarity"] is None:
        return "not applied: no recording shows the machine running"
    if row["hears"] is not None and row["condition"] != "alarm":
        return f"not applied: it would grade the damage heard from bearing {row['hears']}"
    if champion.task == "diagnosis":
        return _diagnosis(champion, tables, row)
    values = [row[column] for column in ANSWERS[champion.task]]
    if None in values:
        needs = "not applied: it needs every channel working"
        also = ", times, one sample rate throughout, and an age near the lives trained on"
        return needs + also * (champion.task == "life")
    if champion.task == "onset":
        return "damaged" if values[0] else "not damaged"
    return f"{values[0]} of {DAMAGED_STAGES}" if champion.task == "stage" else life_left(*values)


def _diagnosis(champion: Any, tables: MachineTables, row: Row) -> str:
    channel = tables.machine.bearing(row["bearing"]).channels[0]
    signal = tables.signals(row["file"]).get((row["bearing"], channel))
    if signal is None:
        return f"not applied: the recording lacks channel {channel}"
    try:
        answer = champion.diagnose(signal, row["sample_rate_hz"], row["rpm"])
    except InputError as error:
        return f"not applied: {error}"
    return f"{answer.label} ({answer.probability:.0%})"
