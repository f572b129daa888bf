"""Which part of a bearing is being struck, from one signal alone."""

from dataclasses import dataclass
from enum import IntEnum
from itertools import compress

import numpy as np

from pdm_core.features.combs import HARMONICS, Comb, around, best_comb
from pdm_core.features.modulation import (
    POINTS_PER_BIN,
    Modulation,
    by_chance,
    impact_levels,
    modulations,
)
from pdm_core.features.spectrum import Spectrum, middle
from pdm_core.features.speed import ShaftSpeed, is_mains
from pdm_core.machine import PARTS, FaultOrders, Part

# A bearing may hear a neighbour's damage louder than its own, so the two best combs are kept.
SLOTS = ("impacts_1", "impacts_2")
FIELDS = ("clarity", "hz", "level", "origin")
ANY_BEARING_ORDERS = (2.2, 16)
ANY_BEARING_HZ = (20, 500)
# The clarity asked of lines that a sound bearing may have, as at the cage rate from unequal balls.
BEYOND_DOUBT = 2.5
ALL_BUT_CLEAR = 0.99  # of a comb that does not count, so that a baseline still knows of it
HUMP_SEGMENTS = 4  # averaged, before a hump alone is believed
MIN_BINS_APART = 6  # teeth closer than this leave no floor between them

Windows = dict[Part | None, tuple[float, float]]  # of rates to search, in Hz


class Origin(IntEnum):
    """The values of the `impacts_*_origin` columns."""

    outer = 0
    inner = 1
    ball = 2
    cage = 3
    bearing = 4  # but which part cannot be told
    unknown = 5  # it may as well be vanes, gear teeth or the mains


@dataclass(frozen=True)
class Impacts:
    comb: Comb
    origin: Origin


def impact_features(
    spectrum: Spectrum, shaft_hz: float | None, orders: FaultOrders | None
) -> dict[str, float | None]:
    """The `impacts_*` columns. Without a clear comb, only `clarity` has a value."""
    features: dict[str, float | None] = {f"{s}_{field}": None for s in SLOTS for field in FIELDS}
    found, faint = find_impacts(spectrum, shaft_hz, orders)
    levels = impact_levels(spectrum, [one.comb.rate_hz for one in found]) if found else []
    features |= {f"{slot}_clarity": faint for slot in SLOTS}
    for slot, one, level in zip(SLOTS, found, levels, strict=False):
        values = (one.comb.clarity, one.comb.rate_hz, level, float(one.origin))
        features |= {f"{slot}_{field}": value for field, value in zip(FIELDS, values, strict=True)}
    return features


def find_impacts(
    spectrum: Spectrum, shaft_hz: float | None, orders: FaultOrders | None
) -> tuple[list[Impacts], float]:
    """Up to two unrelated trains of impacts, strongest first, and the best clarity below 1."""
    anywhere = np.multiply(ANY_BEARING_ORDERS, shaft_hz) if shaft_hz else ANY_BEARING_HZ
    any_bearing: Windows = {None: (anywhere[0], anywhere[1])}
    windows = any_bearing
    if shaft_hz and orders:
        windows = {part: around(orders.impacts(part) * shaft_hz) for part in PARTS}
    highest_hz = len(HARMONICS) * max(anywhere[1], *(high for _, high in windows.values()))
    views = list(modulations(spectrum, shaft_hz, highest_hz))
    combs = _search(views, windows, shaft_hz, orders)
    clear = _ranked(combs)
    if not (shaft_hz and orders):
        return _unnamed(clear, spectrum, shaft_hz), _faint(combs)
    if not clear:
        # The speed or the geometry may be wrong, which must not be worse than giving none.
        stray = _ranked(_search(views, any_bearing, shaft_hz, orders))
        sure = [comb for comb in stray if comb.clarity >= BEYOND_DOUBT]
        faint = ALL_BUT_CLEAR if stray else _faint(combs)
        return _unnamed(sure, spectrum, shaft_hz, keep_driven=False), faint

    first, speed = clear[0], ShaftSpeed.of(spectrum, shaft_hz)
    drowned = _is_drowned(first, combs, speed.best_hz)
    found = [Impacts(first, _origin(first, speed, orders, drowned))]
    spacing_hz = first.rate_hz / orders.impacts(first.part or "outer")
    for comb in clear[1:]:
        related = is_related(comb.rate_hz, first.rate_hz, spacing_hz, comb.seen_in.resolution_hz)
        if comb.part not in (first.part, "cage") and not related:
            found.append(Impacts(comb, _origin(comb, speed, orders, drowned=False)))
            break
    return found, _faint(combs)


def is_related(
    rate_hz: float | np.ndarray,
    source_hz: float | np.ndarray,
    shaft_hz: float | np.ndarray,
    tolerance_hz: float | np.ndarray,
) -> np.ndarray:
    """Whether a rate is a low harmonic of a source's, or one of its sidebands at shaft speed."""
    misses = [
        np.abs(rate_hz - harmonic * source_hz - sideband * shaft_hz)
        for harmonic in (0.5, 1, 2, 3)
        for sideband in (-2, -1, 0, 1, 2)
    ]
    return np.fmin.reduce(misses) <= tolerance_hz


def _search(
    views: list[Modulation], windows: Windows, shaft_hz: float | None, orders: FaultOrders | None
) -> list[Comb]:
    combs = [
        best_comb(view, part, (bottom, top), _slower_hz(part, shaft_hz, orders))
        for view in views
        for part, (low, high) in windows.items()
        if (bottom := max(low, MIN_BINS_APART * view.resolution_hz))
        < (top := min(high, len(view.height) * view.step_hz))
    ]
    return [comb for comb in combs if not (comb.seen_in.keeps_tones and _may_be_beats(comb))]


def _may_be_beats(comb: Comb) -> bool:
    """A ring-down's nth line has 1/n² of the first's power. Beats fall off faster, or have gaps."""
    view = comb.seen_in
    if comb.clarity < 2 * BEYOND_DOUBT:
        return True
    if view.impulsive:
        return False
    numbers = np.arange(1, 5)
    lines = view.power.take(np.rint(numbers * comb.rate_hz / view.step_hz).astype(int), mode="clip")
    return is_mains(comb.rate_hz, view.resolution_hz) or any(lines * numbers**2 < lines[0] / 5)


def _ranked(combs: list[Comb]) -> list[Comb]:
    """The clear ones. Damage anywhere may come and go with the cage, so the cage is blamed last."""
    return sorted((c for c in combs if c.clear), key=lambda c: (c.part == "cage", -c.strength))


def _faint(combs: list[Comb]) -> float:
    return max((comb.clarity for comb in combs if not comb.clear), default=0.0)


def _unnamed(
    clear: list[Comb], spectrum: Spectrum, shaft_hz: float | None, keep_driven: bool = True
) -> list[Impacts]:
    """The strongest comb, where no geometry tells its part. The shaft or the mains may drive it."""
    if not clear:
        return []
    first = clear[0]
    is_driven = is_mains(first.rate_hz, spectrum.resolution_hz)
    if is_driven or (shaft_hz and ShaftSpeed.of(spectrum, shaft_hz).drives(first.rate_hz)):
        return [Impacts(first, Origin.unknown)] if keep_driven else []
    is_bearing = any(comb.seen_in.impulsive for comb in clear)
    is_bearing &= bool(shaft_hz) or first.clarity >= BEYOND_DOUBT
    return [Impacts(first, Origin.bearing if is_bearing else Origin.unknown)]


def _slower_hz(
    part: Part | None, shaft_hz: float | None, orders: FaultOrders | None
) -> list[float]:
    """Looseness strikes once per shaft turn, and a broken cage once per turn of its own."""
    if not shaft_hz or part == "cage":
        return []
    return [shaft_hz, orders.cage * shaft_hz] if orders else [shaft_hz]


def _origin(comb: Comb, speed: ShaftSpeed, orders: FaultOrders, drowned: bool) -> Origin:
    # A part's own rate may be a whole order, or the mains'. Vanes and teeth swell; damage strikes.
    exact = [part for part in PARTS if speed.matches(comb.rate_hz, orders.impacts(part))]
    if not (exact and comb.seen_in.impulsive):
        if is_mains(comb.rate_hz, speed.resolution_hz):
            return Origin.unknown
        if speed.drives(comb.rate_hz):
            fits = any(speed.expects(comb.rate_hz, orders.impacts(part)) for part in PARTS)
            return Origin.bearing if fits and comb.seen_in.impulsive else Origin.unknown
    if drowned:
        return Origin.bearing if comb.clarity >= BEYOND_DOUBT else Origin.unknown
    if comb.part == "cage":
        has_hump = _has_hump(comb, orders)
        if comb.clarity >= BEYOND_DOUBT or (has_hump and comb.seen_in.segments >= HUMP_SEGMENTS):
            return Origin.ball if has_hump else Origin.cage
        return Origin.unknown

    rivals = [part for part in PARTS if speed.allows(comb.rate_hz, orders.impacts(part))]
    if len(rivals) > 1:
        sidebands = np.array([_sidebands(comb, part, orders) for part in rivals])
        if (best := np.fmax.reduce(sidebands)) >= 1:
            rivals = list(compress(rivals, sidebands > best / 2))
        elif "outer" in rivals and comb.clarity >= BEYOND_DOUBT and sidebands.max() < 1:
            rivals = ["outer"]
    if len(rivals) > 1:
        rivals = [part for part in rivals if part in exact]
    return Origin[rivals[0]] if len(rivals) == 1 else Origin.bearing


def _sidebands(comb: Comb, part: Part, orders: FaultOrders) -> float:
    """The clarity of the sidebands that this part gains as it travels through the load zone.

    NaN if they would lie too close to tell.
    """
    if part not in ("inner", "ball"):
        return 0.0
    spacing_hz = comb.rate_hz / orders.impacts(part) * (orders.cage if part == "ball" else 1)
    view = comb.seen_in
    if spacing_hz < 2.5 * view.resolution_hz:
        return np.nan
    beside, skirt = (
        view.at(HARMONICS[:3] * comb.rate_hz + spacing_hz * np.array(shifts))
        for shifts in ([-1, 1], [-1.4, -0.6, 0.6, 1.4])
    )
    noise = by_chance(beside.size, view.segments, 1e-3) / beside.size
    return float(beside.mean() / max(2, noise, 3 * skirt.mean()))


def _is_drowned(comb: Comb, combs: list[Comb], shaft_hz: float) -> bool:
    """Whether a taller line belongs neither to the comb nor to the shaft.

    The geometry is then wrong or the damage is elsewhere, and the comb may be a side effect.
    """
    views = {id(other.seen_in): other.seen_in for other in combs}.values()
    own = max(view.at(HARMONICS * comb.rate_hz).max() for view in views)
    for view in views:
        hz = np.flatnonzero(view.height > own) * view.step_hz
        if not len(hz):
            continue
        explained = hz < ANY_BEARING_ORDERS[0] * shaft_hz
        tolerance_hz = 0.004 * hz + 2 * view.resolution_hz
        # A ball that strikes one race harder than the other has lines at half its rate too.
        for spacing_hz in (comb.rate_hz / (2 if comb.part == "ball" else 1), shaft_hz):
            explained |= np.abs(hz - np.rint(hz / spacing_hz) * spacing_hz) < tolerance_hz
        if comb.clarity >= BEYOND_DOUBT:
            explained |= is_related(hz, comb.rate_hz, shaft_hz, tolerance_hz)
        if not explained.all():
            return True
    return False


def _has_hump(cage: Comb, orders: FaultOrders) -> bool:
    """Whether the envelope spectrum bulges at the ball rate, beside lines at the cage's.

    A damaged ball changes its axis of spin, so its own line may smear while it still passes the
    load zone once per turn of the cage.
    """
    view = cage.seen_in
    centre = cage.rate_hz / orders.cage * orders.impacts("ball") / view.step_hz
    zones = [
        view.power[int(centre * (at - 0.1)) : int(centre * (at + 0.1))] for at in (0.6, 1, 1.4)
    ]
    if not all(len(zone) for zone in zones):
        return False
    below, hump, above = (middle(zone) for zone in zones)
    # The log of this ratio of medians scatters by about 1.8 over the root of their bins.
    scatter = 1.8 / np.sqrt(view.segments * 0.2 * centre / POINTS_PER_BIN)
    return bool(hump > max(below, max(1.5, np.exp(3 * scatter)) * np.sqrt(below * above)))
