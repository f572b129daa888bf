"""The fleet report's charts as SVG geometry. Matplotlib would take a minute for 200 bearings."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from pdm_core.datasets.columns import Columns
from pdm_core.features.condition import in_g
from pdm_core.features.impacts import find_impacts
from pdm_core.features.modulation import modulations
from pdm_core.features.spectrum import Spectrum
from pdm_core.machine import PARTS
from pdm_core.monitor.fleet import Finding
from pdm_core.monitor.wording import moment

WIDTH, HEIGHT = 440, 130
COLUMNS = 220  # of the plot; each keeps its lowest and highest value
MARKED_HARMONICS = 3
MOST_TICK_GAPS = 5

Signals = Callable[[str], dict[tuple[str, str], np.ndarray]]  # see `MachineTables.signals`


@dataclass
class Chart:
    """Positions are in the plot's own pixels, from its top left corner."""

    title: str
    x_range: tuple[float, float]
    y_range: tuple[float, float]
    logarithmic: bool = False
    lines: list[tuple[str, str]] = field(default_factory=list)  # style and points
    shades: list[tuple[str, int, int]] = field(default_factory=list)  # style, left and width
    marks: list[tuple[str, int]] = field(default_factory=list)  # style and place
    x_ticks: list[tuple[int, str]] = field(default_factory=list)
    legend: dict[str, str] = field(default_factory=dict)  # text by style

    def x(self, values: np.ndarray) -> np.ndarray:
        low, high = self.x_range
        return np.rint((values - low) / ((high - low) or 1) * WIDTH).astype(int)

    def y(self, values: np.ndarray) -> np.ndarray:
        scale = np.log if self.logarithmic else np.asarray
        low, high = scale(np.array(self.y_range))
        shares = (scale(values.clip(*self.y_range)) - low) / ((high - low) or 1)
        return np.rint((1 - shares) * HEIGHT).astype(int)

    def draw(self, style: str, x: np.ndarray, y: np.ndarray) -> None:
        known = ~np.isnan(y)
        if not known.any():
            return
        x, y = self.x(x[known]), self.y(y[known])
        if len(x) > 2 * COLUMNS:
            starts = np.flatnonzero(np.diff(x * COLUMNS // WIDTH, prepend=-1))
            extremes = [np.maximum.reduceat(y, starts), np.minimum.reduceat(y, starts)]
            x, y = x[starts].repeat(2), np.column_stack(extremes).ravel()
        is_level = np.zeros(len(y), dtype=bool)
        is_level[1:-1] = (y[1:-1] == y[:-2]) & (y[1:-1] == y[2:])
        points = np.column_stack([x, y])[~is_level].ravel().tolist()
        # A lone point is drawn twice, so that it shows as a dot.
        self.lines.append((style, " ".join(map(str, points * 2 if len(x) == 1 else points))))

    def tick_x(self, unit: str) -> None:
        values = _round_values(*self.x_range)
        self.x_ticks = [(x, f"{v:g} {unit}") for x, v in zip(self.x(values), values, strict=True)]

    @property
    def y_ticks(self) -> list[tuple[int, str]]:
        low, high = self.y_range
        if self.logarithmic:
            powers = 10.0 ** np.arange(math.floor(math.log10(low)), math.log10(high))
            values = np.outer(powers, [1, 2, 5] if high < 100 * low else [1]).ravel()
            values = values[(values >= low) & (values <= high)]
        else:
            values = _round_values(low, high)
        return [(y, f"{value:g}") for y, value in zip(self.y(values), values, strict=True)]


def _round_values(low: float, high: float) -> np.ndarray:
    """Multiples of 1, 2 or 5 times a power of ten. Matplotlib's locator takes long to import."""
    least = (high - low) / MOST_TICK_GAPS or 1
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least * (1 - 1e-9))
    values = (step * np.arange(math.floor(low / step), high / step + 1)).round(12) + 0.0
    return values[(values >= low) & (values <= high)]


def charts(finding: Finding, signals: Signals | None = None) -> list[Chart]:
    """`signals` stands in for the machine's own, so that its bearings can share one reading."""
    history = finding.history
    levels = {"faint": "overall_rise", "limit": "rise_limit", "data": "band_rise"}
    level = _trend(history, levels, "Vibration, times its baseline")
    level.legend = {"data": "median band", "limit": "its alarm limit", "faint": "overall"}
    lines = _trend(history, {"limit": "clarity_limit", "data": "clarity"}, "Repeating impacts")
    lines.legend = {"data": "clarity", "limit": "its alarm limit", "base": "clear from 1"}
    drawn = [level, lines, *_latest(finding, signals or finding.tables.signals)]
    return [chart for chart in drawn if chart.lines]


def _trend(history: pl.DataFrame, columns: dict[str, str], title: str) -> Chart:
    """`columns` are by style."""
    has_times = not history["time"].has_nulls()
    x = history["time" if has_times else "snapshot"].to_physical().to_numpy().astype(float)
    values = Columns.of(history).matrix(columns.values()).ravel()
    low, high = np.fmin.reduce(values, initial=0.6), np.fmax.reduce(values, initial=4)
    chart = Chart(title, (x[0], x[-1]), (max(0.1, low / 1.1), high * 1.2), logarithmic=True)
    if np.isnan(values).all():
        return chart
    states = history["state"].to_numpy()
    starts = np.flatnonzero(np.concatenate([[True], states[1:] != states[:-1]]))
    # A state reaches halfway to the next recording, so that a last one shows too.
    edges = chart.x(np.append((x[starts] + x[np.maximum(starts - 1, 0)]) / 2, x[-1]))
    for state in ("stopped", "bad_data", "watch", "alarm"):
        if not len(runs := np.flatnonzero(states[starts] == state)):
            continue
        # By pixel, so that thousands of short stops do not make thousands of shapes.
        is_covered = np.zeros(WIDTH + 1, dtype=bool)
        for run in runs:
            is_covered[edges[run] : edges[run + 1] + (state in ("watch", "alarm"))] = True
        turns = np.flatnonzero(np.diff(is_covered, prepend=False, append=False)).reshape(-1, 2)
        chart.shades += [(state, left, right - left) for left, right in turns.tolist()]
    chart.draw("base", x[[0, -1]], np.ones(2))
    for style, column in columns.items():
        chart.draw(style, x, history[column].to_numpy())
    for end in {0, len(x) - 1}:
        label = moment(history["time"][end]) if has_times else f"recording {end + 1}"
        chart.x_ticks.append((WIDTH * (end > 0), label))
    return chart


def _latest(finding: Finding, signals: Signals) -> list[Chart]:
    """The envelope spectrum and the waveform of the channel with the clearest impacts."""
    seen, machine, orders = finding.seen, finding.tables.machine, finding.bearing.fault_orders
    features = finding.tables.features
    rows = [
        features.row(at, named=True)
        for at in np.flatnonzero(features["snapshot"].to_numpy() == seen["snapshot"]).tolist()
        if features["bearing"][at] == seen["bearing"]
    ]
    row = max(reversed(rows), key=lambda row: row["impacts_1_clarity"] or 0)
    samples = signals(seen["file"])[seen["bearing"], row["channel"]]
    rate_hz, shaft_hz = row["sample_rate_hz"], (row["rpm"] or 0) / 60

    centred = samples - samples.mean()
    peak = float(np.abs(centred).max()) or 1.0
    title = f"Waveform of channel {row['channel']}, in {machine.unit}"
    waveform = Chart(title, (0, row["duration_s"]), (-peak, peak))
    waveform.draw("data", np.arange(len(samples)) / rate_hz, centred)
    waveform.tick_x("s")

    spectrum = Spectrum.of(in_g(samples, rate_hz, machine.unit), rate_hz)
    top_hz = (MARKED_HARMONICS + 0.3) * orders.inner * shaft_hz if orders and shaft_hz else 1000
    found = find_impacts(spectrum, shaft_hz, orders)[0] if row["impacts_1_hz"] else []
    view = found[0].comb.seen_in if found else next(modulations(spectrum, shaft_hz, top_hz), None)
    if view is None:
        return [waveform]
    heights = np.sqrt(view.height[: int(top_hz / view.step_hz) + 1])
    hz = np.arange(len(heights)) * view.step_hz
    title = "Envelope spectrum, times its noise floor"
    envelope = Chart(title, (0, hz[-1]), (0, max(6, 1.1 * float(heights.max()))))
    envelope.draw("data", hz, heights)
    envelope.tick_x("Hz")
    for part in PARTS if orders and shaft_hz else ():
        part_hz = orders.impacts(part) * shaft_hz  # type: ignore[union-attr]
        places = envelope.x(np.arange(1, MARKED_HARMONICS + 1) * part_hz)
        envelope.marks += [(part, place) for place in places[places <= WIDTH]]
        envelope.legend[part] = f"{part} {part_hz:.4g}"
    return [envelope, waveform]
