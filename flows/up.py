"""python -m flows.up [--prefect-port N] [--mlflow-port N] [--watch DIR]"""

import errno
import os
import secrets
import socket
import sys
import time
from contextlib import ExitStack, suppress
from datetime import datetime
from ipaddress import IPv4Address
from itertools import count
from pathlib import Path

from cronsim import CronSim, CronSimError
from pydantic import BaseModel, DirectoryPath, Field, field_validator

from flows.runtime.cli import command, parse
from flows.runtime.crashes import LAG_SECONDS, crash_abandoned_runs, crash_stray_tasks
from flows.runtime.disk import naming_a_full_disk
from flows.runtime.options import DEFAULT_WORKSPACE, Options
from flows.runtime.prefect_server import start_prefect
from flows.runtime.progress import console
from flows.runtime.recovery import recover, recover_if_free
from flows.runtime.services import Services, sole_up, write_secret, writing_in_turn
from flows.servers.child import (
    EVERYWHERE,
    HOST,
    PASSWORD,
    Child,
    child,
    is_listening,
    local_address,
    server_arguments,
)
from pdm_core import InputError, Workspace
from pdm_core.tracking import Store

SERVING = "Serving the deployments."  # the runner prints this once they are all listed


class UpOptions(BaseModel):
    """The Prefect UI, the MLflow UI and the deployments, until Ctrl-C."""

    workspace: Path = Field(
        Options.model_fields["workspace"].default, description="the workspace to serve"
    )
    host: str = Field(
        HOST,
        description="IPv4 address to listen on; on any other, MLflow needs the password too",
    )
    prefect_port: int = Field(4200, ge=1, le=65535, description="port of the Prefect UI")
    mlflow_port: int = Field(5000, ge=1, le=65535, description="port of the MLflow UI")
    watch: DirectoryPath | None = Field(
        None, description="a machine's folder, or a folder of those, to take up on a schedule"
    )
    assess_cron: str = Field("*/15 * * * *", description="when to assess the folder, in UTC")
    retune_cron: str = Field("0 2 * * *", description="when to re-tune on the folder, in UTC")
    settle_seconds: int = Field(
        60, ge=0, description="a scheduled run leaves a file that was written this recently"
    )

    @field_validator("host")
    @classmethod
    def _is_address(cls, text: str) -> str:
        try:
            return str(IPv4Address(HOST if text == "localhost" else text))
        except ValueError:
            raise ValueError(f"expected an IPv4 address, or {EVERYWHERE} for all") from None

    @field_validator("assess_cron", "retune_cron")
    @classmethod
    def _is_cron(cls, text: str) -> str:
        with suppress(CronSimError, StopIteration):
            if len(text.split()) == 5 and next(CronSim(text, datetime.now())):
                return text
        raise ValueError("expected a cron schedule: minute, hour, day, month and weekday")


def up(options: UpOptions) -> None:
    workspace = Workspace(options.workspace)
    home = workspace.path / "prefect"
    _check_ports(options)
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    with naming_a_full_disk(workspace), sole_up(workspace) as advertise, ExitStack() as started:
        # Under the lock, no flow has a server of its own on this database.
        with writing_in_turn(workspace, console.print):
            console.print(f"Starting the servers of {workspace.path}", style="dim")
            password, whereabouts = _password(home / "password")
            prefect = started.enter_context(
                start_prefect(home, options.host, options.prefect_port, password)
            )
            mlflow = _start_mlflow(workspace, options, password, started)
            prefect.wait_until(lambda: is_listening(options.host, options.prefect_port))
            crash_abandoned_runs()
            recover(workspace)
            # Links must also work in a browser on another computer.
            name = socket.gethostname() if options.host == EVERYWHERE else options.host
            services = Services(
                prefect=f"http://{local_address(options.host)}:{options.prefect_port}",
                mlflow=f"http://{name}:{options.mlflow_port}",
                password=password,
            )
            advertise(services)
        started.callback(_record_stopped_runs, workspace, prefect)
        runner = _start_deployments(workspace, options, started)
        mlflow.wait_until(lambda: is_listening(options.host, options.mlflow_port))

        print(f"Prefect  http://{name}:{options.prefect_port}  (the password is in {whereabouts})")
        print(f"MLflow   {services.mlflow}{'' if options.host == HOST else '  (same password)'}")
        print(f"Report   {services.mlflow}/report")
        if options.watch:
            print(f"Watching {options.watch.resolve()}")
        print("Ready. Ctrl-C stops everything.", flush=True)
        for second in count(1):
            time.sleep(1)
            for service in (prefect, mlflow, runner):
                service.check()
            try:
                recover_if_free(workspace)
                if second % LAG_SECONDS == 0:
                    crash_stray_tasks()
            except Exception as error:  # a busy database or a full disk: the UIs are still of use
                console.print(f"Could not tidy up after a flow: {error}".partition("\n")[0])
                time.sleep(LAG_SECONDS)


def _record_stopped_runs(workspace: Workspace, prefect: Child) -> None:
    """The runner takes its run down with it, and the server is about to leave any other."""
    if prefect.process.poll() is None:
        crash_abandoned_runs()
        recover_if_free(workspace)


def _check_ports(options: UpOptions) -> None:
    if options.prefect_port == options.mlflow_port:
        raise InputError("--prefect-port and --mlflow-port must differ")
    for name, port in (("prefect", options.prefect_port), ("mlflow", options.mlflow_port)):
        try:
            socket.create_server((options.host, port)).close()
        except OSError as error:
            cause = os.strerror(error.errno or 0)
            if error.errno == errno.EADDRNOTAVAIL:
                raise InputError(f"--host {options.host}: not this computer's address") from None
            raise InputError(f"--{name}-port {port}: {cause}; choose another port") from None


def _password(path: Path) -> tuple[str, str]:
    """The password, and where the user finds it."""
    if chosen := os.environ.get("PREFECT_API_AUTH_STRING"):
        if not all(chosen.partition(":")):
            raise InputError("PREFECT_API_AUTH_STRING: expected user:password")
        return chosen, "PREFECT_API_AUTH_STRING"
    if not path.exists() or not path.read_text().strip():
        write_secret(path, f"admin:{secrets.token_urlsafe()}\n")
    path.chmod(0o600)  # a restored copy may have lost its mode
    return path.read_text().strip(), str(path)


def _start_mlflow(
    workspace: Workspace, options: UpOptions, password: str, started: ExitStack
) -> Child:
    """The UI on the workspace's database. Flows write to the file, so models load without it."""
    store = Store(workspace)
    store.experiment_id  # noqa: B018 - creates the database, or follows a move
    arguments = server_arguments("mlflow", options.host, options.mlflow_port)
    arguments += [f"--backend-store-uri={store.uri}", f"--workspace={workspace.path}"]
    settings = {PASSWORD: "" if options.host == HOST else password, "MLFLOW_LOGGING_LEVEL": "ERROR"}
    log = workspace.path / "prefect" / "mlflow.log"
    return started.enter_context(child("the MLflow server", arguments, log, settings))


def _start_deployments(workspace: Workspace, options: UpOptions, started: ExitStack) -> Child:
    log = workspace.path / "prefect" / "deployments.log"
    settings = {
        DEFAULT_WORKSPACE: str(workspace.path),
        "PREFECT_RUNNER_POLL_FREQUENCY": "2",
        "PYTHONUNBUFFERED": "1",
    }
    arguments = ["-m", "deployments", "--for-up", options.model_dump_json()]
    runner = started.enter_context(child("the deployments' runner", arguments, log, settings))
    runner.wait_until(lambda: SERVING.encode() in log.read_bytes())
    return runner


if __name__ == "__main__":
    with command(), suppress(KeyboardInterrupt):
        up(parse("up", UpOptions, sys.argv[1:]))
