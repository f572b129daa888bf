"""A life's features as the sequences that a peer trains on."""

from collections.abc import Mapping

import numpy as np

from pdm_core.lstm import Examples


def split_sequences(arrays: Mapping[str, np.ndarray], steps: int) -> tuple[Examples, Examples]:
    """Training and validation examples, from what `benchmarks.ims.stage_arrays` gives."""
    targets = np.eye(arrays["classes"].max() + 1, dtype=np.float32)[arrays["classes"]]

    def examples(rows: np.ndarray) -> Examples:
        trailing = np.maximum(rows[:, None] + np.arange(1 - steps, 1), 0)
        return Examples(arrays["values"][trailing], targets[rows])

    return examples(arrays["training"]), examples(arrays["validation"])
