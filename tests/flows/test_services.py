"""Prefect, MLflow and Dask as services of their own, as docs/running.md sets them up."""

import os
import signal
import time
from contextlib import ExitStack, suppress

import httpx
import mlflow
import pytest

from pdm_core.simulate import write_life
from tests.flows.processes import Command, free_port

PASSWORD = ("team", "only-for-this-test")


def answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, auth=PASSWORD).is_success


def stop(command):
    os.killpg(command.process.pid, signal.SIGKILL)
    for process in command.alive():
        process.kill()
    command.process.communicate()


def test_a_deployment_trains_on_existing_services(tmp_path):
    prefect_port, mlflow_port, dask_port = free_port(), free_port(), free_port()
    api, tracking = f"http://127.0.0.1:{prefect_port}/api", f"http://127.0.0.1:{mlflow_port}"
    scheduler = f"tcp://127.0.0.1:{dask_port}"
    quiet = {
        "PREFECT_HOME": str(tmp_path / "prefect"),
        "PREFECT_SERVER_UI_ENABLED": "false",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "DASK_CONFIG": "infra/dask.yaml",
    }
    client_side = {
        "PREFECT_API_URL": api,
        "PREFECT_API_AUTH_STRING": ":".join(PASSWORD),
        "PREFECT_RUNNER_POLL_FREQUENCY": "1",
        "MLFLOW_TRACKING_URI": tracking,
    }
    with ExitStack() as services:

        def start(line, **environment):
            with (tmp_path / f"{len(list(tmp_path.glob('*.log')))}.log").open("w") as log:
                command = Command("-m", *line.split(), environment=quiet | environment, log=log)
            services.callback(stop, command)
            return command

        prefect_server = start(
            f"prefect server start --host 127.0.0.1 --port {prefect_port}",
            PREFECT_SERVER_API_AUTH_STRING=":".join(PASSWORD),
        )
        mlflow_server = start(
            f"mlflow server --host 127.0.0.1 --port {mlflow_port} --workers 1 "
            f"--backend-store-uri sqlite:///{tmp_path}/db --artifacts-destination {tmp_path}/models"
        )
        start(f"dask scheduler --host 127.0.0.1 --port {dask_port} --dashboard-address 127.0.0.1:0")
        start(f"dask worker {scheduler} --host 127.0.0.1 --nthreads 1 --no-dashboard")
        prefect_server.wait_until(lambda: answers(f"{api}/health"))
        mlflow_server.wait_until(lambda: answers(f"{tracking}/health"))
        deployment = f"{api}/deployments/name/stages/local"
        start("deployments", **client_side).wait_until(lambda: answers(deployment))

        options = {
            "source": str(write_life(tmp_path / "pump", snapshots=70)),
            "workspace": str(tmp_path / "workspace"),
            "scheduler": scheduler,
            "profile": "quick",
        }
        with httpx.Client(base_url=api, auth=PASSWORD, timeout=60) as prefect:
            creation = f"/deployments/{prefect.get(deployment).json()['id']}/create_flow_run"
            run = prefect.post(creation, json={"parameters": {"options": options}}).json()
            deadline = time.monotonic() + 600
            while (
                run["state_type"] in ("SCHEDULED", "PENDING", "RUNNING")
                and time.monotonic() < deadline
            ):
                time.sleep(1)
                run = prefect.get(f"/flow_runs/{run['id']}").json()
            assert run["state_type"] == "COMPLETED", run["state"]["message"]
            tasks = prefect.post("/task_runs/filter").json()
            links = [artifact["data"] for artifact in prefect.post("/artifacts/filter").json()]

        assert any("GA / generation 1" in task["name"] for task in tasks)
        champion = mlflow.MlflowClient(tracking, tracking).get_model_version_by_alias(
            "bearing-stage", "champion"
        )
        assert any(
            f"{tracking}/#/experiments/" in link and champion.run_id in link for link in links
        )
    assert not {"mlflow.db", "prefect", "dask"} & {
        p.name for p in (tmp_path / "workspace").iterdir()
    }


@pytest.mark.parametrize("service", ["PREFECT_API_URL", "MLFLOW_TRACKING_URI"])
def test_a_service_that_is_down_is_named(tmp_path, service):
    address = f"http://127.0.0.1:{free_port()}"
    arguments = (
        "-m",
        "flows.assess",
        write_life(tmp_path / "pump", snapshots=3),
        "--workspace",
        tmp_path / "w",
    )
    stderr = Command(*arguments, environment={service: address}).finish(1).stderr
    assert stderr.splitlines()[-1].startswith(f"error: {service} {address}")
    assert "Traceback" not in stderr
