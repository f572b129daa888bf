"""The shape of a stacked LSTM and how it is trained."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from pdm_core.machine import Frozen


class Lstm(Frozen):
    units: Annotated[tuple[PositiveInt, ...], Field(min_length=1)]  # one width per layer
    relu: bool = False  # on each layer's output, not inside the cell
    pooling: Literal["last", "mean"] = "last"  # which steps the head reads
    quantiles: tuple[Annotated[float, Field(gt=0, lt=1)], ...] = ()  # none: a softmax head
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0  # after each layer

    optimizer: Literal["adam", "rmsprop"] = "adam"
    learning_rate: PositiveFloat = 0.001
    cosine_decay: bool = False  # the rate falls to zero over `epochs`
    weight_decay: Annotated[float, Field(ge=0)] = 0.0  # decoupled, as in Keras
    batch_size: PositiveInt = 32
    epochs: PositiveInt = 100
    # Stop after this many epochs without a lower loss, and restore the best weights.
    # None trains every epoch and keeps the last weights.
    patience: PositiveInt | None = 10
    monitor: Literal["validation", "training"] = "validation"

    def parameter_shapes(self, inputs: int, outputs: int) -> list[tuple[int, ...]]:
        """Kernel and bias of each layer, then of the head."""
        shapes: list[tuple[int, ...]] = []
        for below, width in zip((inputs, *self.units), self.units, strict=False):
            shapes += [(below + width, 4 * width), (4 * width,)]
        return [*shapes, (self.units[-1], outputs), (outputs,)]

    def rough_seconds(self, sequences: int, steps: int, inputs: int) -> float:
        """A guess at the time for all epochs on one core, good enough to rank trainings."""
        products = sum(rows * columns for rows, columns in self.parameter_shapes(inputs, 0)[::2])
        per_step = 6e-11 * products + 1e-8 * sum(self.units)
        return self.epochs * sequences * (steps * per_step + 1e-4 / self.batch_size)
