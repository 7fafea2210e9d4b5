"""The Compose files, as Compose itself resolves them. No Docker engine is needed."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from deploy.generate.files import ROOT
from moodwatch.settings import load_settings
from moodwatch.store.database import Store
from tests.pipeline import stored
from tests.store.support import complaint, save
from tests.support import unavailable

ROLES = ("ingest", "worker", "serve")


@pytest.fixture(scope="module")
def compose():
    for command in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(command[0]):
            version = subprocess.run([*command, "version", "--short"], capture_output=True, text=True)
            if version.returncode == 0 and not version.stdout.startswith("1."):
                return command
    return unavailable("needs Docker Compose 2 or later; conda-forge has it as docker-compose")


@pytest.fixture
def services(compose, folder):
    def resolve(*files, within=folder):
        options = [f"--file={name}" for name in ("compose.yaml", *files)]
        command = [*compose, *options, "config", "--format=json"]
        result = subprocess.run(command, cwd=within, capture_output=True, text=True, check=True)
        assert not result.stderr
        return json.loads(result.stdout)["services"]

    return resolve


def test_a_new_deployment_is_complete_and_on_loopback(init, services):
    init()
    resolved = services()
    assert resolved.keys() == {
        *ROLES,
        "prepare",
        "postgres",
        "kafka",
        "prometheus",
        "alertmanager",
        "grafana",
    }
    assert {port["host_ip"] for service in resolved.values() for port in service.get("ports", [])} == {
        "127.0.0.1"
    }
    for service in resolved.values():
        assert all(Path(mount["source"]).exists() for mount in service["volumes"] if mount["type"] == "bind")
    for role in ROLES:
        # An image name would let Compose pull someone else's moodwatch.
        assert "image" not in resolved[role]
        context = Path(resolved[role]["build"]["context"])
        assert (context / re.search("ARG PACKAGE=(.+)", (context / "Dockerfile").read_text())[1]).is_file()


def test_retraining_runs_on_request_in_an_image_that_can_train(init, services, monkeypatch):
    init()
    monkeypatch.setenv("COMPOSE_PROFILES", "retrain")
    retrain, worker = map(services().get, ("retrain", "worker"))
    assert retrain["build"] == worker["build"] | {"args": {"EXTRAS": "train"}}
    assert retrain["environment"] == worker["environment"]


def test_prometheus_and_the_health_checks_use_the_ports_that_the_roles_open(
    init, services, folder, monkeypatch
):
    init(MOODWATCH_PORT="18400")
    resolved = services()
    assert resolved["serve"]["ports"][0]["published"] == "18400"
    scraped = set()
    for job in yaml.safe_load((folder / "prometheus/prometheus.yml").read_text())["scrape_configs"]:
        scraped |= {target for entry in job.get("static_configs", []) for target in entry["targets"]}
        scraped |= {f"{entry['names'][0]}:{entry['port']}" for entry in job.get("dns_sd_configs", [])}
    for role, setting in zip(ROLES, ("ingest_port", "worker_port", "port"), strict=True):
        for name, value in resolved[role]["environment"].items():
            monkeypatch.setenv(name, value)
        settings = load_settings(folder / "moodwatch.toml")
        assert f"{role}:{getattr(settings, setting)}" in scraped
        assert f":{getattr(settings, setting)}/healthz" in resolved[role]["healthcheck"]["test"][-1]
        assert f"//{settings.broker}" in resolved["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
        assert settings.token


def test_each_secret_reaches_only_the_services_that_need_it(init, services, folder):
    init()
    (folder / ".env").write_text(
        "MOODWATCH_TOKEN=secret-1\nGRAFANA_ADMIN_PASSWORD=secret-2\nPAGER_WEBHOOK_URL=secret-3\n"
        "POSTGRES_PASSWORD=secret-4\n"
    )
    resolved = services()

    def holders(secret):
        return {name for name, service in resolved.items() if secret in json.dumps(service)}

    assert holders("secret-1") == {*ROLES, "prepare"}
    assert holders("secret-4") == {*ROLES, "prepare", "postgres"}
    assert holders("secret-2") == {"grafana"}
    assert holders("secret-3") == {"grafana", "alertmanager"}


@pytest.mark.postgres
def test_a_stack_that_had_a_sqlite_store_starts_with_its_mentions_or_not_at_all(
    init, services, postgres_store, tmp_path
):
    init()
    resolved, volume = services(), tmp_path / "volume"
    for role in ROLES:
        assert resolved[role]["depends_on"]["prepare"]["condition"] == "service_completed_successfully"
        for key in ("volumes", "build"):
            assert resolved[role][key] == resolved["prepare"][key]
    (script,) = resolved["prepare"]["command"]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def prepare():
        command = [*resolved["prepare"]["entrypoint"], script.replace("/data", str(volume))]
        return subprocess.run(
            command, env={"PATH": path, "MOODWATCH_STORE": postgres_store.location}
        ).returncode

    assert prepare() == 0
    # Left open, as by a container that was killed: the mention is only in the write-ahead log.
    with Store(volume / "moodwatch.db") as old:
        save(old, complaint(1))
        assert [prepare(), prepare()] == [0, 0]
    assert [row.id for row in stored(postgres_store)] == ["1"]
    assert (volume / "before-postgres/moodwatch.db").exists()

    with Store(volume / "moodwatch.db") as another:
        save(another, complaint(2))
    assert prepare() == 1
    assert (volume / "moodwatch.db").exists()


def test_the_gpu_override_requires_a_gpu_of_the_worker_alone(init, services):
    init()
    plain, with_gpu = services(), services("compose.gpu.yaml")
    assert [name for name in plain if plain[name] != with_gpu[name]] == ["worker"]
    worker = with_gpu["worker"]
    assert worker["environment"]["MOODWATCH_DEVICE"] == "cuda"
    assert worker["build"] == plain["worker"]["build"] | {"args": {"EXTRAS": "gpu"}}
    assert worker["deploy"]["resources"]["reservations"]["devices"][0]["driver"] == "nvidia"


def test_the_checkout_builds_from_its_root_and_will_not_start_without_secrets(services, tmp_path):
    copy = shutil.copytree(ROOT / "deploy", tmp_path / "deploy", ignore=shutil.ignore_patterns(".env"))
    shutil.copy(copy / ".env.example", copy / ".env")
    with pytest.raises(subprocess.CalledProcessError) as refusal:
        services(within=copy)
    assert "set it in .env" in refusal.value.stderr

    (copy / ".env").write_text("MOODWATCH_TOKEN=a\nGRAFANA_ADMIN_PASSWORD=b\nPOSTGRES_PASSWORD=c\n")
    assert services(within=copy)["serve"]["build"]["context"] == str(tmp_path)
