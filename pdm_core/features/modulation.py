"""Envelope spectra over their own floor, so that one threshold serves every machine."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import scipy

from pdm_core.features.envelope import LOW_CUT_OF_NYQUIST
from pdm_core.features.spectrum import Spectrum, local_floor, middle

POINTS_PER_BIN = 2  # so that a line between two bins keeps its height
# Slip smears a line over longer spans than this, so their spectra are averaged instead.
SEGMENT_TURNS, SEGMENT_S = 32, 1.0
RINGING_FROM_HZ = 1000
# Beats between a few strong tones look like impacts; real impacts spread over many bins.
TONE_LIMIT = 3
TONAL = 0.85  # a band has tones if cutting them down leaves less than this share of its RMS
KNOCK_LIMIT = 5  # times the envelope's median
IMPULSIVE = 3  # the envelope's fourth moment over its second squared; noise gives 2


@dataclass(frozen=True)
class Modulation:
    """The envelope spectrum of one band. Where there is only noise, `height` averages 1."""

    height: np.ndarray
    power: np.ndarray  # before the division by the floor
    resolution_hz: float
    segments: int
    impulsive: bool
    keeps_tones: bool = False

    @property
    def step_hz(self) -> float:
        return self.resolution_hz / POINTS_PER_BIN

    def at(self, frequency_hz: np.ndarray) -> np.ndarray:
        """Heights at any frequencies; 0 beyond the end."""
        return self.height.take((frequency_hz / self.step_hz + 0.5).astype(np.intp), mode="clip")

    def by_chance(self, lines: int, probability: float) -> float:
        """The summed height that this many lines of noise exceed with that probability."""
        return scipy.special.gammainccinv(lines * self.segments, probability) / self.segments


def modulations(
    spectrum: Spectrum, shaft_hz: float | None, highest_hz: float
) -> Iterator[Modulation]:
    """Demodulate in up to four ways, since no one band suits every housing.

    `highest_hz` is the highest line of interest.
    """
    size = len(spectrum.values)
    magnitude = np.abs(spectrum.values)
    floor = local_floor(magnitude, max(32, size // 48)).astype(np.float32)
    if size < 128 or not floor.all():
        return
    limited = spectrum.values * (floor / np.maximum(floor, magnitude / TONE_LIMIT))
    whitened = spectrum.values * (1 / np.maximum(floor, magnitude))
    segment_s = max(SEGMENT_S, SEGMENT_TURNS / shaft_hz) if shaft_hz else SEGMENT_S
    segments = max(1, round(1 / (spectrum.resolution_hz * segment_s)))

    def demodulate(band: np.ndarray) -> Modulation:
        return _demodulate(band, spectrum.resolution_hz, segments, shaft_hz or 0, highest_hz)

    yield demodulate(limited[int(LOW_CUT_OF_NYQUIST * size) :])
    # Impacts without slip are a row of tones, which that limit all but removes.
    ringing = _ringing(spectrum)
    if np.linalg.norm(limited[ringing]) < TONAL * np.linalg.norm(magnitude[ringing]):
        yield replace(demodulate(spectrum.values[ringing]), keeps_tones=True)
    # At a high sample rate, the housing may ring below that band.
    lower = limited[int(RINGING_FROM_HZ / spectrum.resolution_hz) : size // 4]
    if len(lower) * spectrum.resolution_hz >= RINGING_FROM_HZ:
        yield demodulate(lower)
    # Whitening uncovers impacts under louder noise, but also the smooth swell that each passing
    # ball gives the noise of a sound bearing. Only the first is impulsive.
    if (flat := demodulate(whitened[size // 20 :])).impulsive:
        yield flat


def _ringing(spectrum: Spectrum) -> slice:
    """The bins in which a housing may ring."""
    return slice(int(min(len(spectrum.values) / 5, RINGING_FROM_HZ / spectrum.resolution_hz)), None)


def _demodulate(
    band: np.ndarray, bin_hz: float, segments: int, shaft_hz: float, highest_hz: float
) -> Modulation:
    resolution_hz = bin_hz * segments
    wanted = min(int(highest_hz / resolution_hz) + 32, len(band) // segments)
    points = scipy.fft.next_fast_len(max(len(band) // segments + 1, 2 * wanted), real=True)
    envelope = np.abs(scipy.fft.ifft(band, segments * points))
    envelope = np.minimum(envelope / middle(envelope[::7]), KNOCK_LIMIT)
    squared = envelope * envelope
    impulsive = len(squared) * (squared @ squared) > IMPULSIVE * squared.sum() ** 2
    spans = envelope.reshape(segments, points)
    lines = scipy.fft.rfft(spans - spans.mean(axis=1, keepdims=True), POINTS_PER_BIN * points)
    power = np.square(np.abs(lines[:, : POINTS_PER_BIN * wanted])).mean(axis=0)
    floor = local_floor(power, POINTS_PER_BIN * max(64, int(3 * shaft_hz / resolution_hz)))
    median_of_noise = scipy.special.gammaincinv(segments, 0.5) / segments
    height = np.divide(power * median_of_noise, floor, out=np.zeros_like(floor), where=floor > 0)
    height[-1] = 0
    return Modulation(height, power, resolution_hz, segments, bool(impulsive))


def impact_levels(spectrum: Spectrum, rates_hz: list[float]) -> list[float]:
    """The size of the impacts at each rate, in the signal's unit, whatever the noise around them.

    A line of the squared envelope is in proportion to the impacts' power, so sensors compare.
    """
    band = spectrum.values[_ringing(spectrum)]
    points = scipy.fft.next_fast_len(len(band), real=True)
    envelope = np.abs(scipy.fft.ifft(band / spectrum.length, points, norm="forward"))
    lines = np.abs(scipy.fft.rfft(envelope * envelope, POINTS_PER_BIN * points, norm="forward"))
    levels = []
    for rate_hz in rates_hz:
        centres = np.arange(1, 4) * (rate_hz / spectrum.resolution_hz * POINTS_PER_BIN)
        peaks = [lines[int(at * 0.998) : int(at * 1.002) + 2].max(initial=0) for at in centres]
        levels.append(2 * float(np.sqrt(np.mean(peaks))))
    return levels
