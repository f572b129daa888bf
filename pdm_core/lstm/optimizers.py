"""One update of the weights, by Keras's formulas and with its defaults."""

from collections.abc import Callable
from typing import NamedTuple

from pdm_core.lstm.backend import Tensor, tf

BETA_1, BETA_2, RHO, EPSILON = 0.9, 0.999, 0.9, 1e-7
# A variable of this name is private to its handle, and is freed with it.
ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"


class State(NamedTuple):
    flat: Tensor  # every weight, in the order of `Lstm.parameter_shapes`
    velocity: Tensor
    power: Tensor
    updates: Tensor


def choose(name: str, is_wide: bool) -> Callable[[State, Tensor, Tensor, Tensor], State]:
    return {"adam": _adam_in_place if is_wide else _adam, "rmsprop": _rmsprop}[name]


def _adam(state: State, slope: Tensor, rate: Tensor, decay: Tensor) -> State:
    updates = state.updates + 1
    velocity = state.velocity + (slope - state.velocity) * (1 - BETA_1)
    power = state.power + (tf.square(slope) - state.power) * (1 - BETA_2)
    unbiased = rate * tf.sqrt(1 - BETA_2**updates) / (1 - BETA_1**updates)
    change = velocity * unbiased / (tf.sqrt(power) + EPSILON)
    return State(state.flat * (1 - rate * decay) - change, velocity, power, updates)


def _adam_in_place(state: State, slope: Tensor, rate: Tensor, decay: Tensor) -> State:
    """TensorFlow's own kernel: three passes over the weights, not a dozen."""
    updates, handles = state.updates + 1, []
    for value in (state.flat * (1 - rate * decay), state.velocity, state.power):
        handles.append(
            tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[None], shared_name=ANONYMOUS)
        )
        tf.raw_ops.AssignVariableOp(resource=handles[-1], value=value)
    tf.raw_ops.ResourceApplyAdam(
        **dict(zip(("var", "m", "v"), handles, strict=True)),
        beta1_power=BETA_1**updates,
        beta2_power=BETA_2**updates,
        lr=rate,
        beta1=BETA_1,
        beta2=BETA_2,
        epsilon=EPSILON,
        grad=slope,
    )
    flat, velocity, power = (
        tf.raw_ops.ReadVariableOp(resource=h, dtype=tf.float32) for h in handles
    )
    return State(flat, velocity, power, updates)


def _rmsprop(state: State, slope: Tensor, rate: Tensor, decay: Tensor) -> State:
    power = RHO * state.power + (1 - RHO) * tf.square(slope)
    change = rate * slope * tf.math.rsqrt(power + EPSILON)
    return State(state.flat * (1 - rate * decay) - change, state.velocity, power, state.updates + 1)
