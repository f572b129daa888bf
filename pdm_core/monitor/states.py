"""From one bearing's evidence to its state: only a lasting change counts, and an alarm stays."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from pdm_core.datasets.columns import coded
from pdm_core.features.impacts import Origin
from pdm_core.machine import PARTS
from pdm_core.monitor.blame import NOBODY, Blame
from pdm_core.monitor.evidence import Evidence

LEARNING = 8  # running snapshots
RARE = np.timedelta64(6, "h")  # readings this far apart are too dear to wait for many
WATCH_HELD = 6  # snapshots after its last cause
VOTERS = 12  # the latest snapshots, which name the part
STATES = ("alarm", "watch", "learning", "healthy", "stopped", "bad_data")
ALARM, WATCH, STILL_LEARNING, HEALTHY, STOPPED, BAD_DATA = range(len(STATES))
CAUSES = ("impacts", "level", "neighbour", "shaft")
IMPACTS, LEVEL, NEIGHBOUR, SHAFT = range(len(CAUSES))
NONE = -1  # a null, among the codes of any column


@dataclass(frozen=True)
class Run:
    """A bearing's running snapshots. Nothing is remembered past the start of a period."""

    first: np.ndarray  # for each snapshot, the index of the first of its period
    rare: np.ndarray

    @property
    def age(self) -> np.ndarray:
        return np.arange(len(self.first)) - self.first

    def count(self, flags: np.ndarray, last: int | np.ndarray) -> np.ndarray:
        """How many of the last few snapshots have a flag."""
        total = np.concatenate([[0], np.cumsum(flags)])
        return total[1:] - total[np.maximum(self.first, np.arange(1, len(flags) + 1) - last)]

    def ever(self, flags: np.ndarray) -> np.ndarray:
        return self.count(flags, len(flags)) > 0

    def held(self, flags: np.ndarray) -> np.ndarray:
        """Keep a flag up for a while, and for longer once it has come back."""
        recurs = ~self.rare & (self.count(flags, WATCH_HELD**2) >= 3)
        return recurs | (self.count(flags, np.where(self.rare, 2, WATCH_HELD)) > 0)

    def lasting(self, flags: np.ndarray) -> np.ndarray:
        """Three in a row, or two where readings are rare."""
        needed = np.where(self.rare, 2, 3)
        return self.count(flags, needed) == needed


def judge(evidence: Evidence, blamed: Blame, names: list[str]) -> pl.DataFrame:
    """The columns that `pdm_core.monitor.assess` documents. `names` are the machine's bearings."""
    is_running = evidence.is_running
    period = np.cumsum(evidence.starts)
    at = np.flatnonzero(is_running)
    is_far = np.diff(evidence.times[at], prepend=evidence.times[at[:1]]) >= RARE
    first = np.searchsorted(period[at], period[at])
    # One long gap is a weekend; two in a row are a route.
    run = Run(first, is_far & (np.r_[False, is_far[:-1]] | (np.arange(len(at)) - first == 1)))
    verdicts = _verdicts(evidence, blamed, at, run)

    # A stop changes nothing: the latest verdict of the same period stands.
    latest = np.cumsum(is_running) - 1
    stands = (latest >= 0) & (np.r_[period[at], 0][latest] == period)
    carried = np.full((len(verdicts), len(period)), NONE)
    carried[:, stands] = verdicts[:, latest[stands]]
    condition, cause, fault, hears, sensor_lost = carried
    condition[~stands] = STILL_LEARNING
    is_broken = evidence.broken.any(axis=1)
    gaps = {
        "stuck": ~is_running & is_broken,
        "silent": ~is_running & blamed.others_run,
        "stop": ~is_running,
        "narrow": (cause == NONE) & evidence.is_narrow,
        "short": (cause == NONE) & evidence.is_short,
    }
    flags = np.array(list(gaps.values()))
    gap = np.where(flags.any(axis=0), flags.argmax(axis=0), NONE)
    why = np.where(gap == list(gaps).index("stop"), STOPPED, BAD_DATA)
    changes, clarity = evidence.changes, np.fmax(evidence.clarity, -1)
    clearest = (np.arange(len(clarity)), clarity.argmax(axis=1))
    measures = {
        "rise": changes.rise,
        "band_rise": changes.band_rise,
        "overall_rise": changes.overall_rise,
        "rise_limit": changes.rise_limit,
        "clarity": evidence.clarity[clearest],
        "clarity_limit": changes.clarity_limit[clearest],
        "impacts_hz": evidence.rate_hz[clearest],
        "shaft_rise": changes.shaft_rise,
        "shaft_order": changes.shaft_order,
    }
    return evidence.snapshots.hstack(
        [
            coded("state", STATES, np.where(gap == NONE, condition, why)),
            coded("condition", STATES, condition),
            coded("cause", CAUSES, cause),
            coded("gap", gaps, gap),
            coded("fault", PARTS, fault),
            coded("hears", names, hears),
            pl.Series("sensor_lost", sensor_lost > 0),
            pl.Series("period", period),
            *(pl.Series(name, values, nan_to_null=True) for name, values in measures.items()),
        ]
    )


def _verdicts(evidence: Evidence, blamed: Blame, at: np.ndarray, run: Run) -> np.ndarray:
    """The codes of each running snapshot's condition, cause, fault, hears and sensor_lost."""
    changes = evidence.changes
    is_own = (evidence.clarity[at] >= 1) & ~blamed.impacts_heard[at]
    has_grown = (is_own & (changes.growth[at] >= 1)).any(axis=1)
    has_lines = (is_own & (evidence.origin[at] < Origin.unknown)).any(axis=1)
    is_loud = changes.rise[at] >= changes.rise_limit[at]
    level_is_own = ~blamed.level_heard[at]

    # Impacts come and go as a defect turns, and noise does not mimic them, so gaps are allowed.
    grown = np.where(run.rare, run.count(has_grown, 3) >= 2, run.count(has_grown, 5) >= 3)
    lines = 2 * run.count(has_lines, 5) > np.minimum(run.age + 1, 5)
    lines |= (run.count(has_grown, 3) >= 2) | (run.rare & (has_lines | has_grown))
    causes = {  # the most serious first
        (ALARM, IMPACTS): run.ever(grown),
        (ALARM, LEVEL): run.ever(run.count(is_loud & level_is_own, 3) == 3),
        (WATCH, IMPACTS): run.held(lines),
        (WATCH, LEVEL): run.held(run.lasting(evidence.is_raised[at] & level_is_own)),
        (WATCH, NEIGHBOUR): run.held(run.lasting(blamed.in_doubt[at] | is_loud & ~level_is_own)),
        (WATCH, SHAFT): run.held(run.lasting(changes.shaft_rise[at] > 0)),
        (STILL_LEARNING, NONE): run.age < LEARNING,
        (HEALTHY, NONE): np.ones(len(at), dtype=bool),
    }
    chosen = np.argmax(list(causes.values()), axis=0)
    condition, cause = np.array(list(causes))[chosen].T
    is_damaged = chosen <= list(causes).index((WATCH, IMPACTS))
    source = blamed.source[at]
    last_heard = np.maximum.accumulate(np.where(source != NOBODY, np.arange(len(at)), 0))
    hears = run.count(source != NOBODY, VOTERS) >= np.minimum(run.age + 1, np.where(run.rare, 1, 3))
    part = _part(np.where(is_own, evidence.origin[at], np.nan), is_damaged, run)
    heard = np.where(hears, source[last_heard], NOBODY)
    return np.array([condition, cause, part, heard, ~evidence.running[at].all(axis=1)])


def _part(origins: np.ndarray, is_damaged: np.ndarray, run: Run) -> np.ndarray:
    """The part that two thirds of the latest votes name. It stands until they name another."""
    # A channel votes for its strongest impacts that are the bearing's own.
    ballots = np.where(np.isnan(origins[:, ::2]), origins[:, 1::2], origins[:, ::2])
    votes = np.array([run.count((ballots == Origin[p]).sum(axis=1), VOTERS) for p in PARTS])
    needed = np.where(run.rare | (run.age == 0), 1, 2)
    most = votes.max(axis=0)
    is_named = is_damaged & (most >= needed) & (3 * most >= 2 * votes.sum(axis=0))
    is_fresh = is_named | ~is_damaged | (run.age == 0)
    decided = np.maximum.accumulate(np.where(is_fresh, np.arange(len(most)), 0))
    return np.where(is_named, votes.argmax(axis=0), NONE)[decided]
