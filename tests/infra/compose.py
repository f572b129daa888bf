"""infra/compose.yaml as Compose itself reads it."""

import json
import os
import shutil
import subprocess

import pytest

from tests.flows.processes import ROOT

INFRA = ROOT / "infra"
SECRETS = {
    "PDM_PASSWORD": "ui-secret/@:#",
    "POSTGRES_PASSWORD": "database-secret/@:#",
    "S3_SECRET_KEY": "store-secret",
}
SETTINGS = SECRETS | {"PDM_RECORDINGS": "/srv/recordings"}


def compose_config(settings):
    """Run `docker compose config` on the example settings and these."""
    for words in (["docker-compose"], ["docker", "compose"]):
        # Docker may be there without its Compose plugin.
        probe = [*words, "version"]
        if shutil.which(words[0]) and subprocess.run(probe, capture_output=True).returncode == 0:
            arguments = ["--env-file", "example.env", "config", "--format", "json"]
            environment = {name: os.environ.get(name, "") for name in ("PATH", "HOME")} | settings
            return subprocess.run(
                words + arguments, cwd=INFRA, env=environment, capture_output=True, text=True
            )
    return pytest.skip("needs Docker Compose")


def compose_services():
    done = compose_config(SETTINGS)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]
