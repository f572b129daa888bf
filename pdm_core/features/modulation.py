"""Envelope spectra over their own floor, so that one threshold serves every machine."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import scipy

from pdm_core.features.envelope import LOW_CUT_OF_NYQUIST
from pdm_core.features.spectrum import Spectrum, centred, local_floor, middle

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
        return self.height.take(nearest_point(frequency_hz, self.step_hz), mode="clip")


def nearest_point(frequency_hz: np.ndarray, step_hz: float) -> np.ndarray:
    return (frequency_hz / step_hz + 0.5).astype(np.intp)


def by_chance(lines: int, segments: int, probability: float) -> float:
    """The summed height that this many lines of noise exceed with that probability."""
    return scipy.special.gammainccinv(lines * segments, probability) / segments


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
    segment_s = max(SEGMENT_S, SEGMENT_TURNS / shaft_hz) if shaft_hz else SEGMENT_S
    segments = max(1, round(1 / (spectrum.resolution_hz * segment_s)))

    def envelope(band: np.ndarray) -> _Envelope:
        return _Envelope.of(band, spectrum.resolution_hz * segments, segments, highest_hz)

    yield envelope(limited[int(LOW_CUT_OF_NYQUIST * size) :]).modulation(shaft_hz)
    # Impacts without slip are a row of tones, which that limit all but removes.
    ringing = _ringing(spectrum)
    if np.linalg.norm(limited[ringing]) < TONAL * np.linalg.norm(magnitude[ringing]):
        yield replace(envelope(spectrum.values[ringing]).modulation(shaft_hz), keeps_tones=True)
    # At a high sample rate, the housing may ring below that band.
    lower = limited[int(RINGING_FROM_HZ / spectrum.resolution_hz) : size // 4]
    if len(lower) * spectrum.resolution_hz >= RINGING_FROM_HZ:
        yield envelope(lower).modulation(shaft_hz)
    # Whitening uncovers impacts under louder noise, but also the smooth swell that each passing
    # ball gives the noise of a sound bearing. Only the first is impulsive.
    whitened = spectrum.values * (1 / np.maximum(floor, magnitude))
    if (flat := envelope(whitened[size // 20 :])).impulsive:
        yield flat.modulation(shaft_hz)


def _ringing(spectrum: Spectrum) -> slice:
    """The bins in which a housing may ring."""
    return slice(int(min(len(spectrum.values) / 5, RINGING_FROM_HZ / spectrum.resolution_hz)), None)


class _Envelope(NamedTuple):
    spans: np.ndarray  # a row for each segment
    resolution_hz: float
    bins: int  # of its spectrum, that are of interest
    impulsive: bool

    @classmethod
    def of(cls, band: np.ndarray, resolution_hz: float, segments: int, highest_hz: float) -> Self:
        bins = min(int(highest_hz / resolution_hz) + 32, len(band) // segments)
        points = scipy.fft.next_fast_len(max(len(band) // segments + 1, 2 * bins), real=True)
        envelope = np.abs(scipy.fft.ifft(band, segments * points))
        envelope /= middle(envelope[::7])
        np.minimum(envelope, KNOCK_LIMIT, out=envelope)
        squared = envelope * envelope
        impulsive = len(squared) * (squared @ squared) > IMPULSIVE * squared.sum() ** 2
        return cls(envelope.reshape(segments, points), resolution_hz, bins, bool(impulsive))

    def modulation(self, shaft_hz: float | None) -> Modulation:
        segments, points = self.spans.shape
        lines = scipy.fft.rfft(centred(self.spans), POINTS_PER_BIN * points)
        power = np.square(np.abs(lines[:, : POINTS_PER_BIN * self.bins]))
        power = power[0] if segments == 1 else power.mean(axis=0)
        width = max(64, int(3 * (shaft_hz or 0) / self.resolution_hz))
        floor = local_floor(power, POINTS_PER_BIN * width)
        median_of_noise = scipy.special.gammaincinv(segments, 0.5) / segments
        height = np.zeros_like(floor)
        np.divide(power * median_of_noise, floor, out=height, where=floor > 0)
        height[-1] = 0
        return Modulation(height, power, self.resolution_hz, segments, self.impulsive)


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
