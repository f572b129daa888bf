"""Registered models, and which of them are in use."""

import shutil
import tempfile
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

from pdm_core.tasks.predictor import Predictor, Task, load_predictor
from pdm_core.tracking.store import Store

# A model takes an alias only from one of the same or a lower profile.
PROFILE_RANK = {"paper": 0, "quick": 1, "default": 2}
REQUIREMENTS = (
    "mlflow",
    "numpy",
    "pandas",
    "polars",
    "pyarrow",
    "pydantic",
    "scipy",
    "threadpoolctl",
)
PACKAGE = Path(__file__).parents[1]
WEIGHTS = "predictor.npz"
PROMOTED = "promoted"


class Champions:
    def __init__(self, store: Store) -> None:
        self._store = store

    def register(self, predictor: Predictor, profile: str, run_id: str) -> str:
        """Register a model, promote it if its profile allows, and say what happened."""
        client, name = self._store.client, f"bearing-{predictor.task}"
        if not client.search_registered_models(f"name = '{name}'"):
            client.create_registered_model(name)
        tags = {"key": predictor.key, "kind": predictor.kind, "profile": profile}
        query = f"name = '{name}' and tags.key = '{predictor.key}' and tags.profile = '{profile}'"
        known = client.search_model_versions(query)
        entry = (
            known[0]
            if known
            else client.create_model_version(name, self._upload(predictor, run_id), run_id, tags)
        )
        holders = self._aliases(predictor.task)
        won = []
        for alias in (f"champion-{predictor.kind}", "champion"):
            holder = client.get_model_version(name, holders[alias]) if alias in holders else entry
            if PROFILE_RANK[profile] >= PROFILE_RANK[holder.tags.get("profile", "default")]:
                client.set_registered_model_alias(name, alias, entry.version)
                won.append(f"@{alias}")
        if f"@champion-{predictor.kind}" in won:
            # This outlasts the alias, which is how a rollback is recognised.
            client.set_model_version_tag(name, entry.version, PROMOTED, "true")
        verdict = " and ".join(won) or "not promoted over a model of a higher profile"
        return f"{name} version {entry.version} is {verdict}"

    def kinds(self, task: Task) -> list[str]:
        """The kinds of machine that have a champion for this task."""
        prefix = "champion-"
        return [a.removeprefix(prefix) for a in self._aliases(task) if a.startswith(prefix)]

    def holder(self, task: Task, kind: str) -> tuple[str, str]:
        """The version and the profile of a kind's champion."""
        number = self._aliases(task)[f"champion-{kind}"]
        entry = self._store.client.get_model_version(f"bearing-{task}", number)
        return str(number), entry.tags.get("profile", "default")

    def load(self, task: Task, kind: str) -> Predictor | None:
        """The champion for one kind of machine. No code that was saved with it is run."""
        number = self._aliases(task).get(f"champion-{kind}")
        return None if number is None else self._load(task, number)

    def ever_promoted(self, task: Task, kind: str) -> Iterator[tuple[str, Predictor]]:
        """Each version that has been this kind's champion, the latest first."""
        query = f"name = 'bearing-{task}' and tags.kind = '{kind}' and tags.{PROMOTED} = 'true'"
        entries = self._store.client.search_model_versions(query)
        for number in sorted((str(entry.version) for entry in entries), key=int, reverse=True):
            yield number, self._load(task, number)

    def _load(self, task: Task, number: str) -> Predictor:
        from mlflow.artifacts import download_artifacts

        source = self._store.client.get_model_version(f"bearing-{task}", number).source
        with tempfile.TemporaryDirectory() as folder:
            uri = f"{source}/artifacts/{WEIGHTS}"
            path = download_artifacts(uri, dst_path=folder, tracking_uri=self._store.uri)
            return load_predictor(Path(path))

    def _aliases(self, task: Task) -> dict[str, str]:
        if not self._store.exists():
            return {}
        models = self._store.client.search_registered_models(f"name = 'bearing-{task}'")
        return dict(models[0].aliases) if models else {}

    def _upload(self, predictor: Predictor, run_id: str) -> str:
        import mlflow.pyfunc

        folder = f"{predictor.task}-{predictor.key}"
        with tempfile.TemporaryDirectory() as scratch:
            weights, code, model = (Path(scratch, n) for n in (WEIGHTS, PACKAGE.name, "model"))
            predictor.save(weights)
            # The library goes along, so the model also loads where it is not installed.
            shutil.copytree(PACKAGE, code, ignore=shutil.ignore_patterns("__pycache__"))
            mlflow.pyfunc.save_model(
                model,
                python_model=str(Path(__file__).with_name("pyfunc.py")),
                artifacts={"predictor": str(weights)},
                code_paths=[str(code)],
                pip_requirements=[f"{name}=={version(name)}" for name in REQUIREMENTS],
                metadata=predictor.model_dump(
                    mode="json", include={"kind", "machines", "rpm_range"}
                ),
            )
            self._store.client.log_artifacts(run_id, str(model), folder)
        return f"{self._store.client.get_run(run_id).info.artifact_uri}/{folder}"
