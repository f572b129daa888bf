"""At most so many of `count` rows, evenly spaced.

The two rules pick different rows, so a task cannot swap them without changing its results.
"""

import numpy as np


def from_middles(count: int, most: int) -> np.ndarray:
    """A row from the middle of each equal span."""
    kept = min(count, most)
    return (2 * np.arange(kept) + 1) * count // (2 * kept)


def end_to_end(count: int, most: int) -> np.ndarray:
    """Rows from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)
