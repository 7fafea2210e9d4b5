import json
import os
import re
import stat
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import Distribution, requires

import pytest
import yaml

from moodwatch.deployment import folder as folder_module
from moodwatch.ingest.sources import build_sources
from moodwatch.settings import Settings, load_settings

GRAFANA_ALERTING = "grafana/provisioning/alerting/moodwatch.yaml"


def outcomes(result):
    return {name: outcome for outcome, name in map(str.split, result.stdout.splitlines())}


def secrets(folder):
    return dict(re.findall(r"(?m)^(\w+)=(.+)$", (folder / ".env").read_text()))


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_the_settings_file_changes_no_default(init, folder):
    init()
    assert load_settings(folder / "moodwatch.toml") == Settings()


def test_the_settings_file_shows_every_setting_with_a_valid_example(init, folder):
    init()
    file = folder / "moodwatch.toml"
    file.write_text(re.sub(r"(?m)^#(?! \S)", "", file.read_text()))
    assert tomllib.loads(file.read_text()).keys() == set(Settings.__struct_fields__)
    assert {source.subject for source in build_sources(load_settings(file).sources)} == {"com.example.app"}


def test_secrets_are_private_random_and_nowhere_else(init, folder):
    result = init()
    generated = secrets(folder)
    assert generated.keys() == {"MOODWATCH_TOKEN", "GRAFANA_ADMIN_PASSWORD", "POSTGRES_PASSWORD"}
    assert len(set(generated.values())) == 3
    assert stat.S_IMODE((folder / ".env").stat().st_mode) == 0o600
    assert ".env" in (folder / ".gitignore").read_text().splitlines()
    others = [path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".env"]
    for secret in generated.values():
        assert len(secret) >= 32
        assert not any(secret.encode() in content for content in [*others, result.output.encode()])


def test_existing_secrets_stay_and_missing_ones_are_added(init, folder):
    folder.mkdir()
    (folder / ".env").write_text("MOODWATCH_TOKEN=mine\nX_BEARER_TOKEN=theirs")
    (folder / ".gitignore").write_text("node_modules")
    init()
    assert secrets(folder).items() > {"MOODWATCH_TOKEN": "mine", "X_BEARER_TOKEN": "theirs"}.items()
    assert secrets(folder)["GRAFANA_ADMIN_PASSWORD"]
    assert stat.S_IMODE((folder / ".env").stat().st_mode) == 0o600
    assert (folder / ".gitignore").read_text().split() == ["node_modules", ".env"]


def test_containers_can_read_their_files_under_a_strict_umask(init, folder):
    before = os.umask(0o077)
    try:
        init()
    finally:
        os.umask(before)
    private = {path.name for path in folder.rglob("*") if not path.stat().st_mode & stat.S_IROTH}
    assert private == {".env", folder_module.CHECKSUMS}


def test_a_second_run_changes_nothing(init, folder):
    init()
    before = secrets(folder)
    assert set(outcomes(init()).values()) == {"unchanged", "kept"}
    assert secrets(folder) == before


@pytest.mark.parametrize("pager", ["grafana", "alertmanager"])
def test_exactly_one_pager_sends(init, folder, pager):
    init()
    edit(folder / "moodwatch.toml", 'pager = "grafana"', f'pager = "{pager}"')
    init()
    (group,) = yaml.safe_load((folder / GRAFANA_ALERTING).read_text())["groups"]
    assert {rule["isPaused"] for rule in group["rules"]} == {pager != "grafana"}
    prometheus = yaml.safe_load((folder / "prometheus/prometheus.yml").read_text())
    assert ("alerting" in prometheus) == (pager == "alertmanager")


def test_every_link_follows_public_url(init, folder):
    init(MOODWATCH_PUBLIC_URL="https://mood.example.com/team/")
    for name in ("prometheus/rules.yml", GRAFANA_ALERTING, "grafana/dashboards/sentiment.json"):
        text = (folder / name).read_text()
        assert "https://mood.example.com/team/incidents/" in text
        assert "127.0.0.1" not in text
    assert "updated" not in outcomes(init()).values()


@pytest.mark.parametrize(
    "url", ["mood.example.com", 'https://a.example/"', "https://me:pw@a.example", "http://{{.}}"]
)
def test_an_unusable_public_url_is_refused_before_anything_is_written(init, folder, url):
    assert "public_url" in init(exit_code=1, MOODWATCH_PUBLIC_URL=url).stderr
    assert not folder.exists()


def test_an_edited_file_is_kept_and_a_newer_version_goes_beside_it(init, folder):
    init()
    rules = folder / "prometheus/rules.yml"
    edit(rules, "> 300", "> 900")
    mine = rules.read_text()
    assert outcomes(init())["prometheus/rules.yml"] == "kept"

    edit(folder / "moodwatch.toml", "http://127.0.0.1:8400", "https://mood.example.com")
    for _ in range(2):
        assert "prometheus/rules.yml" in init(exit_code=1).stderr
    offered = folder / "prometheus/rules.yml.new"
    assert "mood.example.com" in offered.read_text()
    assert "mood.example.com" in (folder / GRAFANA_ALERTING).read_text()

    offered.unlink()
    assert outcomes(init())["prometheus/rules.yml"] == "kept"
    assert rules.read_text() == mine


def test_someone_elses_compose_file_is_not_replaced(init, folder):
    folder.mkdir()
    (folder / "compose.yaml").write_text("services: {}")
    assert outcomes(init(exit_code=1))["compose.yaml"] == "conflict"
    assert (folder / "compose.yaml").read_text() == "services: {}"


def test_an_upgrade_replaces_the_wheel(init, folder, monkeypatch):
    init()
    newer = "moodwatch-99.0-py3-none-any.whl"
    monkeypatch.setattr(folder_module, "installed_wheel", lambda: (newer, b"wheel"))
    init()
    assert {path.name for path in (folder / "image").iterdir()} == {"Dockerfile", newer}
    assert f"ARG PACKAGE={newer}\n" in (folder / "image/Dockerfile").read_text()


def test_a_folder_that_cannot_be_written_is_named(init, folder):
    folder.mkdir()
    (folder / "prometheus").write_text("a file")
    assert f"cannot write the deployment to {folder}" in init(exit_code=1).stderr


def test_the_wheel_installs_and_writes_the_same_deployment(init, folder, tmp_path):
    init()
    (wheel,) = folder.glob("image/*.whl")
    assert not [name for name in zipfile.ZipFile(wheel).namelist() if name.endswith(".pyc")]
    site = tmp_path / "site"
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-index", "--no-compile"]
    subprocess.run([*pip, "--target", site, wheel], check=True)
    assert Distribution.at(next(site.glob("*.dist-info"))).requires == requires("moodwatch")

    environment = os.environ | {"PYTHONPATH": str(site)}
    subprocess.run(
        [site / "bin/moodwatch", "init", "again"], env=environment, check=True, capture_output=True
    )
    first, second = (
        json.loads((path / folder_module.CHECKSUMS).read_text()) for path in (folder, tmp_path / "again")
    )
    assert first == second
