from datetime import datetime
from types import SimpleNamespace as Stand

import pytest

from flows.runtime import alarms
from pdm_core import Workspace


@pytest.mark.parametrize(
    ("ticks", "days"),
    [
        ([(1, "alarm", 1), (2, "alarm", 0), (3, "watch", 0), (4, "alarm", 2)], [1]),
        ([(9, "alarm", 0), (10, "alarm", 0), (20, "alarm", 1), (21, "alarm", 1)], [9, 20]),
        ([(1, "alarm", 0), (2, "healthy", 0), (3, "alarm", 0)], [1, 3]),
    ],
)
def test_an_alarm_is_announced_once_in_a_life_however_lives_are_counted(
    tmp_path, monkeypatch, ticks, days
):
    sent = []
    monkeypatch.setattr(alarms, "_emit", lambda finding: sent.append(finding.seen["time"].day))
    bearing = Stand(events=[Stand(time=datetime(2025, 1, 10))])
    for day, status, period in ticks:
        seen = {"time": datetime(2025, 1, day), "period": period}
        finding = Stand(name="pump", status=status, seen=seen, bearing=bearing)
        alarms.announce_alarms(Stand(findings=[finding]), Workspace(tmp_path))
    assert sent == days
