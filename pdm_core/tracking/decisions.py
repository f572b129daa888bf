"""What has been decided between champions and challengers, so that nothing is decided twice."""

from collections.abc import Mapping

from pdm_core.tasks.predictor import Task
from pdm_core.tracking.champions import PROFILE_RANK, PROMOTED_ON
from pdm_core.tracking.store import Store

DATA = "retune.data"


class Decisions:
    def __init__(self, store: Store) -> None:
        self._store = store

    def earlier(self, task: Task, data_key: str, profile: str) -> str | None:
        """The decision that stands for this data. Only a higher profile may retry a refusal."""
        client = self._store.client
        query = f"name = 'bearing-{task}' and tags.{PROMOTED_ON} = '{data_key}'"
        for entry in client.search_model_versions(query):
            return f"version {entry.version} was already promoted on this data, and then replaced"
        query = f"tags.`{DATA}` = '{data_key}'"
        for run in client.search_runs([self._store.experiment_id], query):
            if PROFILE_RANK[run.data.params["profile"]] >= PROFILE_RANK[profile]:
                outcome = run.data.tags["retune.decision"]
                return f"a challenger was already {outcome} on this data (run {run.info.run_id})"
        return None

    def record(
        self, run_id: str, data_key: str, decision: str, evidence: Mapping[str, object]
    ) -> None:
        client = self._store.client
        client.log_dict(run_id, {"decision": decision, **evidence}, "decision.json")
        client.set_tag(run_id, "retune.decision", decision)
        client.set_tag(run_id, DATA, data_key)  # last, so that an interrupted run is taken up again
