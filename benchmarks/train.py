"""One training of the stage model's shape, set-up included, by our trainer and by Keras."""

import time
from collections.abc import Callable
from statistics import median

import numpy as np
import psutil

from benchmarks.row import Row
from pdm_core.lstm import Examples, Lstm, graph, train

EPOCHS = 50
SHAPES = [(4, 3, 30), (8, 3, 115)]  # steps, layers, units


def examples(steps: int) -> tuple[Examples, Examples]:
    """The paper's sizes: 688 training and 296 validation sequences, 3 features, 7 classes."""
    rng = np.random.default_rng(0)
    sequences = rng.random((984, steps, 3), np.float32)
    targets = np.eye(7, dtype=np.float32)[(7 * sequences[:, -1, 0]).astype(int)]
    return Examples(sequences[:688], targets[:688]), Examples(sequences[688:], targets[688:])


def ours(steps: int, layers: int, units: int) -> None:
    graph.epoch_function.cache_clear()  # pay for the trace, as only a worker's first trial does
    train(Lstm(units=(units,) * layers, epochs=EPOCHS, patience=None), *examples(steps))


def keras_fit(steps: int, layers: int, units: int) -> None:
    import keras

    training, validation = examples(steps)
    stack = [keras.layers.LSTM(units, return_sequences=n < layers - 1) for n in range(layers)]
    model = keras.Sequential([keras.Input((steps, 3)), *stack, keras.layers.Dense(7, "softmax")])
    model.compile("adam", "categorical_crossentropy", metrics=["accuracy"])
    model.fit(
        training.sequences,
        training.targets,
        batch_size=32,
        epochs=EPOCHS,
        validation_data=(validation.sequences, validation.targets),
        validation_batch_size=len(validation.targets),
        verbose=0,
    )
    keras.backend.clear_session()


def _seconds(work: Callable[..., None], shape: tuple[int, int, int]) -> float:
    started = time.perf_counter()
    work(*shape)
    return time.perf_counter() - started


def speed(shape: tuple[int, int, int], repeats: int) -> Row:
    import keras  # noqa: F401 - imports count on neither side

    pairs = [(_seconds(ours, shape), _seconds(keras_fit, shape)) for _ in range(repeats)]
    own, peer = map(median, zip(*pairs, strict=True))
    return Row("train", str(shape), "Keras fit", own, peer, "s")


def memory() -> Row:
    """Resident memory after 200 trials drawn from the paper's search space, and after 20."""
    rng, resident = np.random.default_rng(0), []
    for seed in range(200):
        steps, layers, units = rng.integers([2, 1, 10], [11, 6, 151]).tolist()
        train(Lstm(units=(units,) * layers, epochs=2), *examples(steps), seed=seed)
        resident.append(psutil.Process().memory_info().rss / 2**20)
    return Row(
        "memory", "after 200 trials", "ourselves after 20", resident[-1], resident[19], "MiB"
    )
