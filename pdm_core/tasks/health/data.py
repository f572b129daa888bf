"""Finished lives as one data set, and each protocol's labels and split of it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from pdm_core.datasets.labels import DAMAGED_STAGES, RULE_VERSION, find_onset, stage_progress
from pdm_core.datasets.lives import Life
from pdm_core.datasets.splits import TEST_SHARE, Role, blocked_split, random_split
from pdm_core.features.time_domain import PAPER_FEATURES
from pdm_core.storage import Location
from pdm_core.tasks.health.recipes import FEATURE_GROUPS, HealthTask
from pdm_core.trials import Dataset

Protocol = Literal["paper", "blocked", "unseen_bearing"]

# Three to a stage are the fewest that give training, validation and test a snapshot each.
MIN_DAMAGED_SNAPSHOTS = 3 * DAMAGED_STAGES
MIN_HEALTHY_SNAPSHOTS = 10
MAX_FOLDS = 6

# The paper's labels exist for its own life alone, as snapshot numbers.
PAPER_LIFE = ("ims-set2", "1")
PAPER_SNAPSHOTS = range(950, 985)  # the whole set, give or take some unreadable files
PAPER_ONSET = 700
PAPER_HEALTHY, PAPER_DAMAGED = range(300, 450), range(700, 900)  # (300, 450] counted from 1


def why_unusable(life: Life) -> str | None:
    onset = find_onset(life.rows)
    if onset is None:
        return "it shows no lasting damage before its failure"
    if onset < MIN_HEALTHY_SNAPSHOTS or life.rows.height - onset < MIN_DAMAGED_SNAPSHOTS:
        return (
            f"it has {onset} snapshots before its onset and {life.rows.height - onset} after; "
            f"stages need {MIN_HEALTHY_SNAPSHOTS} and {MIN_DAMAGED_SNAPSHOTS}"
        )
    hours_left = life.hours_left
    if hours_left[-1] > hours_left[onset] / (2 * DAMAGED_STAGES):
        return f"its recordings end {hours_left[-1]:.1f} h before its failure, over half a stage"
    return None


def is_paper_life(life: Life) -> bool:
    return (life.machine, life.bearing) == PAPER_LIFE and life.rows.height in PAPER_SNAPSHOTS


def health_dataset(lives: list[Life], folder: Location) -> Dataset:
    """`values` is (snapshots of all lives, features); `life` and `snapshot` name each row."""
    rows = pl.concat((life.rows for life in lives), how="diagonal_relaxed")
    wanted = dict.fromkeys([*PAPER_FEATURES, *(f for g in FEATURE_GROUPS.values() for f in g)])
    features = [name for name in wanted if rows[name].null_count() < rows.height / 2]
    arrays = {
        "values": rows.select(features).to_numpy(order="c"),
        "life": np.repeat(np.arange(len(lives)), [life.rows.height for life in lives]),
        "snapshot": rows["snapshot"].to_numpy(),
    }
    facts = {
        "features": features,
        "onsets": [find_onset(life.rows) for life in lives],
        "onset_rule": RULE_VERSION,
        "is_paper_life": len(lives) == 1 and is_paper_life(lives[0]),
    }
    return Dataset.save(folder, arrays, facts)


def values_by_life(data: Dataset, features: tuple[str, ...]) -> list[np.ndarray]:
    columns = [data.facts["features"].index(name) for name in features]
    borders = np.flatnonzero(np.diff(data.arrays["life"])) + 1
    return np.split(data.arrays["values"][:, columns], borders)


def fold_count(data: Dataset) -> int:
    return min(MAX_FOLDS, len(data.facts["onsets"]))


@dataclass(frozen=True)
class Split:
    progress: np.ndarray  # see `stage_progress`
    classes: np.ndarray
    roles: np.ndarray


def split_rows(data: Dataset, task: HealthTask, protocol: Protocol, seed: int, fold: int) -> Split:
    life, snapshot = data.arrays["life"], data.arrays["snapshot"]
    as_published = protocol == "paper" and data.facts["is_paper_life"]
    onsets = [int(np.searchsorted(snapshot, PAPER_ONSET))] if as_published else data.facts["onsets"]
    progress = np.concatenate(list(map(stage_progress, np.bincount(life).tolist(), onsets)))
    stages = progress.astype(int)
    classes = stages if task == "stage" else np.minimum(stages, 1)
    stretches = life * (DAMAGED_STAGES + 1) + stages

    if protocol == "blocked":
        roles = blocked_split(stretches)
    elif protocol == "unseen_bearing":
        is_held_out = life % fold_count(data) == fold
        roles = np.where(is_held_out, Role.TEST, blocked_split(stretches, test_share=0))
    else:
        used = np.full(len(life), True)
        if as_published and task == "onset":
            used = np.isin(snapshot, [*PAPER_HEALTHY, *PAPER_DAMAGED])
        roles = np.full(len(life), Role.UNUSED)
        roles[used] = random_split(classes[used], TEST_SHARE, np.random.default_rng(seed))
    return Split(progress, classes, roles)
