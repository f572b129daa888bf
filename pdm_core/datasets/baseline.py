"""A life's own normal level."""

import numpy as np

BASELINE_SNAPSHOTS = 50


def running_baseline(values: np.ndarray) -> np.ndarray:
    """For each row, the median of the life's first 50 rows, or of as many as it has seen."""
    early = values[:BASELINE_SNAPSHOTS].T
    counts = np.arange(early.shape[-1])
    # One sort serves every count: the rows that are not yet seen go to the end.
    ranked = np.sort(np.where(np.tri(len(counts), dtype=bool), early[..., None, :], np.inf))
    middles = (ranked[..., counts, counts // 2] + ranked[..., counts, (counts + 1) // 2]) / 2
    medians = np.where(np.logical_or.accumulate(np.isnan(early), axis=-1), np.nan, middles).T
    return medians[np.minimum(np.arange(len(values)), len(medians) - 1)]
