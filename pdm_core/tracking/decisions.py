"""What has been decided between champions and challengers, so that nothing is decided twice."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from pdm_core.tasks.contest import Contest
from pdm_core.tracking.champions import PROFILE_RANK, Champions
from pdm_core.tracking.store import Store

DATA = "retune.data"


class Decisions:
    def __init__(self, store: Store) -> None:
        self._store = store

    def earlier(self, contest: Contest[Any], profile: str) -> str | None:
        """The decision that stands for this data. Only a higher profile may retry a refusal."""
        champion, client = contest.champion, self._store.client
        for version, model in Champions(self._store).ever_promoted(champion.task, champion.kind):
            if not contest.new & contest.new_to(model):
                return f"version {version} was already promoted on this data, and then replaced"
        query = f"tags.`{DATA}` = '{contest.key}'"
        for run in client.search_runs([self._store.experiment_id], query):
            if PROFILE_RANK[run.data.params["profile"]] >= PROFILE_RANK[profile]:
                outcome = run.data.tags["retune.decision"]
                return f"a challenger was already {outcome} on this data (run {run.info.run_id})"
        return None

    @contextmanager
    def recording(
        self, run_id: str, data_key: str, decision: str, evidence: Mapping[str, object]
    ) -> Iterator[None]:
        """Carry out a decision in this block: its evidence is stored before it takes effect."""
        client = self._store.client
        client.log_dict(run_id, {"decision": decision, **evidence}, "decision.json")
        client.set_tag(run_id, "retune.decision", decision)
        yield
        client.set_tag(run_id, DATA, data_key)  # last, so that an interrupted run is taken up again
