"""The seven features of the GA-LSTM paper's Table 3."""

import math

import numpy as np
import polars as pl

PAPER_FEATURES = (
    "rms",
    "peak_to_peak",
    "kurtosis",
    "skewness",
    "crest_factor",
    "waveform_factor",
    "waveform_entropy",
)
# The paper leaves M open; 20 gives its correlation of 0.86 with the waveform factor.
ENTROPY_WINDOW = 20


def time_features(signals: np.ndarray) -> list[dict[str, float | None]]:
    """For each row, Table 3 but for the entropy, and `std`, the RMS without a sensor's offset.

    A ratio that a constant signal leaves undefined is None.
    """
    x = signals.astype(np.float64)
    length = x.shape[1]
    mean = x.sum(axis=1) / length
    # Two arrays serve every step: allocating one costs more than filling it.
    squared = np.abs(x)
    size = squared.sum(axis=1)
    x -= mean[:, None]
    second = np.square(x, out=squared).sum(axis=1)
    third = np.multiply(x, squared, out=x).sum(axis=1)
    fourth = np.square(squared, out=squared).sum(axis=1)
    means = np.array([size, second, third, fourth]) / length
    facts = np.array([signals.max(axis=1), signals.min(axis=1), mean, *means])
    return [_from_moments(*own) for own in facts.T.tolist()]


def _from_moments(
    highest: float,
    lowest: float,
    mean: float,
    size: float,
    second: float,
    third: float,
    fourth: float,
) -> dict[str, float | None]:
    varies = highest > lowest
    variance = second if varies else 0.0
    rms = math.sqrt(variance + mean**2)
    return {
        "rms": rms,
        "peak_to_peak": highest - lowest,
        "kurtosis": fourth / variance**2 - 3 if varies else None,
        "skewness": third / variance**1.5 if varies else None,
        "crest_factor": highest / rms if rms else None,
        "waveform_factor": rms / size if rms else None,
        "std": math.sqrt(variance),
    }


def waveform_entropy() -> pl.Expr:
    """The trailing mean of WF ln WF over one channel's life, shorter at its start."""
    factor = pl.col("waveform_factor")
    return (factor * factor.log()).rolling_mean(ENTROPY_WINDOW, min_samples=1)
