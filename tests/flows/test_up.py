"""One `up` serves all these tests, which run in order and end by stopping it."""

import json
import os
import re
import shutil
import signal
import socket
import sys
import threading
import time
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import mlflow
import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

from flows.runtime.alarms import EVENT
from pdm_core import Workspace
from pdm_core.simulate import write_life
from tests.flows.processes import ROOT, Command, free_port, query

MARKUP = "[pump](x) ``` <b>1"
LEAP_DAY = "0 0 29 2 *"
STUCK_FLOW = """
import os, time
from flows.runtime import Options, main

def stay(options, session):
    if os.getenv("TRAINS"):
        with session.study("stuck", {"repeats": 1}):
            list(session.workers.map(time.sleep, [600], "Sleeping"))
    (options.workspace / "stuck").touch()
    time.sleep(600)

main("stuck", Options, stay)
"""


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(204)
        self.end_headers()


class Patient(httpx.HTTPTransport):
    """Prefect answers 503 while its SQLite file is busy, and expects to be asked again."""

    def handle_request(self, request):
        for _ in range(60):
            response = super().handle_request(request)
            response.read()
            if response.status_code != 503:
                break
            time.sleep(0.5)
        return response


class Site:
    def __init__(self, folder, cleanup):
        self.folder, self.cleanup, self.workspace = folder, cleanup, folder / "workspace"
        self.ports = free_port(), free_port()
        self.prefect, self.mlflow = (f"http://127.0.0.1:{port}" for port in self.ports)

    def run(self, *arguments, **settings):
        command = Command(*arguments, "--workspace", self.workspace, **settings)
        self.cleanup.callback(command.process.kill)
        return command

    def start(self, *arguments, **settings):
        ports = "--prefect-port", self.ports[0], "--mlflow-port", self.ports[1]
        log = self.folder / "up.log"
        with log.open("w") as output:
            self.up = self.run("-m", "flows.up", *ports, *arguments, log=output, **settings)
        self.up.wait_until(lambda: "Ready" in log.read_text())
        self.printed = log.read_text()

    def log_in(self, password):
        self.password = password
        client = httpx.Client(
            base_url=f"{self.prefect}/api",
            auth=tuple(password.split(":")),
            timeout=60,
            transport=Patient(),
        )
        self.api = self.cleanup.enter_context(client)

    def stuck_flow(self):
        command = self.run("-c", STUCK_FLOW)
        command.wait_until((self.workspace / "stuck").exists)
        (self.workspace / "stuck").unlink()
        return command

    def deployment(self, name):
        return self.api.get(f"/deployments/name/{name}").json()

    def trigger(self, deployment):
        path = f"/deployments/{deployment['id']}/create_flow_run"
        return self.api.post(path, json={}).raise_for_status().json()

    def states(self, flow):
        query = {"flows": {"name": {"any_": [flow]}}, "sort": "EXPECTED_START_TIME_ASC"}
        return [run["state_type"] for run in self.api.post("/flow_runs/filter", json=query).json()]

    def wait_until(self, condition):
        self.up.wait_until(lambda: condition() or time.sleep(0.5))

    def record(self, count):
        """Bring the watched pump to this many recordings, all written long ago."""
        pump = write_life(self.folder / "plant" / "pump", snapshots=100, recorded=count)
        for path in pump.iterdir():
            os.utime(path, (1e9, 1e9))
        return pump


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with ExitStack() as cleanup:
        site = Site(tmp_path_factory.mktemp("up"), cleanup)
        pump = site.record(40)
        site.stuck_flow().process.kill()
        schedules = "--assess-cron", "* * * * *", "--retune-cron", LEAP_DAY
        site.start("--watch", pump.parent, "--settle-seconds", 3600, *schedules)
        site.log_in((site.workspace / "prefect" / "password").read_text().strip())

        receiver = cleanup.enter_context(HTTPServer(("127.0.0.1", 0), Receiver))
        site.posts = receiver.posts = []
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        cleanup.callback(receiver.shutdown)
        manual = (ROOT / "docs" / "operating.md").read_text()
        Command(
            "-c",
            re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1],
            f"http://127.0.0.1:{receiver.server_port}",
            environment={
                "PREFECT_HOME": str(site.folder / "home"),
                "PREFECT_API_URL": f"{site.prefect}/api",
                "PREFECT_API_AUTH_STRING": site.password,
            },
        ).finish()

        site.record(95)
        (pump / "2026-02-01T00-00-00.npy").write_bytes(b"\x93NUM")  # a copy that has just begun
        yield site


def test_an_earlier_run_is_listed_and_its_kill_is_recorded(site):
    assert site.states("stuck") == ["CRASHED"]


def test_it_listens_on_loopback_behind_a_password(site):
    assert site.prefect in site.printed
    assert site.mlflow in site.printed
    assert site.password not in site.printed
    listening = {
        connection.laddr.ip
        for process in [p for p in site.up.alive() if "flows.servers" in " ".join(p.cmdline())]
        for connection in process.net_connections()
        if connection.status == "LISTEN"
    }
    assert listening == {"127.0.0.1"}
    assert httpx.post(f"{site.prefect}/api/flows/filter").status_code == 401
    for secret in ("password", "up.json"):
        assert (site.workspace / "prefect" / secret).stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Host": "elsewhere.example"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"},
    ],
)
def test_pages_of_other_origins_are_refused(site, headers):
    for url in (
        f"{site.prefect}/api/flows/filter",
        f"{site.mlflow}/api/2.0/mlflow/experiments/search",
    ):
        own = site.api.post(url, json={"max_results": 1} if "mlflow" in url else {})
        assert own.is_success and own.headers["X-Frame-Options"] == "SAMEORIGIN"
        assert site.api.post(url, headers=headers).status_code == 403


def test_bad_starts_give_one_line(site):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port, free = taken.getsockname()[1], free_port()
        for arguments, cause in [
            (["--mlflow-port", port], f"--mlflow-port {port}: Address already in use"),
            (["--mlflow-port", free_port()], "`up` is already running on this workspace"),
            (["--host", "plant"], "--host plant: expected an IPv4 address"),
            (["--assess-cron", "often"], "--assess-cron often: expected a cron schedule"),
        ]:
            command = site.run("-m", "flows.up", "--prefect-port", free, *arguments).finish(1)
            (line,) = command.stderr.splitlines()
            assert cause in line


def submit_form(page, site, deployment, source):
    """Whether the form made a run."""
    page.goto(f"{site.prefect}/v2/deployments/deployment/{deployment}/run")
    expect(page.get_by_role("textbox", name="Workspace")).to_have_value(str(site.workspace))
    page.get_by_role("textbox", name="Source").fill(str(source))
    page.get_by_role("button", name="Select Profile").click()
    page.get_by_role("option", name="quick").click()
    expect(page.get_by_role("option", name="quick")).to_be_hidden()
    page.wait_for_timeout(1500)  # the page validates its values after a pause
    page.get_by_role("button", name="Submit").click()
    for _ in range(20):
        page.wait_for_timeout(1000)
        if site.states("stages"):
            return True
    return False


def test_a_form_trains_a_champion_that_mlflow_shows(site):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    source = write_life(site.folder / MARKUP, snapshots=70)
    (source / f"{MARKUP}.npy").touch()
    os.utime(source / f"{MARKUP}.npy", (1e9, 1e9))
    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(
            executable_path=chromium, args=[only_loopback, "--no-proxy-server"]
        )
        page = browser.new_page()
        page.set_default_timeout(120_000)
        page.goto(site.prefect)
        page.get_by_placeholder("admin:pass").fill(site.password)
        page.get_by_role("button", name="Login").click()
        page.wait_for_url("**/dashboard*")
        deployment = site.deployment("stages/local")["id"]
        # On a busy machine, Prefect's page can drop a click that comes as the form is redrawn.
        assert any(submit_form(page, site, deployment, source) for _ in range(4))
        site.wait_until(lambda: {"COMPLETED", "FAILED", "CRASHED"} & set(site.states("stages")))
        wanted = {"deployments": {"id": {"any_": [deployment]}}}
        (run,) = site.api.post("/flow_runs/filter", json=wanted).json()
        assert run["state_type"] == "COMPLETED", run["state"]["message"]
        page.goto(f"{site.prefect}/v2/runs/flow-run/{run['id']}")
        expect(page.get_by_text("Completed").first).to_be_visible()
        page.get_by_role("tab", name="Artifacts").click()
        expect(page.get_by_text("Finished").first).to_be_visible()
        page.screenshot(path=site.folder / "run.png")
        own = {"artifacts": {"flow_run_id": {"any_": [run["id"]]}}}
        artifacts = site.api.post("/artifacts/filter", json=own).json()
        shown = {each["description"]: each for each in artifacts}
        assert shown["Finished"]["data"] == 100
        page.goto(f"{site.prefect}/v2/artifacts/artifact/{shown['Summary']['id']}")
        expect(page.locator("pre").filter(has_text=f"{MARKUP}/{MARKUP}.npy")).to_be_visible()
        expect(page.get_by_role("cell", name="always_healthy").first).to_be_visible()
        page.screenshot(path=site.folder / "summary.png")
        page.goto(f"{site.prefect}/v2/artifacts/artifact/{shown['Latest report']['id']}")
        page.goto(page.locator("a[href^='http'][href$='/report']").first.get_attribute("href"))
        expect(page.get_by_role("heading", name="Health stages")).to_be_visible()
        assert page.evaluate("window.origin") == "null"
        page.screenshot(path=site.folder / "report.png")

        database = f"sqlite:///{site.workspace / 'mlflow.db'}"
        champion = mlflow.MlflowClient(database, database).get_model_version_by_alias(
            "bearing-stage", "champion"
        )
        assert champion.source.startswith(site.workspace.as_uri())
        link = shown["MLflow run: stage"]["data"]
        assert champion.run_id in link
        page.goto(re.search(rf"{site.mlflow}/[^)]+", link)[0])
        expect(page.get_by_text("GA", exact=True).first).to_be_visible()
        page.goto(f"{site.mlflow}/#/models/bearing-stage")
        expect(page.get_by_text("champion").first).to_be_visible()


def test_a_tick_reads_the_settled_files_and_posts_the_alarm(site):
    history = site.workspace / "reports" / "latest" / "history.parquet"
    site.wait_until(lambda: history.exists() and pl.read_parquet(history).height == 95)
    site.wait_until(lambda: site.posts)
    assert [(post["machine"], post["bearing"]) for post in site.posts] == [("pump", "1")]
    latest = {"sort": "TIMESTAMP_DESC", "logs": {"text": {"query": "copied"}}}
    site.wait_until(lambda: "next run" in site.api.post("/logs/filter", json=latest).text)


def test_a_deployment_waits_for_a_flow_then_records_its_kill_and_repeats_no_alarm(site):
    watched = site.deployment("assess/watched")
    schedule = f"/deployments/{watched['id']}/schedules/{watched['schedules'][0]['id']}"
    site.api.patch(schedule, json={"active": False}).raise_for_status()
    site.wait_until(lambda: not {"SCHEDULED", "PENDING", "RUNNING"} & set(site.states("assess")))

    stuck = site.stuck_flow()
    assert site.states("stuck") == ["CRASHED", "RUNNING"]
    run = site.trigger(watched)
    own = {"logs": {"flow_run_id": {"any_": [run["id"]]}}}
    site.wait_until(lambda: "Waiting for the flow" in site.api.post("/logs/filter", json=own).text)
    stuck.process.kill()
    site.wait_until(lambda: "RUNNING" not in site.states("assess"))
    assert set(site.states("assess")) - {"CANCELLED"} == {"COMPLETED"}
    assert site.states("stuck") == ["CRASHED", "CRASHED"]

    def events(name, **more):
        query = {"filter": {"event": {"name": [name]}, **more}}
        return site.api.post("/events/filter", json=query).json()["total"]

    # Events are stored in batches, so first wait for one that a second alarm would precede.
    resource = {"id": [f"prefect.flow-run.{run['id']}"]}
    site.wait_until(lambda: events("prefect.flow-run.Completed", resource=resource))
    assert events(EVENT) == len(site.posts) == 1


def test_up_alone_ends_every_run_of_a_killed_flow(site):
    def states():
        tasks = site.api.post("/task_runs/filter", json={"flows": {"name": {"any_": ["stuck"]}}})
        studies = query(
            site.workspace / "mlflow.db", "select status from runs where name = 'stuck'"
        )
        return site.states("stuck")[-1], [task["state_type"] for task in tasks.json()], studies

    stuck = site.run("-c", STUCK_FLOW, environment={"TRAINS": "1"})
    site.wait_until(lambda: states() == ("RUNNING", ["RUNNING"], [("RUNNING",)]))
    stuck.process.kill()
    site.wait_until(lambda: states() == ("CRASHED", ["CRASHED"], [("KILLED",)]))
    assert stuck.survivors(grace=15) == []


def test_a_kill_leaves_nothing_and_a_restart_drops_the_old_schedule(site):
    retune = site.deployment("retune/watched")
    assert [each["schedule"]["cron"] for each in retune["schedules"]] == [LEAP_DAY]
    with Workspace(site.workspace).writing():  # keeps the run from finishing
        site.trigger(retune)
        site.wait_until(lambda: "RUNNING" in site.states("retune"))
        site.up.process.kill()
        assert site.up.survivors(grace=30) == []

    # Any other address counts as beyond loopback, so this one will do where the system has it.
    host = "127.0.0.2" if sys.platform == "linux" else "127.0.0.1"
    site.prefect, site.mlflow = (f"http://{host}:{port}" for port in site.ports)
    site.start("--host", host, environment={"PREFECT_API_AUTH_STRING": "team:chosen"})
    site.log_in("team:chosen")
    assert site.states("retune") == ["CRASHED"]
    assert {each["name"] for each in site.api.post("/deployments/filter").json()} == {"local"}


@pytest.mark.skipif(sys.platform != "linux", reason="needs 127.0.0.2")
def test_on_another_address_both_servers_ask_for_the_password(site):
    for method, url in [
        ("POST", f"{site.prefect}/api/flows/filter"),
        ("GET", f"{site.mlflow}/ajax-api/2.0/mlflow/experiments/search?max_results=1"),
        ("GET", f"{site.mlflow}/report"),
    ]:
        own = {"Origin": url[: url.index("/", 8)]}
        assert site.api.request(method, url, headers=own).is_success
        assert site.api.request(method, url, headers={"Origin": "http://x"}).status_code == 403
        for wrong in (None, ("team", "guessed")):
            assert site.api.request(method, url, auth=wrong).status_code == 401
    bare = Command("-m", "flows.servers", "prefect", "--host", "127.0.0.2", "--port", free_port())
    assert "set PDM_AUTH_STRING" in bare.finish(1).stderr


def test_sigterm_stops_everything(site):
    site.up.process.send_signal(signal.SIGTERM)
    assert site.up.finish().survivors(grace=2) == []
    assert "Traceback" not in (site.folder / "up.log").read_text()
