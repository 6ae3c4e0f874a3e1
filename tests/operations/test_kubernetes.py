"""The chart's life on a real API server, under the `restricted` pod security level. No pod runs."""

import json
import subprocess

import pytest
import yaml
from api_server import api_server
from chart import REQUIRED
from support import CHART, PATIENCE_S, tool

CORE = "/api/v1/namespaces/pool"
DEPLOYMENT = "/apis/apps/v1/namespaces/pool/deployments/jobsizer"
BUDGET = "/apis/policy/v1/namespaces/pool/poddisruptionbudgets/jobsizer"
SECURE = {
    "replicas": 3,
    "tls": {"enabled": True, "existingSecret": "authority"},
    "sasl": {"mechanism": "SCRAM-SHA-512", "existingSecret": "user"},
    "config": {"kafka": {"brokers": "127.0.0.1:9093"}},
    "dashboard": {"enabled": True},
}


@pytest.fixture(scope="module")
def kubernetes(tmp_path_factory):
    with api_server(tmp_path_factory.mktemp("kubernetes")) as kubernetes:
        modes = ["enforce", "warn"]
        labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in modes}
        namespace = {"metadata": {"name": "pool", "labels": labels}}
        kubernetes.post("/api/v1/namespaces", namespace).raise_for_status()
        # A controller would make it.
        account = {"metadata": {"name": "default"}}
        kubernetes.post(f"{CORE}/serviceaccounts", account).raise_for_status()
        yield kubernetes


def helm(kubernetes, *arguments, values=None):
    """All that it wrote, the server's warnings included."""
    command = [tool("helm"), f"--kubeconfig={kubernetes.kubeconfig}", "--namespace=pool"]
    command += arguments if values is None else [*arguments, CHART, "--values", "-"]
    text = yaml.safe_dump(REQUIRED | (values or {}))
    done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=PATIENCE_S)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def admit_a_pod(kubernetes):
    """The level is enforced on pods alone, so this asks what the Deployment's controller would."""
    pod = kubernetes.get(DEPLOYMENT).json()["spec"]["template"]
    pod["metadata"]["name"] = "jobsizer-0"
    return kubernetes.post(f"{CORE}/pods?dryRun=All", pod)


def installed(kubernetes):
    maps = kubernetes.get(f"{CORE}/configmaps").json()["items"]
    config = {each["metadata"]["name"]: each["data"] for each in maps}
    return kubernetes.get(DEPLOYMENT).json()["spec"], config


def test_the_chart_is_installed_upgraded_rolled_back_and_removed(kubernetes):
    assert "PodSecurity" not in helm(kubernetes, "install", "jobsizer", values={})
    assert admit_a_pod(kubernetes).status_code == 201
    first, first_config = installed(kubernetes)
    others = [BUDGET, f"{CORE}/services/jobsizer", f"{CORE}/configmaps/jobsizer"]
    assert all(kubernetes.get(path).ok for path in others)

    assert "PodSecurity" not in helm(kubernetes, "upgrade", "jobsizer", values=SECURE)
    assert admit_a_pod(kubernetes).status_code == 201
    second, second_config = installed(kubernetes)
    assert (first["replicas"], second["replicas"]) == (2, 3)
    assert first["template"]["metadata"] != second["template"]["metadata"]
    assert "127.0.0.1:9093" in second_config["jobsizer"]["jobsizer.toml"]
    assert len(second_config) == 2

    helm(kubernetes, "rollback", "jobsizer", "1")
    assert installed(kubernetes) == (first, first_config)
    history = json.loads(helm(kubernetes, "history", "jobsizer", "--output=json"))
    assert [each["status"] for each in history] == ["superseded", "superseded", "deployed"]

    helm(kubernetes, "uninstall", "jobsizer")
    assert {kubernetes.get(path).status_code for path in [DEPLOYMENT, *others]} == {404}


def test_the_namespace_would_refuse_a_pod_that_runs_as_root(kubernetes):
    as_root = {"podSecurityContext": {"runAsNonRoot": False, "runAsUser": 0}}
    assert "would violate PodSecurity" in helm(kubernetes, "install", "jobsizer", values=as_root)
    refusal = admit_a_pod(kubernetes)
    helm(kubernetes, "uninstall", "jobsizer")
    assert refusal.status_code == 403
    assert "violates PodSecurity" in refusal.text
