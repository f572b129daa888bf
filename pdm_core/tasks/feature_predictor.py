"""What the champions that read rows of the lake have in common."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import polars as pl

from pdm_core.datasets import activity
from pdm_core.errors import InputError
from pdm_core.tasks.predictor import Predictor, as_table

if TYPE_CHECKING:
    import pandas as pd

KEYS = ("machine", "bearing", "snapshot")


class FeaturePredictor(Predictor):
    def predict(self, frame: pd.DataFrame | pl.DataFrame | Mapping[str, Any]) -> pd.DataFrame:
        table = as_table(frame)
        return self.answers_or_refusal(pl.from_pandas(table)).to_pandas().set_axis(table.index)

    @abstractmethod
    def answers(self, features: pl.DataFrame) -> pl.DataFrame:
        """A row for each row of `Workspace.features()` given, from what was known at its time."""

    def answers_or_refusal(self, features: pl.DataFrame) -> pl.DataFrame:
        """For a caller who can be told to pass other rows."""
        return self.answers(features)


def checked(features: pl.DataFrame, inputs: Iterable[str]) -> pl.DataFrame:
    """The frame with the lake's types, which JSON loses, or an error that says what it lacks."""
    needed = dict.fromkeys([*KEYS, *activity.COLUMNS, *inputs])
    if missing := [name for name in needed if name not in features.columns]:
        raise InputError(
            f"the frame lacks the columns {missing}; pass rows of Workspace.features()"
        )
    if features.schema["time"] == pl.String:
        features = features.with_columns(pl.col("time").str.to_datetime())
    elif features.schema["time"].is_numeric() and features["time"].count():
        raise InputError("the column time holds numbers; pass datetimes, or ISO 8601 text")
    return features.cast(dict.fromkeys(inputs, pl.Float64))


def follows_on() -> pl.Expr:
    """In a bearing's distinct snapshots, sorted: whether each is 0, or has its predecessor."""
    return pl.col("snapshot") == pl.col("snapshot").shift(fill_value=-1) + 1


def for_each_row(features: pl.DataFrame, answered: pl.DataFrame) -> pl.DataFrame:
    """Spread each snapshot's answer over its channels' rows; null where it has none."""
    return features.select(KEYS).join(answered, KEYS, "left", maintain_order="left").drop(KEYS)
