"""The connection to MLflow: the workspace's SQLite file, or the server in MLFLOW_TRACKING_URI."""

from __future__ import annotations

import os
import sqlite3
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pdm_core.storage import replacing
from pdm_core.workspace import Workspace

if TYPE_CHECKING:
    from mlflow import MlflowClient

EXPERIMENT = "bearing-pdm"
PATH_COLUMNS = [
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
]
DEFAULT_UI = "http://127.0.0.1:5000"


class Store:
    def __init__(self, workspace: Workspace) -> None:
        self._database = workspace.path / "mlflow.db"
        self._artifacts = workspace.path / "artifacts"
        self._chosen = os.environ.get("MLFLOW_TRACKING_URI")
        self.uri = self._chosen or _sqlite_uri(self._database)

    def exists(self) -> bool:
        return bool(self._chosen) or self._database.exists()

    @cached_property
    def client(self) -> MlflowClient:
        from mlflow import MlflowClient

        if self._is_server:
            self._check_server()
        elif not self.exists():
            # MLflow cannot open a database whose creation was interrupted.
            with replacing(self._database) as draft:
                MlflowClient(_sqlite_uri(draft))
        elif not self._chosen:
            self._follow_a_move()
        return MlflowClient(self.uri, self.uri)

    @cached_property
    def experiment_id(self) -> str:
        if experiment := self.client.get_experiment_by_name(EXPERIMENT):
            if experiment.lifecycle_stage == "deleted":
                self.client.restore_experiment(experiment.experiment_id)
            return experiment.experiment_id
        location = None if self._is_server else self._artifacts.as_uri()
        return self.client.create_experiment(EXPERIMENT, location)

    def link(self, run_id: str) -> str:
        """The run's page: on the server, or where `mlflow ui` serves a database by default."""
        ui = self.uri.rstrip("/") if self._is_server else DEFAULT_UI
        return f"{ui}/#/experiments/{self.experiment_id}/runs/{run_id}"

    def _follow_a_move(self) -> None:
        """MLflow stores absolute paths: in a moved or copied workspace, point them here."""
        here = self._artifacts.as_uri()
        with closing(sqlite3.connect(self._database, timeout=60)) as database, database:
            query = "SELECT artifact_location FROM experiments WHERE name = ?"
            (before,) = database.execute(query, [EXPERIMENT]).fetchone() or [here]
            if before != here:
                for table, column in PATH_COLUMNS:
                    database.execute(
                        f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                        f"WHERE instr({column}, :old) = 1",
                        {"new": here, "old": before},
                    )

    def _check_server(self) -> None:
        """Fail at once; MLflow's client would retry a server that is down for minutes."""
        import requests

        try:
            requests.get(f"{self.uri.rstrip('/')}/health", timeout=10)
        except requests.exceptions.SSLError:
            pass  # it is up, and MLflow has certificate settings of its own
        except requests.RequestException:
            raise ConnectionError(f"MLFLOW_TRACKING_URI {self.uri}: no MLflow server") from None

    @property
    def _is_server(self) -> bool:
        return self.uri.startswith(("http://", "https://"))


def _sqlite_uri(path: Path) -> str:
    return "sqlite:///" + str(path).replace("%", "%25").replace("?", "%3F")
