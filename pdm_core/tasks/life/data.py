"""Finished lives as the arrays that trials read."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from pdm_core.datasets.lives import Life
from pdm_core.datasets.splits import trailing_steps
from pdm_core.datasets.thinning import from_middles
from pdm_core.storage import Location
from pdm_core.tasks.life.inputs import life_inputs
from pdm_core.tasks.life.recipe import MAX_STEPS
from pdm_core.trials import Dataset

ROWS_PER_LIFE = 3000  # a longer life is thinned evenly, after its inputs are computed


def life_sequences(rows: pl.DataFrame) -> np.ndarray:
    """One life's running snapshots to (snapshots, MAX_STEPS, INPUTS)."""
    return life_inputs(rows)[trailing_steps(np.zeros(rows.height, int), MAX_STEPS)]


def log_hours_left(life: Life) -> np.ndarray:
    """A failure at the last recording counts as half an interval later, so its log is finite."""
    hours = life.hours_left
    return np.log(np.maximum(hours, np.median(-np.diff(np.unique(hours)[::-1])) / 2))


def failure_groups(lives: Sequence[Life]) -> np.ndarray:
    """A number for each life, the same for those of one `failure`."""
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(life.failure, len(numbers)) for life in lives])


def life_dataset(lives: Sequence[Life], folder: Location) -> Dataset:
    kept = [from_middles(life.rows.height, ROWS_PER_LIFE) for life in lives]
    pairs = list(zip(lives, kept, strict=True))
    numbers = np.repeat(np.arange(len(lives)), [len(rows) for rows in kept])
    arrays = {
        "sequences": np.concatenate([life_sequences(life.rows)[rows] for life, rows in pairs]),
        "log_left": np.concatenate([log_hours_left(life)[rows] for life, rows in pairs]),
        "life": numbers,
        "group": failure_groups(lives)[numbers],
    }
    return Dataset.save(folder, arrays, {"lives": [life.name for life in lives]})
