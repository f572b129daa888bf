import os
import signal
import sqlite3
from contextlib import closing

import polars as pl
import pytest

from pdm_core import Workspace
from pdm_core.datasets.lives import finished_lives
from pdm_core.simulate import write_life
from pdm_core.tasks.health.data import health_dataset
from pdm_core.tasks.health.study import Study
from pdm_core.trials import Lab
from tests.flows.processes import Command


def query(database, sql):
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute(sql).fetchall()


def test_an_interrupted_run_leaves_no_process_and_resumes_to_the_same_scores(tmp_path):
    source, workspace = write_life(tmp_path / "pump", snapshots=90), Workspace(tmp_path / "w")
    arguments = "-m", "flows.stages", source, "--workspace", workspace.path, "--profile", "quick"

    interrupted = Command(*arguments)
    interrupted.wait_until(lambda: any(workspace.trials.glob("*.npz")))
    listening = {
        connection.laddr.ip
        for process in interrupted.alive()
        for connection in process.net_connections()
        if connection.status == "LISTEN"
    }
    os.killpg(interrupted.process.pid, signal.SIGINT)  # as Ctrl-C does
    assert listening == {"127.0.0.1"}
    assert "Traceback" not in interrupted.finish(130).stderr
    assert interrupted.survivors(grace=2) == []
    done = {path: path.stat().st_mtime_ns for path in workspace.trials.glob("*.npz")}

    assert Command(*arguments).finish().survivors(grace=2) == []
    assert {path: path.stat().st_mtime_ns for path in done} == done
    tracked = query(
        workspace.path / "mlflow.db",
        "select status, name like '%, seed %' from runs where lifecycle_stage = 'active'",
    )
    assert {status for status, _ in tracked} == {"FINISHED"}
    assert sum(is_trial for _, is_trial in tracked) == len(list(workspace.trials.glob("*.npz")))
    prefect = workspace.path / "prefect" / "prefect.db"
    assert query(prefect, "select state_type from flow_run order by created") == [
        ("CRASHED",),
        ("COMPLETED",),
    ]
    links = str(query(prefect, "select data from artifact"))
    assert "report.html" in links
    assert "/#/experiments/" in links

    # One process gives what the cluster's workers gave.
    (lives,) = finished_lives(workspace.lake).values()
    study = Study(lives, health_dataset(lives, tmp_path), "stage", "quick", 0, 1)
    scores = pl.read_csv(workspace.reports / "scores.csv").filter(task="stage")
    assert scores.rows() == study.run(Lab(tmp_path / "alone")).scores


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nowhere"], "SOURCE nowhere: Path does not point to a directory"),
        ([".", "--repeats", "0"], "--repeats 0: Input should be greater than or equal to 1"),
    ],
)
def test_bad_options_give_one_line_and_create_nothing(tmp_path, arguments, cause):
    command = Command("-m", "flows.stages", *arguments, "--workspace", tmp_path / "w").finish(1)
    assert command.stderr == f"error: {cause}\n"
    assert not (tmp_path / "w").exists()
