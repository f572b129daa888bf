"""A private Prefect server that lives exactly as long as the flow's process."""

import os
import secrets
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

START_SECONDS = 180


@contextmanager
def prefect_server(home: Path) -> Iterator[Callable[[], None]]:
    """Point Prefect at a server, starting one unless PREFECT_API_URL names it.

    Call this before Prefect is imported. It yields a function that waits for the server, so that
    other start-up work can go on meanwhile.
    """
    # Logs go to the run's page in Prefect; the terminal has our own progress.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    home.mkdir(exist_ok=True)
    if os.environ.get("PREFECT_API_URL"):
        os.environ.setdefault("PREFECT_HOME", str(home))
        yield lambda: _wait(None, home)
        return

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # The server can run code, so even on loopback it answers only those who know this.
    password = f"flow:{secrets.token_urlsafe()}"
    os.environ.update(
        PREFECT_HOME=str(home),
        PREFECT_API_URL=f"http://127.0.0.1:{port}/api",
        PREFECT_API_AUTH_STRING=password,
        # A company's proxy can neither reach this server nor be given its password.
        no_proxy=f"127.0.0.1,{os.environ.get('no_proxy', os.environ.get('NO_PROXY', ''))}".rstrip(
            ","
        ),
    )
    with (home / "server.log").open("w") as log:
        server = subprocess.Popen(
            [sys.executable, "-P", __file__, str(port)],
            env=os.environ
            | {
                "PREFECT_SERVER_API_AUTH_STRING": password,
                "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "WARNING",
            },
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,  # it must outlive Ctrl-C long enough to record the crash
        )
    try:
        yield lambda: _wait(server, home)
    finally:
        _flush()
        try:
            server.communicate(timeout=10)
        except subprocess.TimeoutExpired:
            server.kill()
            server.wait()


def _wait(server: subprocess.Popen[bytes] | None, home: Path) -> None:
    import httpx
    from prefect.client.orchestration import get_client

    deadline = time.monotonic() + START_SECONDS
    with get_client(sync_client=True) as client:
        if server is None:
            if error := client.api_healthcheck():
                raise ConnectionError(
                    f"PREFECT_API_URL {client.api_url}: no Prefect server ({error})"
                )
            return
        while server.poll() is None and time.monotonic() < deadline:
            try:
                socket.create_connection(("127.0.0.1", httpx.URL(client.api_url).port or 0)).close()
                return
            except ConnectionError:
                time.sleep(0.05)
    raise ConnectionError(f"the Prefect server did not start; see {home / 'server.log'}")


def _flush() -> None:
    """Send queued logs and events now. At exit, Prefect would keep retrying a stopped server."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all(timeout=5)
    EventsWorker.drain_all(timeout=5)


def _serve(port: int) -> None:
    import uvicorn
    from prefect.server.api.server import create_app

    config = uvicorn.Config(
        create_app(ephemeral=True),
        "127.0.0.1",
        port,
        log_level="warning",
        timeout_graceful_shutdown=2,
    )
    server = uvicorn.Server(config)

    def stop_with_parent() -> None:
        sys.stdin.read()  # the pipe closes when the flow ends, even by kill -9
        server.should_exit = True
        time.sleep(8)
        os._exit(1)

    threading.Thread(target=stop_with_parent, daemon=True).start()
    server.run()
    os._exit(0)  # tearing the interpreter down would only make the flow wait


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
