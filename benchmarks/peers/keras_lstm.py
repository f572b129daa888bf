"""A stacked LSTM classifier in Keras, on one core.

Unrolled, with a whole epoch in each call, is its quickest set-up at every size. XLA's epochs are
no shorter by enough to repay compiling.
"""

import math
from collections.abc import Callable

import keras
import tensorflow as tf

from pdm_core.lstm import Examples, Lstm

tf.config.threading.set_intra_op_parallelism_threads(1)
tf.config.threading.set_inter_op_parallelism_threads(1)


def fit(
    settings: Lstm,
    training: Examples,
    validation: Examples,
    seed: int = 0,
    after_epoch: Callable[[dict[str, float]], None] = lambda measured: None,
) -> float:
    """Returns the last validation accuracy."""
    keras.backend.clear_session()
    keras.utils.set_random_seed(seed)
    model = keras.Sequential([keras.Input(training.sequences.shape[1:])])
    for depth, width in enumerate(settings.units, start=1):
        is_last = depth == len(settings.units)
        model.add(keras.layers.LSTM(width, return_sequences=not is_last, unroll=True))
        if settings.relu:
            model.add(keras.layers.ReLU())
        if settings.dropout:
            model.add(keras.layers.Dropout(settings.dropout))
    model.add(keras.layers.Dense(training.targets.shape[1], "softmax"))
    steps = math.ceil(len(training.targets) / settings.batch_size)
    model.compile(
        settings.optimizer,
        "categorical_crossentropy",
        metrics=["accuracy"],
        jit_compile=False,
        steps_per_execution=steps,
    )
    callbacks = [keras.callbacks.LambdaCallback(on_epoch_end=lambda _, logs: after_epoch(logs))]
    if settings.patience:
        callbacks.append(keras.callbacks.EarlyStopping(patience=settings.patience))
    # An endless data set spares Keras a new iterator in every epoch.
    batches = tf.data.Dataset.from_tensor_slices((training.sequences, training.targets))
    batches = batches.shuffle(len(training.targets)).batch(settings.batch_size)
    held_out = tf.data.Dataset.from_tensors((validation.sequences, validation.targets))
    history = model.fit(
        batches.repeat(),
        epochs=settings.epochs,
        steps_per_epoch=steps,
        validation_data=held_out,
        shuffle=False,
        callbacks=callbacks,
        verbose=0,
    )
    return history.history["val_accuracy"][-1]
