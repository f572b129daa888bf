"""The paper's recipe, and the space in which the GA looks for ours."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from pdm_core.lstm import Lstm
from pdm_core.search import Gene, Genome
from pdm_core.tasks.diagnosis.corpus import MIN_SAMPLES
from pdm_core.tasks.diagnosis.inputs import Envelope, Raw, Spectra
from pdm_core.tasks.diagnosis.plans import Planner
from pdm_core.tasks.diagnosis.trial import SPEED_CHANGE, Augmentation, Recipe
from pdm_core.tasks.diagnosis.windows import shortest
from pdm_core.trials import Dataset

PAPER_WINDOW, PAPER_UNITS, PAPER_STEP_WIDTH = 256, (64, 32, 32), 16
PUBLISHED_ACCURACY = {"paper": 0.9865, "load_2hp": 0.978, "load_3hp": 0.984}

GENES = (
    Gene("log2 of the frame", 9, 10),
    Gene("steps", 2, 6),
    Gene("layers", 1, 3),
    Gene("units", 32, 96),
    Gene("learning rate, in thousandths", 3, 15),
    Gene("gain curves, dB", 3, 6),
    Gene("lowest SNR, dB", -6, -2),
)
START: Genome = (9, 2, 1, 80, 10, 4, -3)
# Half a second of signal is then enough at any rate, unless the shaft is slow.
WINDOW_S, FEWEST_TURNS, USUAL_TURNS = 0.48, 4, 14
MOST_OF_A_STRETCH = 0.75
LONGEST_WINDOW = 2**15


def paper_recipe(
    width: int = PAPER_STEP_WIDTH, window: int = PAPER_WINDOW, units: tuple[int, ...] = PAPER_UNITS
) -> Recipe:
    lstm = Lstm(
        units=units, relu=True, dropout=0.2, optimizer="rmsprop", patience=5, monitor="training"
    )
    return Recipe(inputs=Raw(window=window, width=width), lstm=lstm)


def annealed(units: tuple[int, ...], rate: float, epochs: int, batch_size: int = 32) -> Lstm:
    """A fixed schedule, so that no data has to be held back to stop it."""
    return Lstm(
        units=units,
        pooling="mean",
        dropout=0.1,
        learning_rate=rate,
        cosine_decay=True,
        batch_size=batch_size,
        epochs=epochs,
        patience=None,
    )


@dataclass(frozen=True)
class Space:
    """Our recipes for one set of recordings, whose lengths and speeds set the window."""

    window: int
    envelope: Envelope

    @classmethod
    def of(cls, planner: Planner, *plans: Dataset) -> "Space":
        """With a window that has room to move in every stretch of these plans."""
        rate, speeds = planner.corpus.sample_rate_hz, planner.own["rpm"].drop_nulls().to_numpy()
        usual_rpm = float(np.median(speeds)) if len(speeds) else None
        seconds = max(WINDOW_S, FEWEST_TURNS * 60 / usual_rpm if usual_rpm else 0)
        room = min(shortest(rows) for plan in plans for rows in plan.arrays.values())
        wanted = np.clip(min(seconds * rate, MOST_OF_A_STRETCH * room), MIN_SAMPLES, LONGEST_WINDOW)
        window = fft.prev_fast_len(int(wanted), real=True)
        usual_rpm = usual_rpm or USUAL_TURNS * 60 * rate / window
        return cls(window, Envelope(sample_rate_hz=rate, usual_rpm=usual_rpm))

    def recipe(self, genome: Genome, epochs: int) -> Recipe:
        frame, steps, layers, units, rate, gain_db, snr_db = genome
        return Recipe(
            inputs=Spectra(
                window=self.window,
                frame=min(2**frame, self.window // 2),
                steps=steps,
                envelope=self.envelope,
            ),
            lstm=annealed((units,) * layers, rate / 1000, epochs),
            augmentation=Augmentation(
                draws=512, gain_db=gain_db, lowest_snr_db=snr_db, speed=SPEED_CHANGE
            ),
        )


def on_paper_windows(recipe: Recipe) -> Recipe:
    """The same network on 256 samples: too few for an envelope, many steps or much disturbance."""
    return Recipe(
        inputs=Spectra(window=PAPER_WINDOW, frame=PAPER_WINDOW // 2, steps=2),
        lstm=recipe.lstm,
        augmentation=Augmentation(draws=2048, gain_db=1, lowest_snr_db=15),
    )


def describe(recipe: Recipe) -> str:
    inputs, lstm = recipe.inputs, recipe.lstm
    steps = f"{inputs.shape[0]} steps of " + (
        f"{inputs.width} samples" if inputs.kind == "raw" else f"{inputs.frame}-sample spectra"
    )
    parts = [steps, f"{'-'.join(map(str, lstm.units))} units", f"rate {lstm.learning_rate:g}"]
    if augmentation := recipe.augmentation:
        parts.append(f"gain curves of {augmentation.gain_db:g} dB")
        parts.append(f"noise down to {augmentation.lowest_snr_db:g} dB SNR")
    return ", ".join(parts)
