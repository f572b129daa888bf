"""What runs in each side's own process. The trainer holds TensorFlow to one thread in ours."""

import os
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from statistics import median
from typing import Any

import pandas as pd

from benchmarks.measure import seconds_of
from pdm_core.tracking.champions import WEIGHTS

OURS, PREDICT = "ours", "Keras predict"
TRACED, COMPILED = "Keras, unrolled and traced", "Keras, unrolled, traced and compiled by XLA"

_tables: dict[str, pd.DataFrame] = {}


def start(is_ours: bool) -> None:
    """The slow imports, while the champions are trained."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # Importing the trainer turns TensorFlow's own default off, and a child process inherits that.
    os.environ.pop("TF_ENABLE_ONEDNN_OPTS", None)
    import_module("mlflow.pyfunc" if is_ours else "benchmarks.predict.keras_peer")


def hold(table: pd.DataFrame) -> None:
    _tables["asked"] = table


def answers(side: str, model: Path) -> Any:
    return _loaded(side, model)(_tables["asked"])


def seconds(side: str, model: Path, calls: int) -> float:
    return median(seconds_of(lambda: answers(side, model)) for _ in range(calls))


@cache
def _loaded(side: str, model: Path) -> Callable[[pd.DataFrame], Any]:
    if side == OURS:
        import mlflow.pyfunc

        return mlflow.pyfunc.load_model(str(model)).predict
    from benchmarks.predict import keras_peer

    return keras_peer.load(model / "artifacts" / WEIGHTS, side != PREDICT, xla=side == COMPILED)
