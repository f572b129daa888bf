"""Scores as they appear in scores.csv."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np


class Score(NamedTuple):
    task: str
    protocol: str
    model: str
    metric: str
    value: float
    std: float | None  # the sample deviation; None for one repeat
    repeats: int

    def __str__(self) -> str:
        return f"{self.value:.4f}" + (f" ± {self.std:.4f}" if self.std else "")


def summarise(
    task: str,
    protocol: str,
    model: str,
    repeats: Sequence[Mapping[str, float]],
    metrics: Iterable[str],
) -> list[Score]:
    """The mean and deviation over repeats of each of `metrics`."""
    scores = []
    for metric in metrics:
        values = np.array([repeat[metric] for repeat in repeats])
        # Rounding keeps the deviation of equal values at exactly zero.
        std = round(float(values.std(ddof=1)), 12) if len(values) > 1 else None
        scores.append(Score(task, protocol, model, metric, float(values.mean()), std, len(values)))
    return scores


def confusion(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """Counts, with a row per true class and a column per predicted class."""
    return np.bincount(truth * classes + predicted, minlength=classes**2).reshape(classes, classes)


def class_metrics(counts: np.ndarray) -> dict[str, float]:
    """Accuracy, and the F1 averaged over the classes that are true or predicted anywhere."""
    hits, seen = np.diag(counts), counts.sum(axis=0) + counts.sum(axis=1)
    return {
        "accuracy": float(hits.sum() / counts.sum()),
        "macro_f1": float(np.mean(2 * hits[seen > 0] / seen[seen > 0])),
    }


def balanced_error(truth: np.ndarray, predicted: np.ndarray) -> float:
    """The share of wrong answers within each true class, averaged over those classes."""
    return float(np.mean([np.mean(predicted[truth == own] != own) for own in np.unique(truth)]))
