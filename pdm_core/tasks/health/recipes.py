"""The paper's recipes and ours, and the spaces that their searches explore."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from pdm_core.features.envelope import ENVELOPES, LINES
from pdm_core.features.spectrum import BANDS
from pdm_core.lstm import Lstm, Network
from pdm_core.machine import Frozen
from pdm_core.search import Gene, Genome
from pdm_core.tasks.health.inputs import Inputs

HealthTask = Literal["onset", "stage"]
CLASS_NAMES: dict[HealthTask, list[str]] = {"onset": ["healthy", "damaged"], "stage": [*"0123456"]}


class Recipe(Frozen):
    """With a quantile head, the network learns how far through its stages a life is."""

    inputs: Inputs
    network: Lstm
    members: int = 1  # networks whose outputs are averaged
    noise: float = 0.0  # added to the scaled training inputs, afresh in each epoch

    def __str__(self) -> str:
        units, spans = self.network.units, self.inputs.spans
        shape = f"{self.inputs.steps} steps, {len(units)} x {units[0]} units"
        return shape + (f", means over {' and '.join(map(str, spans))}" if spans else "")


def outputs_of(networks: Sequence[Network], sequences: np.ndarray) -> np.ndarray:
    return np.mean([network.predict(sequences) for network in networks], axis=0)


def classes_of(task: HealthTask, settings: Lstm, outputs: np.ndarray) -> np.ndarray:
    if settings.quantiles:
        return np.clip(outputs[:, 0], 0, len(CLASS_NAMES[task]) - 1).astype(int)
    return outputs.argmax(axis=1)


PAPER_GENES = (Gene("steps", 2, 10), Gene("layers", 1, 5), Gene("units", 10, 150))
PAPER_BENCHMARK = (4, 3, 30)  # the network that compares subsets


def paper_recipe(features: Sequence[str], genome: Genome) -> Recipe:
    steps, layers, units = genome
    # The paper gives neither optimiser nor batch size: these are Keras's defaults.
    network = Lstm(units=(units,) * layers, epochs=100, patience=10)
    return Recipe(inputs=Inputs(features=tuple(features), steps=steps), network=network)


PUBLISHED_RECIPE = paper_recipe(("kurtosis", "skewness", "crest_factor"), (8, 3, 115))

# Neighbouring features say much the same, so selection keeps or drops them together.
FEATURE_GROUPS = {
    "level": ("std", "peak_to_peak", "rpm"),
    "shape": ("kurtosis", "skewness", "crest_factor"),
    "waveform": ("waveform_factor", "waveform_entropy"),
    "envelope amplitudes": ENVELOPES,
    "envelope lines": LINES,
    **{f"bands {start + 1}-{start + 4}": BANDS[start : start + 4] for start in range(0, 16, 4)},
}
OUR_GENES = (
    Gene("steps", 2, 10),
    Gene("layers", 1, 2),
    Gene("units", 8, 64),
    Gene("short_span", 1, 10),
    Gene("long_span", 16, 48),
)
OUR_START = (4, 1, 32, 6, 32)


def our_recipe(task: HealthTask, features: Sequence[str], genome: Genome, epochs: int) -> Recipe:
    steps, layers, units, *spans = genome
    network = Lstm(
        units=(units,) * layers,
        quantiles=(0.5,) if task == "stage" else (),
        learning_rate=0.01,
        cosine_decay=True,
        weight_decay=0.3,
        batch_size=64,
        # A yes or no is learnt much sooner than a position.
        epochs=epochs if task == "stage" else max(1, epochs // 3),
        patience=None,
    )
    inputs = Inputs(features=tuple(features), steps=steps, spans=tuple(spans))
    return Recipe(inputs=inputs, network=network, noise=0.1)
