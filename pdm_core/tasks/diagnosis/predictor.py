"""The diagnosis champion: from raw samples to a label."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from pdm_core.errors import InputError
from pdm_core.machine import Bearing, Machine
from pdm_core.tasks.diagnosis.inputs import Inputs
from pdm_core.tasks.diagnosis.signals import LONGEST_S, conditioned, spread
from pdm_core.tasks.predictor import Predictor, Task, as_table

if TYPE_CHECKING:
    import pandas as pd

# A rate that is read from a time column differs a little from file to file.
RATE_TOLERANCE = 1e-3
SAMPLES_READ = 2**17  # in windows spread over a long signal
LARGEST = 1e12
FAR_SPEED = 2  # times above or below those trained at


class Diagnosis(NamedTuple):
    label: str
    fault: str  # normal, outer, inner or ball for CWRU; otherwise the label
    probability: float


class DiagnosisPredictor(Predictor):
    task: Task = "diagnosis"
    sample_rate_hz: float
    inputs: Inputs
    labels: tuple[str, ...]
    faults: tuple[str, ...]  # of each label
    bearing: str | None = None  # that the labels describe, where it was picked from several
    other_labels: tuple[str, ...] = ()  # that were there, and not asked for

    def suits(self, machine: Machine, bearing: Bearing, sample_rate_hz: float) -> bool:
        """Whether a bearing is of the kind trained on, at the rate trained at or a higher one."""
        is_same_kind = machine.kind(bearing, self.sample_rate_hz) == self.kind
        return is_same_kind and self._takes(sample_rate_hz)

    def predict(self, frame: pd.DataFrame | Mapping[str, Any]) -> pd.DataFrame:
        """`label`, `fault` and `probability` for each `signal`, `sample_rate_hz` and `rpm`."""
        import pandas as pd

        frame = as_table(frame)
        if not {"signal", "sample_rate_hz"} <= set(frame.columns):
            raise InputError("expected a table with the columns signal and sample_rate_hz")
        rows = []
        for index, row in zip(frame.index, frame.to_dict("records"), strict=True):
            rpm = None if pd.isna(row.get("rpm")) is True else row["rpm"]
            try:
                rows.append(self.diagnose(row["signal"], row["sample_rate_hz"], rpm))
            except InputError as error:
                raise InputError(f"row {index}: {error}") from None
        return pd.DataFrame(rows, frame.index, Diagnosis._fields)

    def diagnose(
        self, signal: ArrayLike, sample_rate_hz: float, rpm: float | None = None
    ) -> Diagnosis:
        """The most probable label of one channel's samples, in the unit trained on."""
        windows = self._windows(signal, _positive("sample_rate_hz", sample_rate_hz))
        speed = self._speed(rpm)
        # A model that was trained without speeds has no axis of orders to put one on.
        speeds = np.full(len(windows), speed if self.rpm_range else np.nan)
        sequences = self.inputs.of(windows, speeds)
        shares = np.mean([network.predict(sequences) for network in self.networks], axis=(0, 1))
        best = int(shares.argmax())
        return Diagnosis(self.labels[best], self.faults[best], min(1.0, float(shares[best])))

    def _speed(self, rpm: float | None) -> float:
        if rpm is None or (isinstance(rpm, float) and np.isnan(rpm)):
            return np.nan
        speed = _positive("rpm", rpm)
        low, high = self.rpm_range or (0, np.inf)
        if not low / FAR_SPEED <= speed <= high * FAR_SPEED:
            raise InputError(
                f"rpm {speed:g} is far from the {low:.0f} to {high:.0f} that this model was "
                "trained at; is it in turns per minute?"
            )
        return speed

    def _takes(self, sample_rate_hz: float) -> bool:
        return sample_rate_hz >= self.sample_rate_hz * (1 - RATE_TOLERANCE)

    def _windows(self, signal: ArrayLike, rate: float) -> np.ndarray:
        try:
            samples = np.asarray(signal, float)
        except (TypeError, ValueError):
            raise InputError("the signal is not an array of numbers") from None
        if samples.ndim != 1:
            raise InputError(
                f"the signal has the shape {samples.shape}; give one channel's samples"
            )
        if not self._takes(rate):
            raise InputError(
                f"the sample rate of {rate:g} Hz is below the {self.sample_rate_hz:g} Hz "
                "that this model was trained at"
            )
        rate, length = max(rate, self.sample_rate_hz), self.inputs.window
        needed = int(np.ceil(length * rate / self.sample_rate_hz))
        if len(samples) < needed:
            raise InputError(
                f"the signal is too short: {len(samples)} samples, and this model needs "
                f"{needed} at {rate:g} Hz ({needed / rate:.2g} s)"
            )
        if not (usable := np.abs(samples) < LARGEST).all():
            where = usable.argmin()
            cause = "out of range" if np.isfinite(samples[where]) else "not finite"
            raise InputError(f"sample {where + 1} of the signal is {cause}: {samples[where]}")
        samples = samples[: max(needed, round(LONGEST_S * rate))]
        if samples.min() == samples.max():
            raise InputError("the signal is constant; is the sensor connected?")
        every = sliding_window_view(conditioned(samples, rate, self.sample_rate_hz), length)
        count = min(len(every) // (length // 2) + 2, max(8, SAMPLES_READ // length))
        return every[spread(len(every), count)]


def _positive(name: str, value: Any) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = np.nan
    if not 0 < number < np.inf:
        raise InputError(f"{name} must be a positive number, not {value!s:.40}")
    return number
