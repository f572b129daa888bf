"""One LSTM layer in the graph: its fused forward pass, and the gradients of that."""

from typing import Any, NamedTuple, Self

from pdm_core.lstm.backend import Tensor, tf


class Slopes(NamedTuple):
    steps: Tensor
    kernel: Tensor
    bias: Tensor


class Layer(NamedTuple):
    arguments: dict[str, Any]
    # Each (steps, sequences, units): the gates i, f, ci and o, the cell cs, its tanh co, and h.
    states: Any

    @classmethod
    def run(cls, steps: Tensor, kernel: Tensor, bias: Tensor) -> Self:
        length, count, _ = tf.unstack(tf.shape(steps))
        width = tf.size(bias) // 4
        arguments = {
            "seq_len_max": tf.cast(length, tf.int64),
            "x": steps,
            "w": kernel,
            "b": bias,
            "use_peephole": False,
            **dict.fromkeys(["cs_prev", "h_prev"], tf.zeros([count, width])),
            **dict.fromkeys(["wci", "wcf", "wco"], tf.zeros([width])),
        }
        return cls(arguments, tf.raw_ops.BlockLSTMV2(**arguments, cell_clip=0))

    def slopes(self, by_output: Tensor) -> Slopes:
        """Backpropagate in one fused operation, which is quickest for a narrow layer."""
        fused = tf.raw_ops.BlockLSTMGradV2(
            **self.arguments,
            **self.states._asdict(),
            cs_grad=tf.zeros_like(by_output),
            h_grad=by_output,
        )
        return Slopes(fused.x_grad, fused.w_grad, fused.b_grad)

    def wide_slopes(self, by_output: Tensor) -> Slopes:
        """The same slopes, with only the recurrence going step by step.

        The fused operation takes every product a step at a time, at half the speed of a large one.
        """
        steps, outputs = self.arguments["x"], self.states.h
        _, count, below = tf.unstack(tf.shape(steps))
        from_below, recurrent = tf.split(self.arguments["w"], [below, -1])
        by_gates = self._by_gates(by_output, tf.transpose(recurrent))

        def by_weight(inputs: Tensor, by_gates: Tensor) -> Tensor:
            rows = tf.reshape(inputs, [-1, tf.shape(inputs)[2]])
            return tf.matmul(rows, by_gates, transpose_a=True)

        return Slopes(
            tf.reshape(tf.matmul(by_gates, from_below, transpose_b=True), tf.shape(steps)),
            tf.concat([by_weight(steps, by_gates), by_weight(outputs[:-1], by_gates[count:])], 0),
            tf.reduce_sum(by_gates, 0),
        )

    def _by_gates(self, by_output: Tensor, back: Tensor) -> Tensor:
        """The slope by each gate's input: (steps x sequences, 4 units)."""
        admit, cell, keep, emit, candidate, squashed, _ = self.states
        earlier_cell = tf.concat([tf.zeros_like(cell[:1]), cell[:-1]], 0)
        sigmoid, tanh = tf.raw_ops.SigmoidGrad, tf.raw_ops.TanhGrad
        to_cell = tanh(y=squashed, dy=emit)
        to_gates = tf.concat(
            [
                sigmoid(y=admit, dy=candidate),
                sigmoid(y=keep, dy=earlier_cell),
                tanh(y=candidate, dy=admit),
                sigmoid(y=emit, dy=squashed),
            ],
            2,
        )

        def step(
            at: Tensor, by_hidden: Tensor, by_cell: Tensor, found: tf.TensorArray
        ) -> tuple[Tensor, Tensor, Tensor, tf.TensorArray]:
            by_cell += by_hidden * to_cell[at]
            by_gates = tf.concat([by_cell, by_cell, by_cell, by_hidden], 1) * to_gates[at]
            by_hidden = by_output[at - 1] + by_gates @ back  # unused after step 0
            return at - 1, by_hidden, by_cell * keep[at], found.write(at, by_gates)

        length, last = tf.shape(cell)[0], by_output[-1]
        found = tf.TensorArray(tf.float32, length, infer_shape=False, element_shape=[None, None])
        start = (length - 1, last, tf.zeros_like(last), found)
        unknown = [tf.TensorShape(shape) for shape in ([], [None, None], [None, None], None)]
        *_, found = tf.while_loop(
            lambda at, *_: at >= 0, step, start, tuple(unknown), parallel_iterations=1
        )
        return found.concat()
