"""What the trained champions say of a bearing, where they are fit to say anything."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from pdm_core.errors import InputError
from pdm_core.lake import MachineTables
from pdm_core.monitor.history import LIFE_COLUMNS
from pdm_core.tasks.predictor import Predictor, Task
from pdm_core.tracking import Champions

ANSWERS: dict[Task, tuple[str, ...]] = {
    "onset": ("damaged",),
    "stage": ("stage",),
    "life": LIFE_COLUMNS,
}


class Opinions:
    """Loads each champion once, however many bearings it serves."""

    def __init__(self, champions: Champions) -> None:
        self._kinds = cache(champions.kinds)
        self._load: Callable[[Task, str], Any] = cache(champions.load)

    def fill(self, tables: MachineTables, history: pl.DataFrame) -> pl.DataFrame:
        """Put `damaged`, `stage` and the life into one bearing's history; null where unfit."""
        machine, name = tables.machine, history["bearing"][0]
        history = history.with_columns(damaged=pl.lit(None, pl.Boolean))
        if not any(self._kinds(task) for task in ANSWERS):
            return history
        own = tables.features.filter(bearing=name)
        for rows in own.with_columns(rate=pl.col("sample_rate_hz").round()).partition_by("rate"):
            kind = machine.kind(machine.bearing(name), rows["rate"][0])
            for task, columns in ANSWERS.items():
                if kind in self._kinds(task):
                    champion = self._load(task, kind)
                    answers = rows.select("snapshot").hstack(champion.answers(rows).select(columns))
                    answers = answers.filter(champion.knows_speed(rows["rpm"].to_numpy()))
                    history = history.update(answers.unique("snapshot"), on="snapshot")
        return history

    def describe(self, tables: MachineTables, row: dict[str, Any]) -> dict[str, str]:
        """For one row of a filled history: each task's answer in words, or why there is none."""
        machine = tables.machine
        kind = machine.kind(machine.bearing(row["bearing"]), row["sample_rate_hz"])
        said: dict[str, str] = {}
        task: Task
        for task in (*ANSWERS, "diagnosis"):
            if not self._kinds(task):
                said[task] = "no model has been trained"
            elif kind not in self._kinds(task):
                said[task] = f"no model for this kind of machine ({kind})"
            elif not (champion := self._load(task, kind)).knows_speed(
                np.array([row["rpm"]], float)
            ):
                said[task] = f"not applied: the model knows {_speeds(champion)}"
            else:
                said[task] = _answer(champion, tables, row)
                if machine.name in champion.machines:
                    said[task] += " (the model was trained on this machine)"
        return said


def _speeds(champion: Predictor) -> str:
    if champion.rpm_range is None:
        return "only recordings without a speed"
    return "only {:,.0f} to {:,.0f} rpm".format(*champion.rpm_range)


def _answer(champion: Predictor, tables: MachineTables, row: dict[str, Any]) -> str:
    if champion.task == "diagnosis":
        return _diagnosis(champion, tables, row)
    values = [row[column] for column in ANSWERS[champion.task]]
    if None in values:
        return "not applied: it needs a dated recording with every sensor working"
    if champion.task == "onset":
        return "damaged" if values[0] else "not damaged"
    return f"{values[0]} of 6" if champion.task == "stage" else life_left(*values)


def _diagnosis(champion: Predictor, tables: MachineTables, row: dict[str, Any]) -> str:
    import pandas as pd  # only a diagnosis needs it, and it is slow to import

    signals = tables.signals(row["file"])
    signal = next(samples for (name, _), samples in signals.items() if name == row["bearing"])
    asked = {"signal": signal, "sample_rate_hz": row["sample_rate_hz"], "rpm": row["rpm"]}
    try:
        answer = champion.predict(pd.DataFrame([asked])).iloc[0]
    except InputError as error:
        return f"not applied: {error}"
    return f"{answer['label']} ({answer['probability']:.0%})"


def life_left(low_h: float, median_h: float, high_h: float) -> str:
    return f"about {duration(median_h)}; 80% likely {duration(low_h)} to {duration(high_h)}"


def duration(hours: float) -> str:
    if hours < 1.5:
        return f"{hours * 60:.0f} min"
    return f"{hours:.0f} h" if hours < 72 else f"{hours / 24:,.0f} days"
