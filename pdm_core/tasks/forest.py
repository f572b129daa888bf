"""The random forest that stands beside our classifiers as a baseline."""

import numpy as np

TREES = 200


def forest_classes(
    training: np.ndarray, labels: np.ndarray, test: np.ndarray, seed: int
) -> np.ndarray:
    """Fit on the flattened training inputs, and give the class of each test input."""
    from sklearn.ensemble import RandomForestClassifier  # most workers never need it

    forest = RandomForestClassifier(TREES, random_state=seed)
    forest.fit(training.reshape(len(training), -1), labels)
    return forest.predict(test.reshape(len(test), -1))
