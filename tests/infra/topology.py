"""The Compose file's services as processes on loopback.

Commands, environments and health checks are the file's own. Only what a container engine would
provide is replaced: host names, ports, mounts, and the start-up script of PostgreSQL's image.
"""

import os
import random
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import psutil
import pytest

from tests.flows.processes import ROOT
from tests.infra.compose import INFRA, compose_services

LOOPBACK = "127.0.0.1"
# `unshare` gives the command a mount table of its own, in which an empty folder covers $0.
HIDING = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"']
OWN_SETTINGS = ("AWS_", "DASK_", "MLFLOW_", "PDM_", "PG", "PREFECT_")
_taken = set()


def spare_port():
    """SeaweedFS also takes the port 10,000 higher. Both lie below those that the system deals."""
    while True:
        port = random.SystemRandom().randrange(12_000, 22_000)
        with suppress(OSError), socket.create_server((LOOPBACK, port)):
            socket.create_server((LOOPBACK, port + 10_000)).close()
            if port not in _taken:
                _taken.add(port)
                return port


def _postgres_programs():
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    return next((Path(path).parent for path in found if path), None)


class Topology(ExitStack):
    """`private` stands for the Prefect worker's disk: no Dask worker can see into it."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.private = folder, folder / "private"
        self.workspace = self.private / "workspace"
        self.private.mkdir()
        self.services = compose_services()
        self.ports = {port: spare_port() for port in (4200, 5000, 5432, 8080, 8333, 8786, 8787)}
        self.processes = {}
        if not shutil.which("weed"):
            pytest.skip("needs SeaweedFS (`weed`)")

    def start_all(self):
        if not _postgres_programs():
            pytest.skip("needs PostgreSQL (`initdb`)")
        if not shutil.which("unshare") or subprocess.call([*HIDING, self.private, "true"]):
            pytest.skip("needs `unshare -rm`, to hide the workspace from the workers")
        self.start_s3()
        self._start_postgres()
        waits = [self.start(name) for name in ("prefect", "mlflow", "scheduler")]
        waits += [self.start_worker(f"dask-worker-{number}") for number in (1, 2)]
        for wait in waits:
            wait()
        self.start("prefect-worker")()

    def start_s3(self):
        ports = {part: spare_port() for part in ("master", "volume", "filer")}
        inner = [f"-{part}.port={port}" for part, port in ports.items()]
        for part, port in (ports | {"s3": self.ports[8333]}).items():
            # No option moves these.
            leftover = Path(f"/tmp/seaweedfs-{part}-grpc-{port + 10_000}.sock")
            self.callback(leftover.unlink, missing_ok=True)
        sockets = [f"-{part}.localSocket={part}.sock" for part in ("s3", "filer")]
        (self.folder / "s3" / "data").mkdir(parents=True)
        self.start("s3", before=["weed"], after=inner + sockets)()

    def start_worker(self, name, *arguments, **environment):
        self.ports[8790] = spare_port()
        after = ["--host", LOOPBACK, *arguments]
        return self.start("dask-worker", name, [*HIDING, self.private], after, environment)

    def start(self, service, name=None, before=(), after=(), environment=None):
        """Start a service, and give a function that waits for its health check."""
        name = name or service
        words = [self.local(word, name) for word in self.services[service]["command"]]
        words = {"python": [sys.executable], "dask": [sys.executable, "-m", "dask"]}.get(
            words[0], words[:1]
        ) + words[1:]
        settings = self.environment(service, name) | (environment or {})
        self._spawn(name, [*before, *words, *after], settings, cwd=self.folder / name)
        health = self.local(self.services[service]["healthcheck"]["test"][-1], name)
        return lambda: self._wait(name, lambda: httpx.get(health, trust_env=False).is_success)

    def environment(self, service, name=None):
        home = self.folder / (name or service)
        home.mkdir(exist_ok=True)
        own = self.services[service]["environment"]
        image = {"HOME": home, "TMPDIR": home, "DASK_CONFIG": INFRA / "dask.yaml"}
        return {name: str(value) for name, value in image.items()} | {
            key: self.local(value, home.name) for key, value in own.items()
        }

    def local(self, text, name=""):
        """Container addresses and paths as they are here."""
        hosts = "|".join([*self.services, "localhost"])
        text = re.sub(rf"\b({hosts})(?=:\d)|0\.0\.0\.0", LOOPBACK, text)
        text = re.sub(r"\b\d{4}\b", lambda port: str(self.ports.get(int(port[0]), port[0])), text)
        paths = {
            "/workspace": self.workspace,
            "/home/pdm": self.folder / name,
            "/data": self.folder / name / "data",
        }
        return re.sub(rf"(?<![^=])({'|'.join(paths)})\b", lambda path: str(paths[path[0]]), text)

    def stop(self, name):
        process = self.processes[name]
        if process.poll() is None:
            for each in [process, *psutil.Process(process.pid).children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    each.kill()
            process.wait()

    def _start_postgres(self):
        programs, settings = _postgres_programs(), self.environment("postgres")
        # PostgreSQL refuses to run as root, and nobody else may enter pytest's folders.
        home = Path(self.enter_context(tempfile.TemporaryDirectory()))
        who = {"cwd": home} | ({"user": "nobody"} if os.getuid() == 0 else {})
        (home / "password").write_text(settings["POSTGRES_PASSWORD"])
        if "user" in who:
            shutil.chown(home, who["user"])
        user, port = f"--username={settings['POSTGRES_USER']}", str(self.ports[5432])
        options = ["--auth=scram-sha-256", "--pwfile=password", "--encoding=UTF8", "--no-sync"]
        initdb = [programs / "initdb", "data", user, *options, "--no-locale"]
        subprocess.run(initdb, check=True, capture_output=True, **who)
        server = [programs / "postgres", "-D", "data", "-h", LOOPBACK, "-p", port, "-k", "", "-F"]
        process = self._spawn("postgres", server, {}, **who)
        self.callback(process.wait)
        self.callback(process.send_signal, signal.SIGQUIT)  # a kill would leave shared memory
        _, check, *arguments = self.services["postgres"]["healthcheck"]["test"]
        ready = [programs / check, *arguments, "--port", port, "--quiet"]
        self._wait("postgres", lambda: subprocess.call(ready) == 0)
        script = ["--file", INFRA / "databases.sql", "--set=ON_ERROR_STOP=1", "postgres"]
        subprocess.run(
            [programs / "psql", "-h", LOOPBACK, "-p", port, user, *script],
            env={"PGPASSWORD": settings["POSTGRES_PASSWORD"]},
            check=True,
            capture_output=True,
        )

    def _spawn(self, name, words, environment, **options):
        # The rest stays: OPENBLAS_CORETYPE, for one, decides the last digits of a score.
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(OWN_SETTINGS)}
        with (self.folder / f"{name}.log").open("w") as log:
            self.processes[name] = subprocess.Popen(
                words,
                env=inherited | {"PYTHONPATH": str(ROOT)} | environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **options,
            )
        self.callback(self.stop, name)
        return self.processes[name]

    def _wait(self, name, is_healthy):
        deadline = time.monotonic() + 300
        while True:
            with suppress(httpx.TransportError):
                if is_healthy():
                    return
            is_starting = self.processes[name].poll() is None and time.monotonic() < deadline
            assert is_starting, (self.folder / f"{name}.log").read_text()
            time.sleep(0.3)
