"""The paper's comparisons that are no LSTM, and its t-SNE maps."""

import warnings
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from pdm_core.tasks.diagnosis.inputs import TINY
from pdm_core.tasks.diagnosis.recipes import PAPER_WINDOW
from pdm_core.tasks.diagnosis.signals import BAND
from pdm_core.tasks.diagnosis.trial import PlannedTrial
from pdm_core.tasks.diagnosis.windows import Windows
from pdm_core.trials import Outcome, Trial

Comparison = Literal["bp_network", "svm", "cnn"]
MAP_SIDE, MAP_FRAME = 32, 64


def statistics(samples: np.ndarray) -> np.ndarray:
    """RMS, deviation, variance, peak-to-peak, kurtosis, skewness and crest factor."""
    centred = samples - samples.mean(axis=-1, keepdims=True)
    rms, deviation = np.sqrt(np.mean(samples**2, axis=-1)), centred.std(axis=-1)
    scaled = centred / (deviation[..., None] + TINY)
    squared = scaled * scaled
    shape = [np.mean(squared * squared, axis=-1) - 3, np.mean(squared * scaled, axis=-1)]
    crest = np.abs(samples).max(axis=-1) / (rms + TINY)
    return np.stack([rms, deviation, deviation**2, np.ptp(samples, axis=-1), *shape, crest], -1)


def svm_features(samples: np.ndarray) -> np.ndarray:
    """The statistics, then the log energy of 8 bands and of 8 third-level wavelet packets."""
    import pywt

    power = np.abs(fft.rfft(samples)[:, : int(BAND * samples.shape[1] / 2)]) ** 2
    bands = [band.sum(axis=1) for band in np.array_split(power, 8, axis=1)]
    packets = pywt.WaveletPacket(samples, "db4", maxlevel=3, axis=1).get_level(3, "freq")
    energies = np.column_stack(bands + [np.sum(node.data**2, axis=1) for node in packets])
    return np.hstack([statistics(samples), np.log(energies + TINY)])


def feature_maps(samples: np.ndarray) -> np.ndarray:
    """32 by 32: a row for each frame of the window, with its 7 statistics and 25 log levels."""
    starts = np.linspace(0, samples.shape[1] - MAP_FRAME, MAP_SIDE).astype(int)
    frames = sliding_window_view(samples, MAP_FRAME, axis=1)[:, starts]
    described = statistics(frames)
    spectra = fft.rfft(frames * np.hanning(MAP_FRAME).astype(np.float32))
    levels = np.log(np.abs(spectra[..., : MAP_SIDE - described.shape[-1]]) + TINY)
    return np.concatenate([described, levels], axis=-1)


class ComparisonTrial(PlannedTrial):
    model: Comparison

    @property
    def window(self) -> int:
        return PAPER_WINDOW

    def classify(self, tests: list[Windows]) -> tuple[np.ndarray, Outcome]:
        training = self.training_windows()
        known, asked = training.samples, np.vstack([windows.samples for windows in tests])
        if self.model != "bp_network":
            describe = svm_features if self.model == "svm" else feature_maps
            known, asked = describe(known), describe(asked)
        columns = known.reshape(-1, known.shape[-1])
        centre, scale = columns.mean(axis=0), columns.std(axis=0) + TINY
        known, asked = (known - centre) / scale, (asked - centre) / scale
        if self.model == "cnn":
            from pdm_core.lstm.convolution import convolution_classes

            return convolution_classes(known, training.classes, asked, self.seed), Outcome({})

        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPClassifier
        from sklearn.svm import SVC

        model = (
            SVC(C=50, gamma=0.02)
            if self.model == "svm"
            else MLPClassifier((32,), batch_size=32, max_iter=100, random_state=self.seed)
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return model.fit(known, training.classes).predict(asked), Outcome({})

    def cost(self) -> float:
        return {"svm": 0.3, "bp_network": 2.0, "cnn": 10.0}[self.model]


class MapTrial(Trial):
    """A t-SNE map of the data's `points`."""

    task: str = "diagnosis"

    def run(self) -> Outcome:
        from sklearn.manifold import TSNE

        points = self.data.arrays["points"]
        tsne = TSNE(perplexity=min(30, len(points) / 2), max_iter=500, random_state=self.seed)
        return Outcome({}, arrays={"map": tsne.fit_transform(points)})

    def cost(self) -> float:
        return 3.0
