"""One rate and one band for every signal, and the disturbances that we add on purpose."""

from functools import lru_cache

import numpy as np
from scipy import fft

# Shares of half the sample rate. Above this, each recorder's and resampler's own anti-alias
# filter shapes the spectrum, and would tell a network where a signal came from.
FLAT_TO, BAND = 0.75, 0.8
LONGEST_S = 60  # of one recording; more of the same tells nothing new


def conditioned(samples: np.ndarray, sample_rate_hz: float, target_hz: float) -> np.ndarray:
    """A signal, or a row for each, at the same or a lower rate, centred, in the common band."""
    length = round(samples.shape[-1] * target_hz / sample_rate_hz)
    centred = (samples - samples.mean(axis=-1, dtype=np.float64, keepdims=True)).astype(np.float32)
    spectrum = fft.rfft(centred, norm="forward")[..., : length // 2 + 1]
    taper = _taper(length)
    spectrum[..., spectrum.shape[-1] - len(taper) :] *= taper
    return fft.irfft(spectrum, length, norm="forward")


@lru_cache(maxsize=4)
def _taper(length: int) -> np.ndarray:
    """The gains of a spectrum's last bins, from where they fall below 1."""
    share = fft.rfftfreq(length, 0.5)
    left = (BAND - share[share > FLAT_TO]) / (BAND - FLAT_TO)
    return np.sin(np.pi / 2 * np.clip(left, 0, 1)) ** 2


def with_noise(
    windows: np.ndarray, snr_db: float | np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Add white Gaussian noise to each window, `snr_db` below that window's own power."""
    level = windows.std(axis=1) * 10 ** (-np.asarray(snr_db, np.float32) / 20)
    return windows + level[:, None] * rng.standard_normal(windows.shape, np.float32)


def recoloured(windows: np.ndarray, spread_db: float, rng: np.random.Generator) -> np.ndarray:
    """Give each window a smooth random gain curve, as another load or mounting would."""
    spectra = fft.rfft(windows)
    waves = np.cos(np.outer(np.arange(8), np.linspace(0, np.pi, spectra.shape[1])))
    gains_db = rng.normal(0, spread_db / 2, (len(windows), len(waves))) @ waves
    return fft.irfft(
        spectra * np.exp(gains_db * (np.log(10) / 20), dtype=np.float32), windows.shape[1]
    )


def sped_up(windows: np.ndarray, factor: float) -> tuple[np.ndarray, float]:
    """Play windows about `factor` times as fast, and give the exact factor. Each wraps around."""
    length = windows.shape[1]
    played = fft.next_fast_len(round(length / factor))
    resampled = fft.irfft(fft.rfft(windows, norm="forward"), played, norm="forward")
    return resampled.take(np.arange(length), axis=1, mode="wrap"), length / played


def envelopes(bands: np.ndarray) -> np.ndarray:
    """The power spectrum of each band's envelope, at two points per bin of the band."""
    points = fft.next_fast_len(bands.shape[1], real=True)
    envelope = np.abs(fft.ifft(bands, points))
    envelope -= envelope.mean(axis=1, keepdims=True)
    return np.abs(fft.rfft(envelope, 2 * points, norm="forward")) ** 2
