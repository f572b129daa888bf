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


def time_features(samples: np.ndarray) -> dict[str, float | None]:
    """Table 3 but for the entropy, and `std`, the RMS without a sensor's offset.

    A ratio that a constant signal leaves undefined is None.
    """
    x = samples.astype(np.float64)
    mean, highest, lowest = float(x.mean()), float(x.max()), float(x.min())
    centred = x - mean
    squared = centred * centred
    varies = highest > lowest
    variance = float(squared.mean()) if varies else 0.0
    rms = math.sqrt(variance + mean**2)
    return {
        "rms": rms,
        "peak_to_peak": highest - lowest,
        "kurtosis": float((squared * squared).mean()) / variance**2 - 3 if varies else None,
        "skewness": float((squared * centred).mean()) / variance**1.5 if varies else None,
        "crest_factor": highest / rms if rms else None,
        "waveform_factor": rms / float(np.abs(x).mean()) if rms else None,
        "std": math.sqrt(variance),
    }


def waveform_entropy() -> pl.Expr:
    """The trailing mean of WF ln WF over one channel's life, shorter at its start."""
    factor = pl.col("waveform_factor")
    return (factor * factor.log()).rolling_mean(ENTROPY_WINDOW, min_samples=1)
