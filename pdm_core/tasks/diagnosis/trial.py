"""One training under one plan, scored on each of the plan's tests."""

import time
from abc import abstractmethod
from dataclasses import replace

import numpy as np

from pdm_core.lstm import Examples, Lstm, Network, train
from pdm_core.machine import Frozen
from pdm_core.tasks.diagnosis.inputs import Inputs
from pdm_core.tasks.diagnosis.signals import recoloured, sped_up, with_noise
from pdm_core.tasks.diagnosis.windows import Windows, drawn, thinned, tiled
from pdm_core.tasks.forest import forest_classes
from pdm_core.tasks.scores import class_metrics, confusion
from pdm_core.trials import Dataset, Outcome, Trial

TRAINING = "training"
NOISY_TEST, DISTURBED_TEST = "noise_0db", "disturbed"
TEST_WINDOWS = 4000  # about the most in one test
# Without augmentation, a model gets as many training windows as in the paper: 13 times 150.
TRAINING_WINDOWS, PER_CLASS = 1950, 150
FOREST_DRAWS = 2048
SPEEDS = 8  # in one draw; windows that share a speed are resampled together
SPEED_CHANGE = 0.015
SPEED_ERROR = 0.01  # of the stated speed; slip looks the same
CLEAN_SNR_DB = 40
NOISY_SHARE, SPEEDLESS_SHARE = 0.6, 0.25


class Augmentation(Frozen):
    """Each epoch draws fresh windows, and disturbs them."""

    draws: int
    gain_db: float  # the deviation of the random gain curves
    lowest_snr_db: float
    speed: float = 0.0  # the largest change of speed, as a share

    def disturb(self, windows: Windows, rng: np.random.Generator) -> Windows:
        count = len(windows.rpm)
        samples = recoloured(windows.samples, self.gain_db, rng)
        rpm = windows.rpm * rng.uniform(1 - SPEED_ERROR, 1 + SPEED_ERROR, count)
        for rows in np.array_split(np.arange(count), SPEEDS) if self.speed else ():
            samples[rows], factor = sped_up(samples[rows], 1 + self.speed * rng.uniform(-1, 1))
            rpm[rows] *= factor
        noisy = rng.random(count) < NOISY_SHARE
        # Most of the draws lie near the low end, where there is most to learn.
        snr_db = self.lowest_snr_db + (CLEAN_SNR_DB - self.lowest_snr_db) * rng.random(count) ** 3
        samples[noisy] = with_noise(samples[noisy], snr_db[noisy], rng)
        rpm = np.where(rng.random(count) < SPEEDLESS_SHARE, np.nan, rpm)
        return Windows(samples, windows.classes, rpm)


# What the search asks a recipe to withstand, on validation data.
DISTURBANCE = Augmentation(draws=0, gain_db=4, lowest_snr_db=-2, speed=SPEED_CHANGE)


class Recipe(Frozen):
    inputs: Inputs
    lstm: Lstm
    augmentation: Augmentation | None = None


class PlannedTrial(Trial):
    """`plan` holds the stretches of the training and of each test by name, and the classes."""

    task: str = "diagnosis"
    plan: Dataset

    @property
    @abstractmethod
    def window(self) -> int: ...

    @abstractmethod
    def classify(self, tests: list[Windows]) -> tuple[np.ndarray, Outcome]:
        """Train, and give the class of each window in `tests`, with whatever else was learnt."""

    @property
    def class_count(self) -> int:
        return len(self.plan.facts["classes"])

    def run(self) -> Outcome:
        clock = time.process_time()
        tests = {name: self.test_windows(name) for name in self.plan.arrays if name != TRAINING}
        predicted, outcome = self.classify(list(tests.values()))
        for name, windows in tests.items():
            own, predicted = np.split(predicted, [len(windows.classes)])
            outcome.arrays[name] = confusion(windows.classes, own, self.class_count)
            scores = class_metrics(outcome.arrays[name])
            outcome.metrics |= {f"{name}/{metric}": value for metric, value in scores.items()}
        outcome.metrics["cpu_seconds"] = time.process_time() - clock
        return outcome

    def training_windows(self) -> Windows:
        rows = tiled(self.plan.arrays[TRAINING], self.window)
        per_class = max(PER_CLASS, TRAINING_WINDOWS // self.class_count)
        return Windows.read(self.data, thinned(rows, per_class))

    def augmented_windows(self, augmentation: Augmentation, rng: np.random.Generator) -> Windows:
        rows = drawn(self.plan.arrays[TRAINING], self.window, augmentation.draws, rng)
        return augmentation.disturb(Windows.read(self.data, rows), rng)

    def test_windows(self, name: str) -> Windows:
        stretches, rng = self.plan.arrays[name], np.random.default_rng([self.seed, 1])
        if name == DISTURBED_TEST:
            rows = drawn(stretches, self.window, 40 * self.class_count, rng)
            return DISTURBANCE.disturb(Windows.read(self.data, rows), rng)
        rows = tiled(stretches, self.window, most=max(1, TEST_WINDOWS // len(stretches)))
        windows = Windows.read(self.data, rows)
        if name == NOISY_TEST:
            return replace(windows, samples=with_noise(windows.samples, 0, rng))
        return windows


class RecipeTrial(PlannedTrial):
    recipe: Recipe

    @property
    def window(self) -> int:
        return self.recipe.inputs.window

    def sequences(self, windows: Windows) -> np.ndarray:
        return self.recipe.inputs.of(windows.samples, windows.rpm)


class LstmTrial(RecipeTrial):
    def classify(self, tests: list[Windows]) -> tuple[np.ndarray, Outcome]:
        augmentation = self.recipe.augmentation
        first = (
            self.augmented_windows(augmentation, np.random.default_rng([self.seed, 2]))
            if augmentation
            else self.training_windows()
        )
        sample = self.sequences(first)
        centre, scale = sample.mean(axis=(0, 1)), sample.std(axis=(0, 1))
        scale[scale == 0] = 1

        def examples(windows: Windows) -> Examples:
            targets = np.eye(self.class_count, dtype=np.float32)[windows.classes]
            return Examples((self.sequences(windows) - centre) / scale, targets)

        training = train(
            self.recipe.lstm,
            (lambda rng: examples(self.augmented_windows(augmentation, rng)))
            if augmentation
            else examples(first),
            seed=self.seed,
        )
        network = _with_scaling(training.network, centre, scale)
        outcome = Outcome({}, training.curves, {"weights": network.flat()})
        probabilities = [network.predict(self.sequences(windows)) for windows in tests]
        if tests:
            truth = np.concatenate([windows.classes for windows in tests])
            given = np.take_along_axis(np.concatenate(probabilities), truth[:, None], axis=1)
            outcome.metrics["true_probability"] = float(given.mean())
        return np.array([row for each in probabilities for row in each.argmax(axis=1)]), outcome

    def cost(self) -> float:
        recipe, augmentation = self.recipe, self.recipe.augmentation
        count = augmentation.draws if augmentation else TRAINING_WINDOWS
        preparing = 4e-8 * count * self.window * (recipe.lstm.epochs if augmentation else 1)
        return preparing + recipe.lstm.rough_seconds(count, *recipe.inputs.shape)


class ForestTrial(RecipeTrial):
    """The baseline: a forest on a recipe's augmented inputs, averaged over the steps."""

    def classify(self, tests: list[Windows]) -> tuple[np.ndarray, Outcome]:
        augmentation = self.recipe.augmentation
        assert augmentation
        more = augmentation.model_copy(update={"draws": FOREST_DRAWS})
        training = self.augmented_windows(more, np.random.default_rng([self.seed, 2]))
        known, *asked = (self.sequences(windows).mean(axis=1) for windows in (training, *tests))
        return forest_classes(known, training.classes, np.vstack(asked), self.seed), Outcome({})

    def cost(self) -> float:
        return 3.0


def _with_scaling(network: Network, centre: np.ndarray, scale: np.ndarray) -> Network:
    """Fold the inputs' standardisation into the first layer, so that the weights are all."""
    kernel, bias, *rest = network.weights
    scaled = kernel[: len(scale)] / scale[:, None]
    first = [np.vstack([scaled, kernel[len(scale) :]]), bias - centre @ scaled]
    return Network(network.settings, first + rest)
