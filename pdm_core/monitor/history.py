"""The state of every bearing of a machine at each of its snapshots."""

import polars as pl

from pdm_core.datasets.columns import Columns
from pdm_core.datasets.lives import LIFE_COLUMNS
from pdm_core.machine import Machine
from pdm_core.monitor.blame import blame
from pdm_core.monitor.evidence import gather, snapshots_of
from pdm_core.monitor.states import judge

HISTORY_COLUMNS = (
    "machine",
    "bearing",
    "snapshot",
    "time",
    "state",
    "stage",
    "fault",
    *LIFE_COLUMNS,
)
UNANSWERED = pl.DataFrame(
    schema={"stage": int, **dict.fromkeys(LIFE_COLUMNS, float), "damaged": bool}
)


def assess(machine: Machine, features: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """For each bearing with recordings, a row per snapshot that uses only what was known by then.

    A row has `HISTORY_COLUMNS`, with the stage and the life still null, and the reasons for them:

    condition  learning, healthy, watch or alarm; it stands through stops and bad data
    cause      of a watch or alarm: impacts, level, neighbour or shaft
    gap        why the state is not the condition: stop, stuck, silent, narrow or short
    hears      the neighbour whose damage reaches this bearing
    period     counts lives and new baselines
    rise       what `rise_limit` applies to, made of `band_rise` and `overall_rise`
    clarity    of the clearest impacts, at `impacts_hz`, beside `clarity_limit`
    """
    snapshots = snapshots_of(features)
    rows = dict(zip(snapshots, Columns.of(features).split("bearing"), strict=True))
    everyone = [
        gather(b, snapshots[b.name], rows[b.name]) for b in machine.bearings if b.name in rows
    ]
    names = [evidence.bearing.name for evidence in everyone]
    return {
        name: judge(evidence, blame(evidence, everyone), names).hstack(
            UNANSWERED.clear(len(evidence.snapshots))
        )
        for name, evidence in zip(names, everyone, strict=True)
    }
