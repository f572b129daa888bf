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
) -> None:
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
    model.compile(
        settings.optimizer,
        "categorical_crossentropy",
        metrics=["accuracy"],
        jit_compile=False,
        steps_per_execution=math.ceil(len(training.targets) / settings.batch_size),
    )
    callbacks = [keras.callbacks.LambdaCallback(on_epoch_end=lambda _, logs: after_epoch(logs))]
    if settings.patience:
        callbacks.append(keras.callbacks.EarlyStopping(patience=settings.patience))
    model.fit(
        training.sequences,
        training.targets,
        batch_size=settings.batch_size,
        epochs=settings.epochs,
        validation_data=(validation.sequences, validation.targets),
        validation_batch_size=len(validation.targets),
        callbacks=callbacks,
        verbose=0,
    )
