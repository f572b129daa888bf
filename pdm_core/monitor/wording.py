"""A bearing's state in plain words: what was found, since when, and what to do."""

from datetime import datetime, timedelta
from typing import Any

from pdm_core.monitor.states import LEARNING
from pdm_core.readers import UNDATED_START

Row = dict[str, Any]
PART_NAMES = {
    "outer": "outer race",
    "inner": "inner race",
    "ball": "rolling element",
    "cage": "cage",
}
GAPS = {
    "stop": (
        "The machine was stopped at the latest recording.",
        "Nothing, if it is meant to be stopped; otherwise check the sensor, unit and scale.",
    ),
    "stuck": ("The sensor is stuck or saturated.", "Check the sensor, its cable and its range."),
    "silent": (
        "The sensor is silent while the rest of the machine runs.",
        "Check the sensor and its cable.",
    ),
    "narrow": (
        "Cannot tell: at {sample_rate_hz:,.0f} Hz the bandwidth is too small to see a fault.",
        "Record acceleration at a higher sample rate, 10 kHz or more if you can.",
    ),
    "short": (
        "Cannot tell: a recording of {duration_s:.2g} s is too short to see a fault.",
        "Record for longer, 30 shaft turns or more if you can.",
    ),
}


def is_dated(time: datetime | None) -> bool:
    """Whether a time is a real date, not one counted from the first recording."""
    return time is not None and time > UNDATED_START + timedelta(days=20 * 365)


def duration(hours: float) -> str:
    if hours < 1.5:
        return f"{max(1, hours * 60):.0f} min"
    if hours < 72:
        return f"{hours:.2g} h"
    days = hours / 24
    return f"{days:.0f} days" if days < 1000 else f"{days / 365.25:.0f} years"


def life_left(low_h: float, median_h: float, high_h: float) -> str:
    return f"about {duration(median_h)}; 80% likely {duration(low_h)} to {duration(high_h)}"


def moment(time: datetime | None) -> str:
    if time is None:
        return "this recording"
    if is_dated(time):
        return f"{time:%Y-%m-%d %H:%M}"
    return f"{duration((time - UNDATED_START) / timedelta(hours=1))} into the record"


def sentences(last: Row, seen: Row, since: Row, learnt: int) -> tuple[str, str]:
    """`seen` is the latest running row, and `since` the first of the present condition."""
    if last["cause"]:
        found, advice = _trouble(seen)
        start = "In this recording" if last["time"] is None else f"Since {moment(since['time'])}"
        found = f"{start}: {found}"
        if last["gap"]:
            found += " " + GAPS[last["gap"]][0]
        return found, advice
    if last["gap"]:
        found, advice = GAPS[last["gap"]]
        heard = f" It has been hearing bearing {last['hears']}." if last["hears"] else ""
        return found.format(**last) + heard, advice
    if last["hears"]:
        return (
            f"It hears the damage in bearing {last['hears']}, and shows none of its own.",
            "Nothing.",
        )
    if last["condition"] == "learning":
        return (
            f"No sign of damage so far. The baseline has {learnt} of its {LEARNING} recordings.",
            "Keep recording.",
        )
    return "No lasting change from its baseline.", "Nothing."


def _trouble(row: Row) -> tuple[str, str]:
    if row["cause"] == "neighbour":
        other = f"bearing {row['hears']}" if row["hears"] else "a neighbour"
        return (
            f"it hears the damage in {other}, loudly enough to hide some of its own.",
            f"Attend to {other}, and inspect this one at the same time.",
        )
    if row["cause"] == "shaft":
        order, rise = row["shaft_order"], row["shaft_rise"]
        where = f"{order:.0f}x shaft speed" if rise and order else "low frequencies"
        size = f"is {rise:.1f} times its baseline" if rise else "has been high"
        return (
            f"vibration at {where} {size}. "
            "That points to unbalance or misalignment, not to the bearing.",
            "Check balance, alignment and mounting bolts.",
        )

    if row["fault"]:
        found = f"impacts show damage to the {PART_NAMES[row['fault']]}."
    elif row["cause"] == "impacts":
        found = "there are repeating impacts, from a part that cannot be told."
    else:
        found = "broadband vibration has risen, from a part that cannot be told."
    if (rise := max(row["overall_rise"] or 0, row["band_rise"] or 0)) >= 1.5:
        found += f" Vibration is {rise:.1f} times its baseline."
    if row["condition"] == "watch":
        return found, "Check the lubrication, record more often and have a spare ready."
    if (row["rise"] or 0) >= (row["rise_limit"] or 1):
        return found, "Replace the bearing at the first chance."
    return found, "Plan to replace the bearing, and record more often until then."
