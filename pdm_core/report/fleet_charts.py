"""The fleet report's charts as SVG geometry. Matplotlib would take a minute for 200 bearings."""

import math
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from matplotlib.ticker import MaxNLocator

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
        is_level = np.r_[False, (y[1:-1] == y[:-2]) & (y[1:-1] == y[2:]), False][: len(y)]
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
    values = np.array(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)).round(12) + 0.0
    return values[(values >= low) & (values <= high)]


def charts(finding: Finding) -> list[Chart]:
    history = finding.history
    levels = {"faint": "overall_rise", "limit": "rise_limit", "data": "band_rise"}
    level = _trend(history, levels, "Vibration, times its baseline")
    level.legend = {"data": "median band", "limit": "its alarm limit", "faint": "overall"}
    lines = _trend(history, {"limit": "clarity_limit", "data": "clarity"}, "Repeating impacts")
    lines.legend = {"data": "clarity", "limit": "its alarm limit", "base": "clear from 1"}
    drawn = [level, lines, *_latest(finding)]
    return [chart for chart in drawn if chart.lines]


def _trend(history: pl.DataFrame, columns: dict[str, str], title: str) -> Chart:
    """`columns` are by style."""
    has_times = not history["time"].has_nulls()
    x = history["time" if has_times else "snapshot"].to_physical().to_numpy().astype(float)
    values = history.select(columns.values()).to_numpy().ravel()
    low, high = np.fmin.reduce(values, initial=0.6), np.fmax.reduce(values, initial=4)
    chart = Chart(title, (x[0], x[-1]), (max(0.1, low / 1.1), high * 1.2), logarithmic=True)
    if np.isnan(values).all():
        return chart
    runs = history["state"].rle().struct.unnest()
    ends = runs["len"].cum_sum().to_numpy().astype(int)
    # A state reaches halfway to the next recording, so that a last one shows too.
    edges = chart.x(np.r_[x[0], (x[:-1] + x[1:]) / 2, x[-1]][np.r_[0, ends]])
    for state in ("stopped", "bad_data", "watch", "alarm"):
        # By pixel, so that thousands of short stops do not make thousands of shapes.
        is_covered = np.zeros(WIDTH + 1, dtype=bool)
        for run in np.flatnonzero(runs["value"].to_numpy() == state):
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


def _latest(finding: Finding) -> list[Chart]:
    """The envelope spectrum and the waveform of the channel with the clearest impacts."""
    seen, machine, orders = finding.seen, finding.tables.machine, finding.bearing.fault_orders
    rows = finding.tables.features.filter(bearing=seen["bearing"], snapshot=seen["snapshot"])
    row = rows.sort("impacts_1_clarity").row(-1, named=True)
    samples = finding.tables.signals(seen["file"])[seen["bearing"], row["channel"]]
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
