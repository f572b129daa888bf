import re

import pytest
import yaml

from flows.runtime.workers import WORKER_ENVIRONMENT
from tests.flows.processes import ROOT
from tests.infra.compose import INFRA, SECRETS, SETTINGS, compose_config, compose_services


@pytest.fixture(scope="module")
def services():
    return compose_services()


@pytest.mark.parametrize("secret", SECRETS)
def test_no_password_has_a_default(secret):
    done = compose_config({name: value for name, value in SETTINGS.items() if name != secret})
    assert done.returncode != 0
    assert secret in done.stderr


def test_every_password_is_the_users_and_stays_out_of_commands(services):
    for service in services.values():
        for name, value in service["environment"].items():
            if re.search("PASSWORD|SECRET|AUTH", name):
                assert value.removeprefix("admin:") in SECRETS.values()
        assert "secret" not in str(service.get("command"))


def test_only_the_two_uis_are_published_on_loopback_behind_a_password(services):
    published = {
        (name, port["host_ip"], port["published"], "PDM_AUTH_STRING" in service["environment"])
        for name, service in services.items()
        for port in service.get("ports", [])
    }
    assert published == {
        ("prefect", "127.0.0.1", "4200", True),
        ("mlflow", "127.0.0.1", "5000", True),
    }
    assert not any("network_mode" in service for service in services.values())


def test_dask_workers_scale_and_share_no_workspace(services):
    worker = services["dask-worker"]
    assert worker["deploy"]["replicas"] == 2
    assert "--memory-limit 0" in " ".join(worker["command"])
    assert not {"container_name", "hostname"} & worker.keys()
    assert [(v["target"], v["read_only"]) for v in worker["volumes"]] == [("/recordings", True)]


def test_every_service_has_a_health_check_and_a_fixed_image(services):
    for service in services.values():
        assert service["healthcheck"]["test"][0] == "CMD"
        assert "build" in service or re.search(r":\d", service["image"])
        assert {need["condition"] for need in service.get("depends_on", {}).values()} <= {
            "service_healthy"
        }


def test_the_image_drops_root_and_gets_just_the_files_that_it_copies():
    lines = [line.split() for line in (INFRA / "Dockerfile").read_text().splitlines() if line]
    assert [line[1] for line in lines if line[0] == "USER"] == ["pdm"]
    copied = {name for line in lines if line[0] == "COPY" for name in line[1:-1]}
    rules = (ROOT / ".dockerignore").read_text().splitlines()
    assert "*" in rules
    assert copied == {rule[1:] for rule in rules if rule.startswith("!")}
    assert all((ROOT / name).exists() for name in copied)


def test_shared_workers_get_the_settings_of_local_ones():
    settings = yaml.safe_load((INFRA / "dask.yaml").read_text())
    assert settings["distributed"]["nanny"]["pre-spawn-environ"] == WORKER_ENVIRONMENT
