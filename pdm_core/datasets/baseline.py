"""A life's own normal level."""

import numpy as np

BASELINE_SNAPSHOTS = 50


def running_baseline(values: np.ndarray) -> np.ndarray:
    """For each row, the median of the life's first 50 rows, or of as many as it has seen."""
    early = range(1, min(len(values), BASELINE_SNAPSHOTS) + 1)
    medians = np.array([np.median(values[:count], axis=0) for count in early])
    return medians[np.minimum(np.arange(len(values)), len(medians) - 1)]
