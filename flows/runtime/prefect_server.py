"""The Prefect server of a flow: the user's, that of `up`, or a private one that ends with it."""

import os
import secrets
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from flows.runtime.services import running_services
from flows.servers.child import (
    HOST,
    PASSWORD,
    Child,
    child,
    is_listening,
    local_address,
    server_arguments,
)
from pdm_core import Workspace

ANSWER_SECONDS = 5
Wait = Callable[[], None]


@contextmanager
def prefect_server(workspace: Workspace) -> Iterator[tuple[Wait, bool]]:
    """Point Prefect at a server. Call this before Prefect is imported.

    It yields a function that waits for the server, so that other start-up work can go on
    meanwhile, and whether the server is private.
    """
    # Logs go to the run's page in Prefect; the terminal has our own progress.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    home = workspace.path / "prefect"
    home.mkdir(exist_ok=True)
    if os.environ.get("PREFECT_API_URL"):
        os.environ.setdefault("PREFECT_HOME", str(home))
        yield check_server, False
    elif up := running_services(workspace):
        _point_at(up.prefect, up.password, home)
        yield check_server, False
    else:
        with socket.create_server((HOST, 0)) as probe:
            port = probe.getsockname()[1]
        password = f"flow:{secrets.token_urlsafe()}"
        with start_prefect(home, HOST, port, password, "--private") as server:
            yield lambda: server.wait_until(lambda: is_listening(HOST, port)), True


@contextmanager
def start_prefect(home: Path, host: str, port: int, password: str, *flags: str) -> Iterator[Child]:
    """Start a server on the workspace's database, and point at it."""
    _point_at(f"http://{local_address(host)}:{port}", password, home)
    settings = {
        # The server can run code, so even on loopback it answers only those who know this.
        PASSWORD: password,
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "ui"),
        "PREFECT_SERVER_UI_API_URL": "/api",
    }
    arguments = [*server_arguments("prefect", host, port), *flags]
    with child("the Prefect server", arguments, home / "server.log", settings) as server:
        try:
            yield server
        finally:
            _flush()


def _point_at(address: str, password: str, home: Path) -> None:
    unproxied = os.environ.get("no_proxy", os.environ.get("NO_PROXY", ""))
    os.environ.update(
        PREFECT_HOME=str(home),
        PREFECT_API_URL=f"{address}/api",
        PREFECT_API_AUTH_STRING=password,
        # A company's proxy can neither reach this server nor be given its password.
        no_proxy=f"{urlsplit(address).hostname},{unproxied}".rstrip(","),
    )


def check_server() -> None:
    """Ask for more than the health check, which needs no password."""
    import httpx
    from prefect.client.orchestration import get_client
    from prefect.settings import PREFECT_CLIENT_MAX_RETRIES, temporary_settings

    with get_client(sync_client=True, httpx_settings={"timeout": ANSWER_SECONDS}) as client:
        setting = f"PREFECT_API_URL {client.api_url.copy_with(userinfo=b'')}"
        try:
            with temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 0}):
                client.api_version()
        except httpx.HTTPError as error:
            if isinstance(error, httpx.HTTPStatusError) and error.response.status_code == 401:
                cause = "login refused; check PREFECT_API_AUTH_STRING"
            else:
                cause = f"no Prefect server ({str(error).partition(chr(10))[0]})"
            raise ConnectionError(f"{setting}: {cause}") from None


def _flush() -> None:
    """Send queued logs and events now. At exit, Prefect would keep retrying a stopped server."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all(timeout=5)
    EventsWorker.drain_all(timeout=5)
