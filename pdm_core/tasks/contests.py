"""The contest for a champion of any task."""

from collections.abc import Sequence
from typing import Any

from pdm_core.datasets.lives import finished_lives
from pdm_core.lake import MachineTables
from pdm_core.storage import Location
from pdm_core.tasks.contest import Contest
from pdm_core.tasks.diagnosis.contest import DiagnosisContest
from pdm_core.tasks.diagnosis.predictor import DiagnosisPredictor
from pdm_core.tasks.health.contest import HealthContest
from pdm_core.tasks.health.data import why_unusable
from pdm_core.tasks.health.predictor import HealthPredictor
from pdm_core.tasks.life.contest import LifeContest
from pdm_core.tasks.life.predictor import LifePredictor
from pdm_core.tasks.life.study import is_long_enough
from pdm_core.tasks.predictor import Predictor


def contest_for(
    champion: Predictor, machines: Sequence[MachineTables], folder: Location
) -> Contest[Any] | None:
    """None if these machines have nothing for it. `folder` takes the training sets."""
    if isinstance(champion, DiagnosisPredictor):
        return DiagnosisContest.of(champion, machines, folder)
    failed = [
        tables
        for tables in machines
        if any(event.kind == "failed" for own in tables.machine.bearings for event in own.events)
    ]
    lives = finished_lives(failed).get(champion.kind, [])
    if isinstance(champion, HealthPredictor):
        return HealthContest(champion, [life for life in lives if not why_unusable(life)], folder)
    assert isinstance(champion, LifePredictor)
    return LifeContest(champion, list(filter(is_long_enough, lives)), folder)
