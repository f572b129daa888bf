"""Diagnosis from the fault lines of the envelope spectrum, which carry over to other bearings."""

from typing import ClassVar, Literal

import numpy as np
from scipy import fft

from pdm_core.features.envelope import LOW_CUT_OF_NYQUIST, SLIP
from pdm_core.features.spectrum import local_floor
from pdm_core.lstm import Examples, Lstm, train
from pdm_core.machine import PARTS, FaultOrders, Frozen
from pdm_core.tasks.diagnosis.inputs import TINY
from pdm_core.tasks.diagnosis.signals import BAND, FLAT_TO, envelopes
from pdm_core.tasks.forest import forest_classes
from pdm_core.tasks.scores import class_metrics, confusion
from pdm_core.trials import Outcome, Trial

FAULTS = ("normal", *PARTS[:3])
NORMAL, OUTER, INNER, BALL = range(4)
Band = Literal["ringing", "whitened"]
BANDS: tuple[Band, ...] = ("ringing", "whitened")
HARMONICS = np.arange(1, 6)
SLIPS = np.linspace(1 - SLIP, 1 + SLIP, 81)
FLOOR_POINTS = 128
WHITENED_FROM = 0.05  # of half the sample rate
NOISE_HEIGHT = 1.0  # about what the best slip finds where there is no line
RISE_SCALE = np.log(10)  # ten times the power
LEVEL_JITTER = 0.15
SILENT_SHARE = 0.5
DRAWS = 512


def describe_lines(
    windows: np.ndarray, turns: np.ndarray, orders: FaultOrders
) -> tuple[np.ndarray, np.ndarray]:
    """The log height of each line, (windows, harmonics, parts, bands), and each window's log level.

    `turns` counts the shaft's turns in each window. Each part takes the slip that fits it best.
    """
    spectra = fft.rfft(windows)
    size = spectra.shape[1]
    ringing = spectra[:, int(LOW_CUT_OF_NYQUIST * size) : int(BAND * size)]
    wide = spectra[:, int(WHITENED_FROM * size) : int(FLAT_TO * size)]
    expected = np.multiply.outer(
        [orders.impacts(part) for part in PARTS], np.outer(SLIPS, HARMONICS)
    )
    lines = np.empty((len(windows), len(HARMONICS), len(PARTS), len(BANDS)), np.float32)
    for band, values in enumerate([ringing, wide / (np.abs(wide) + TINY)]):
        for row, power in enumerate(envelopes(values)):
            height = np.log1p(power * np.log(2) / (local_floor(power, FLOOR_POINTS) + TINY))
            teeth = height.take(np.rint(2 * turns[row] * expected).astype(int), mode="clip")
            best = teeth.sum(axis=2).argmax(axis=1)
            lines[row, :, :, band] = teeth[range(len(PARTS)), best].T
    return lines, np.log(np.sum(np.abs(ringing) ** 2, axis=1) + TINY)


class LineRecipe(Frozen):
    """A step is one harmonic: its height for each part and band, and the window's level."""

    bands: tuple[Band, ...]
    harmonics: int
    parts: int  # the first of outer, inner, ball and cage
    swap_races: bool  # an outer-race comb, moved to the inner race's rate, is an inner-race fault
    fading: float  # the deviation of a random log gain on all lines
    lstm: Lstm

    def __str__(self) -> str:
        return (
            f"{self.harmonics} harmonics of {', '.join(PARTS[: self.parts])} in the "
            f"{' and '.join(self.bands)} band, {'races swapped, ' * self.swap_races}"
            f"fading {self.fading:g}, {self.lstm.units[0]} units"
        )

    def sequences(self, lines: np.ndarray, levels: np.ndarray) -> np.ndarray:
        bands = [BANDS.index(band) for band in self.bands]
        chosen = lines[:, : self.harmonics, : self.parts, bands]
        heights = chosen.reshape(len(lines), self.harmonics, -1) / 2 - 1
        return np.dstack([heights, np.repeat(levels[:, None], self.harmonics, axis=1)])

    def draw(
        self, lines: np.ndarray, levels: np.ndarray, classes: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Augmented sequences and their classes, each class as likely as the next."""
        chance = 1 / np.bincount(classes)[classes]
        rows = rng.choice(len(classes), DRAWS, p=chance / chance.sum())
        lines, levels, classes = lines[rows], levels[rows], classes[rows]
        # A level shows that a bearing is damaged. It would also show which bearing it is.
        levels[classes != NORMAL] = rng.permutation(levels[classes != NORMAL])
        levels += rng.normal(0, LEVEL_JITTER, DRAWS)
        # A damaged ball often turns its defect away from the races, and then shows no line.
        silent = (classes == BALL) & (rng.random(DRAWS) < SILENT_SHARE)
        lines[silent] = rng.choice(lines[classes == NORMAL], silent.sum())
        if self.swap_races:
            swapped = rng.random(DRAWS) < 0.5
            lines[swapped, :, :2] = lines[swapped][:, :, 1::-1]
            classes[swapped] = np.array([NORMAL, INNER, OUTER, BALL])[classes[swapped]]
        gains = rng.lognormal(0, self.fading, (DRAWS, 1, 1, 1))
        return self.sequences(NOISE_HEIGHT + (lines - NOISE_HEIGHT) * gains, levels), classes


class LineTrial(Trial):
    """The data holds `lines`, `levels`, `classes` and `folds`, with a row per window."""

    version: ClassVar[int] = 2

    task: str = "diagnosis"
    recipe: LineRecipe
    learner: Literal["lstm", "forest"] = "lstm"
    members: int = 1  # networks whose probabilities are averaged
    training_folds: tuple[int, ...]
    test_fold: int

    def run(self) -> Outcome:
        lines, levels, classes, folds = (
            self.data.arrays[name] for name in ("lines", "levels", "classes", "folds")
        )
        known, asked = np.isin(folds, self.training_folds), folds == self.test_fold
        # The rise over a sound bearing. It saturates, or the loudest faults would set the scale.
        rise = levels - levels[known & (classes == NORMAL)].mean()
        levels = 4 * np.tanh(rise / RISE_SCALE) - 2
        test = self.recipe.sequences(lines[asked], levels[asked])

        def draw(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
            return self.recipe.draw(lines[known], levels[known], classes[known], rng)

        def examples(rng: np.random.Generator) -> Examples:
            sequences, targets = draw(rng)
            return Examples(sequences, np.eye(len(FAULTS))[targets])

        curves = {}
        if self.learner == "forest":
            rng = np.random.default_rng(self.seed)
            sequences, targets = map(np.concatenate, zip(draw(rng), draw(rng), strict=True))
            predicted = forest_classes(sequences, targets, test, self.seed)
        else:
            seeds = range(self.members * self.seed, self.members * (self.seed + 1))
            trainings = [train(self.recipe.lstm, examples, seed=seed) for seed in seeds]
            shares = np.mean([each.network.predict(test) for each in trainings], axis=0)
            predicted, curves = shares.argmax(axis=1), trainings[0].curves
        counts = confusion(classes[asked], predicted, len(FAULTS))
        return Outcome(class_metrics(counts), curves, {self.protocol: counts})

    def cost(self) -> float:
        return 0.6 if self.learner == "forest" else 0.1 * self.members
