"""Registered models, and which of them are in use."""

import shutil
import tempfile
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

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

    def register(
        self, predictor: Predictor, profile: str, run_id: str, contested: bool = False
    ) -> str:
        """Register a model, promote it if its profile allows, and say what happened.

        A `contested` one has beaten its kind's champion, and takes no alias from another model.
        """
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
        own = f"champion-{predictor.kind}"
        won: list[str] = []
        # The kind's alias moves last: until then, a killed run is taken up again.
        for alias in ("champion", own):
            if contested and holders.get(alias) != holders.get(own):
                continue
            holder = client.get_model_version(name, holders[alias]) if alias in holders else entry
            if PROFILE_RANK[profile] >= PROFILE_RANK[holder.tags.get("profile", "default")]:
                client.set_registered_model_alias(name, alias, entry.version)
                won.insert(0, f"@{alias}")
        verdict = " and ".join(won) or "not promoted over a model of a higher profile"
        if f"@{own}" in won:
            # This outlasts the alias, which is how a rollback is recognised.
            client.set_model_version_tag(name, entry.version, PROMOTED, "true")
            if str(holders.get(own, entry.version)) != str(entry.version):
                verdict += f", in place of version {holders[own]}"
                verdict += "" if contested else ", with which it was not compared"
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
        name = f"bearing-{task}"
        query = "SELECT source FROM model_versions WHERE name = ? AND version = ?"
        for (source,) in self._store.read(query, name, number) or ():
            if (address := urlsplit(source)).scheme == "file":
                return load_predictor(Path(url2pathname(address.path), "artifacts", WEIGHTS))
        from mlflow.artifacts import download_artifacts

        source = self._store.client.get_model_version(name, number).source
        with tempfile.TemporaryDirectory() as folder:
            uri = f"{source}/artifacts/{WEIGHTS}"
            path = download_artifacts(uri, dst_path=folder, tracking_uri=self._store.uri)
            return load_predictor(Path(path))

    def _aliases(self, task: Task) -> dict[str, str]:
        if not self._store.exists():
            return {}
        query = "SELECT alias, version FROM registered_model_aliases WHERE name = ?"
        if (rows := self._store.read(query, f"bearing-{task}")) is not None:
            return {alias: str(number) for alias, number in rows}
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
