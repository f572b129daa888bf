"""Services as child processes that never outlive their parent.

Run as a script, this file is one of the servers. It imports nothing of ours, to start quickly.
"""

import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

HOST = "127.0.0.1"
START_SECONDS = 180
STOP_SECONDS = 8


@dataclass(frozen=True)
class Child:
    title: str
    process: subprocess.Popen[bytes]
    log: Path

    def check(self) -> None:
        if self.process.poll() is not None:
            raise ConnectionError(f"{self.title} has stopped; see {self.log}")

    def wait_until(self, is_ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not is_ready():
            self.check()
            if time.monotonic() > deadline:
                raise ConnectionError(f"{self.title} did not start; see {self.log}")
            time.sleep(0.05)


@contextmanager
def child(
    title: str, arguments: list[str], log: Path, environment: Mapping[str, str]
) -> Iterator[Child]:
    """Run `python ARGUMENTS`, which must call `stop_with_parent`."""
    with log.open("w") as output:
        process = subprocess.Popen(
            [sys.executable, *arguments],
            env={**os.environ, "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "WARNING", **environment},
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,  # it must outlive Ctrl-C long enough to record the crash
        )
    try:
        yield Child(title, process, log)
    finally:
        try:
            process.communicate(timeout=STOP_SECONDS + 2)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def server_arguments(kind: str, port: int) -> list[str]:
    return ["-P", __file__, kind, str(port)]


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def stop_with_parent(ask_to_stop: Callable[[], None]) -> None:
    def watch() -> None:
        os.read(0, 1)  # the pipe closes when the parent ends, even by kill -9
        ask_to_stop()
        time.sleep(STOP_SECONDS)
        leave(1)

    threading.Thread(target=watch, daemon=True).start()


def leave(status: int) -> None:
    """End with all descendants. Tearing the interpreter down would only make the parent wait."""
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    os._exit(status)


def _own_pages_only(app: Any, port: int) -> Any:
    """Refuse other origins and host names. MLflow's own guard trusts every port of localhost."""
    from starlette.datastructures import Headers
    from starlette.responses import PlainTextResponse

    hosts = {f"{name}:{port}".removesuffix(":80") for name in (HOST, "localhost")}
    origins = {None, *(f"http://{host}" for host in hosts)}
    refusal = PlainTextResponse("Only this server's own pages may use it.", 403)

    async def guarded(scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "lifespan":
            headers = Headers(scope=scope)
            # Images, scripts and frames name no origin. A link that the user follows is welcome.
            is_embedded = (
                headers.get("sec-fetch-site") in ("same-site", "cross-site")
                and headers.get("sec-fetch-dest") != "document"
            )
            is_own = headers.get("host") in hosts and headers.get("origin") in origins
            if is_embedded or not is_own:
                return await refusal(scope, receive, send)
        return await app(scope, receive, send)

    return guarded


def _serve(kind: str, port: int) -> None:
    import uvicorn

    if kind == "mlflow":
        from mlflow.server.fastapi_app import create_fastapi_app

        app = create_fastapi_app()
    else:
        from prefect.server.api.server import create_app

        app = create_app(ephemeral=kind == "private")
    config = uvicorn.Config(
        _own_pages_only(app, port), HOST, port, log_level="warning", timeout_graceful_shutdown=2
    )
    server = uvicorn.Server(config)
    stop_with_parent(lambda: setattr(server, "should_exit", True))
    server.run()
    leave(0)


if __name__ == "__main__":
    _serve(sys.argv[1], int(sys.argv[2]))
