"""The manifests, as Kustomize builds them, against Kubernetes's schemas. No cluster is needed."""

import shutil
import subprocess

import kubernetes_validate
import pytest
import yaml

from moodwatch.cli import main
from tests.support import unavailable

ROLES = ("moodwatch-ingest", "moodwatch-worker", "moodwatch")


@pytest.fixture
def build(init, folder):
    if not (shutil.which("kustomize") or shutil.which("kubectl")):
        unavailable("needs kustomize or kubectl; conda-forge has kustomize")
    command = ["kustomize", "build"] if shutil.which("kustomize") else ["kubectl", "kustomize"]
    init()

    def run(old="", new=""):
        file = folder / "kustomization.yaml"
        file.write_text(file.read_text().replace(old, new))
        result = subprocess.run([*command, folder], capture_output=True, text=True)
        assert (result.returncode, result.stderr) == (0, "")
        objects = {(one["kind"], one["metadata"]["name"]): one for one in yaml.safe_load_all(result.stdout)}
        for one in objects.values():
            kubernetes_validate.validate(one, "1.33", strict=True)
        return objects

    return run


def pod_of(workload):
    return workload["spec"].get("jobTemplate", workload)["spec"]["template"]


def test_every_pod_runs_a_real_command_on_the_shared_store_with_the_settings(build):
    objects = build("newName: registry.invalid/", "newName: example.test/team/")
    workloads = [one for (kind, _), one in objects.items() if kind in ("Deployment", "CronJob")]
    assert len(workloads) == 4
    for pod in (pod_of(workload)["spec"] for workload in workloads):
        (container,) = pod["containers"]
        name, *arguments = container["args"]
        main.get_command(None, name).make_context(name, arguments)
        assert container["image"].startswith("example.test/team/moodwatch")
        required = {variable["name"] for variable in container["env"] if "valueFrom" in variable}
        assert required == {"MOODWATCH_STORE", "MOODWATCH_BROKER"}
        assert "moodwatch.toml" in objects["ConfigMap", pod["volumes"][0]["configMap"]["name"]]["data"]
        assert pod["enableServiceLinks"] is False


def test_probes_and_services_reach_the_port_that_each_role_opens(build):
    objects = build()
    for name in ROLES:
        pod, service = pod_of(objects["Deployment", name]), objects["Service", name]["spec"]
        (container,) = pod["spec"]["containers"]
        (port,) = container["ports"]
        assert container["args"][-2:] == ["--port", str(port["containerPort"])]
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            assert container[probe]["httpGet"] == {"path": "/healthz", "port": port["name"]}
        assert (service["selector"], service["ports"][0]["targetPort"]) == (
            pod["metadata"]["labels"],
            port["name"],
        )


def test_the_gpu_patch_requires_a_gpu_of_the_workers_alone(build):
    plain, with_gpu = build(), build("#patches", "patches")
    assert [key for key in plain if plain[key] != with_gpu[key]] == [("Deployment", "moodwatch-worker")]
    (container,) = pod_of(with_gpu["Deployment", "moodwatch-worker"])["spec"]["containers"]
    assert container["resources"]["limits"]["nvidia.com/gpu"] == 1
    assert {"name": "MOODWATCH_DEVICE", "value": "cuda"} in container["env"]
    assert "MOODWATCH_STORE" in [variable["name"] for variable in container["env"]]
