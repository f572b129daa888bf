"""The fused TensorFlow graph: a whole epoch in one call.

Weights and optimiser state are plain tensors of unknown size, so one trace serves every width,
sequence length and seed, and nothing accumulates from one training to the next.
"""

import contextlib
import functools
import os
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

import tensorflow as tf

from pdm_core.lstm.settings import Lstm

# One thread per training: the products are too small to share, and sums keep a fixed order.
# TensorFlow refuses if the caller has already used it; training then runs on their threads.
with contextlib.suppress(RuntimeError):
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)

# Keras's defaults.
ADAM_BETA_1, ADAM_BETA_2, RMSPROP_RHO, EPSILON = 0.9, 0.999, 0.9, 1e-7

Tensor: TypeAlias = tf.Tensor


class Structure(NamedTuple):
    """The settings that change the graph's operations, and not only its numbers."""

    depth: int
    relu: bool
    pooling: str
    has_quantiles: bool
    has_dropout: bool
    optimizer: str

    @classmethod
    def of(cls, settings: Lstm) -> "Structure":
        return cls(
            len(settings.units),
            settings.relu,
            settings.pooling,
            bool(settings.quantiles),
            settings.dropout > 0,
            settings.optimizer,
        )


class Batch(NamedTuple):
    steps: Tensor  # (steps, sequences, inputs)
    targets: Tensor  # (sequences, outputs): class shares, or the true value in every column
    weights: Tensor  # (sequences,)


class State(NamedTuple):
    flat: Tensor  # every weight, in the order of `Lstm.parameter_shapes`
    velocity: Tensor
    power: Tensor
    updates: Tensor


def gradient(
    structure: Structure,
    flat: Tensor,
    shapes: Tensor,
    quantiles: Tensor,
    batch: Batch,
    dropout: Tensor,
    seed: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    """The batch's weighted mean loss, its outputs, and the loss's gradient by `flat`.

    The backward pass is written out because that traces several times faster than a tape.
    `shapes` has a row for each piece of `flat`; a bias counts as one row.
    """
    pieces = tf.split(flat, tf.reduce_prod(shapes, axis=1), num=2 * structure.depth + 2)
    shape_of = tf.unstack(shapes, num=len(pieces))
    length, count, _ = tf.unstack(tf.shape(batch.steps))
    last = tf.cast(length, tf.int64)

    steps, layers = batch.steps, []
    for depth in range(structure.depth):
        width = shape_of[2 * depth][1] // 4
        start, no_peephole = tf.zeros([count, width]), tf.zeros([width])
        arguments = {
            "seq_len_max": last,
            "x": steps,
            "w": tf.reshape(pieces[2 * depth], shape_of[2 * depth]),
            "b": pieces[2 * depth + 1],
            "use_peephole": False,
            **dict.fromkeys(["cs_prev", "h_prev"], start),
            **dict.fromkeys(["wci", "wcf", "wco"], no_peephole),
        }
        gates = tf.raw_ops.BlockLSTMV2(**arguments, cell_clip=0)
        steps, mask = gates.h, None
        if structure.has_dropout:
            draws = tf.random.stateless_uniform(tf.shape(steps), seed + [0, depth], alg="philox")  # noqa: RUF005
            mask = tf.cast(draws >= dropout, tf.float32) / (1 - dropout)
        if structure.relu:
            is_positive = tf.cast(steps > 0, tf.float32)
            mask = is_positive if mask is None else mask * is_positive
        steps = steps if mask is None else steps * mask
        layers.append((arguments, gates, mask))

    if structure.pooling == "last":
        pooled, shares = steps[-1], tf.one_hot(length - 1, length)
    else:
        pooled, shares = tf.reduce_mean(steps, 0), tf.ones([length]) / tf.cast(length, tf.float32)
    head = tf.reshape(pieces[-2], shape_of[-2])
    outputs = tf.matmul(pooled, head) + pieces[-1]
    if structure.has_quantiles:
        error = batch.targets - outputs
        by_output = (tf.cast(error < 0, tf.float32) - quantiles) / tf.cast(
            tf.size(quantiles), tf.float32
        )
        losses = -tf.reduce_sum(by_output * error, 1)
    else:
        losses, by_output = tf.raw_ops.SoftmaxCrossEntropyWithLogits(
            features=outputs, labels=batch.targets
        )
        outputs = by_output + batch.targets
    weights = batch.weights / tf.cast(count, tf.float32)
    by_output *= tf.expand_dims(weights, 1)

    slopes = [tf.matmul(pooled, by_output, transpose_a=True), tf.reduce_sum(by_output, 0)]
    by_step = tf.reshape(shares, [-1, 1, 1]) * tf.matmul(by_output, head, transpose_b=True)
    for arguments, gates, mask in reversed(layers):
        backward = tf.raw_ops.BlockLSTMGradV2(
            **arguments,
            **gates._asdict(),
            cs_grad=tf.zeros_like(by_step),
            h_grad=by_step if mask is None else by_step * mask,
        )
        by_step, slopes = backward.x_grad, [backward.w_grad, backward.b_grad, *slopes]
    slope = tf.concat([tf.reshape(piece, [-1]) for piece in slopes], 0)
    return tf.reduce_sum(losses * weights), outputs, slope


def _update(optimizer: str, state: State, slope: Tensor, rate: Tensor, decay: Tensor) -> State:
    updates, velocity = state.updates + 1, state.velocity
    if optimizer == "adam":
        velocity += (slope - velocity) * (1 - ADAM_BETA_1)
        power = state.power + (tf.square(slope) - state.power) * (1 - ADAM_BETA_2)
        unbiased = rate * tf.sqrt(1 - ADAM_BETA_2**updates) / (1 - ADAM_BETA_1**updates)
        change = velocity * unbiased / (tf.sqrt(power) + EPSILON)
    else:
        power = RMSPROP_RHO * state.power + (1 - RMSPROP_RHO) * tf.square(slope)
        change = rate * slope * tf.math.rsqrt(power + EPSILON)
    return State(state.flat * (1 - rate * decay) - change, velocity, power, updates)


def _floats(rank: int) -> tf.TensorSpec:
    return tf.TensorSpec([None] * rank, tf.float32)


@functools.cache
def epoch_function(structure: Structure) -> Callable[..., tuple[State, Tensor, Tensor]]:
    """Trace one epoch. It returns the new state, the mean loss and the outputs in `order`."""

    @tf.function(
        autograph=False,
        input_signature=[
            State(_floats(1), _floats(1), _floats(1), _floats(0)),
            Batch(_floats(3), _floats(2), _floats(1)),
            tf.TensorSpec([None], tf.int32),
            tf.TensorSpec([None, 2], tf.int32),
            _floats(1),
            tf.TensorSpec([2], tf.int32),
            _floats(1),
        ],
    )
    def epoch(
        state: State,
        data: Batch,
        order: Tensor,
        shapes: Tensor,
        quantiles: Tensor,
        integers: Tensor,
        rates: Tensor,
    ) -> tuple[State, Tensor, Tensor]:
        batch_size, seed = tf.unstack(integers)
        rate, decay, dropout = tf.unstack(rates, num=3)

        def step(
            start: Tensor, state: State, total: Tensor, seen: tf.TensorArray
        ) -> tuple[Tensor, State, Tensor, tf.TensorArray]:
            rows = order[start : start + batch_size]
            batch = Batch(
                tf.gather(data.steps, rows, axis=1),
                tf.gather(data.targets, rows),
                tf.gather(data.weights, rows),
            )
            mask_seed = tf.stack([seed, start * structure.depth])
            loss, outputs, slope = gradient(
                structure, state.flat, shapes, quantiles, batch, dropout, mask_seed
            )
            return (
                start + batch_size,
                _update(structure.optimizer, state, slope, rate, decay),
                total + loss * tf.cast(tf.size(rows), tf.float32),
                seen.write(start // batch_size, outputs),
            )

        count = tf.size(order)
        seen = tf.TensorArray(
            tf.float32, (count - 1) // batch_size + 1, infer_shape=False, element_shape=[None, None]
        )
        _, state, total, seen = tf.while_loop(
            lambda start, *_: start < count, step, (0, state, 0.0, seen), parallel_iterations=1
        )
        return state, total / tf.cast(count, tf.float32), seen.concat()

    return epoch


def floats(values: object) -> Tensor:
    return tf.constant(values, tf.float32)
