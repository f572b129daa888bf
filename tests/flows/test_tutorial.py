"""Runs every command of docs/tutorial.md, in order, as a new user would."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import polars as pl

TUTORIAL = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", TUTORIAL, re.DOTALL)


def test_the_tutorial_leads_from_csv_files_to_the_report(tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    # Python then lists every import on stderr.
    environment = os.environ | {"PATH": path, "PYTHONPROFILEIMPORTTIME": "1"}
    environment.pop("MLFLOW_TRACKING_URI", None)
    runs = [
        subprocess.run(
            ["sh", "-ec", commands], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        for commands in blocks("sh")
    ]
    assert [run.returncode for run in runs] == [0, 1, 0, 0, 0]
    _, undescribed, _, assessed, _ = runs
    assert "sample_rate_hz" in undescribed.stderr
    assert [assessed.stdout] == blocks("text")
    assert not re.search(r"\| +(mlflow|tensorflow|keras)$", assessed.stderr, re.MULTILINE)

    reports = tmp_path / "workspace" / "reports" / "latest"
    assert "damage to the inner race" in (reports / "report.html").read_text(encoding="utf-8")
    history = pl.read_parquet(reports / "history.parquet")
    latest = json.loads((tmp_path / "state.json").read_text())
    assert history.height == 120
    assert [row["state"] for row in latest] == ["alarm", "healthy"]
    assert latest[0] == history.row(59, named=True) | {"time": "2026-01-01T09:50:00"}
    assert list(latest[0]) == [
        *("machine", "bearing", "snapshot", "time", "state", "stage", "fault"),
        *("life_low_h", "life_median_h", "life_high_h"),
    ]
