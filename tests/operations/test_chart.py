"""What the chart renders, and what it refuses."""

import tomllib

import pytest
import yaml
from chart import EXTRAS, Pod, helm, pod_template, render
from support import CHART, ROOT, binary, job_ads, run


def config_of(manifests):
    return tomllib.loads(manifests["ConfigMap/pool-jobsizer"]["data"]["jobsizer.toml"])


def config_with(**sections):
    return {"kafka": {"brokers": "127.0.0.1:9092"} | sections.pop("kafka", {})} | sections


@pytest.mark.parametrize("values", [{}, EXTRAS])
def test_lint(values):
    done = helm("lint", "--strict", values=values)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_default_image_is_of_this_version():
    version = tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]["version"]
    assert pod_template(render())["spec"]["containers"][0]["image"] == f"jobsizer:{version}"


def test_the_pod_is_confined_and_gets_no_service_variables():
    spec = pod_template(render())["spec"]
    assert spec["enableServiceLinks"] is False
    assert spec["securityContext"]["runAsNonRoot"] is True
    assert spec["containers"][0]["securityContext"]["readOnlyRootFilesystem"] is True


def test_monitoring_is_optional_and_carries_the_shipped_files():
    plain, full = render(), render(**EXTRAS)
    added = {name.split("/")[0]: full[name] for name in full.keys() - plain.keys()}
    assert added.keys() == {"ServiceMonitor", "PrometheusRule", "ConfigMap"}
    files = CHART / "files"
    assert added["PrometheusRule"]["spec"] == yaml.safe_load((files / "alerts.yaml").read_text())
    assert added["ConfigMap"]["data"]["jobsizer.json"] == (files / "dashboard.json").read_text()


def test_selectors_lead_from_the_monitor_to_the_pods():
    manifests = render(**EXTRAS)
    service = manifests["Service/pool-jobsizer"]
    monitor = manifests["ServiceMonitor/pool-jobsizer"]["spec"]
    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert service["metadata"]["labels"][monitor["jobLabel"]] == "jobsizer"
    pod_labels = pod_template(manifests)["metadata"]["labels"].items()
    assert service["spec"]["selector"].items() <= pod_labels
    for kind in ["Deployment", "PodDisruptionBudget"]:
        selector = manifests[f"{kind}/pool-jobsizer"]["spec"]["selector"]
        assert selector["matchLabels"].items() <= pod_labels


def test_pods_restart_for_a_new_configuration_and_not_for_a_new_size():
    before = pod_template(render())
    assert pod_template(render(replicas=5)) == before
    assert pod_template(render(config=config_with(policy={"min_jobs": 5}))) != before


def test_every_kind_of_value_reaches_the_binary(tmp_path):
    config = tomllib.loads((ROOT / "config/jobsizer.toml").read_text())
    del config["service"]
    config["records"]["attributes"] = {"peak_mem_mb": {"from": "MaxRSS", "unit": "KiB"}}
    config["kafka"]["properties"] = {"linger.ms": 5, "client.id": 'a "b" \\ <é>'}
    config["policy"]["override"] = [
        {"task": "*DY*", "name": "crab", "efficiencies": [[1, 0.98], [4, 0.85]]}
    ]
    manifests = render(config=config)
    assert config_of(manifests) == config

    pod = Pod(manifests, tmp_path, secrets={})
    advice = run(binary(), "advise", "--json", "-", env=pod.env, input=job_ads("DYJets", range(30)))
    assert yaml.safe_load(advice)["policy"] == "crab"


@pytest.mark.parametrize(
    ("values", "properties"),
    [
        ({}, {}),
        ({"tls": {"enabled": True}}, {"security.protocol": "SSL"}),
        (
            {"sasl": {"mechanism": "PLAIN", "existingSecret": "s", "username": "u"}},
            {
                "security.protocol": "SASL_PLAINTEXT",
                "sasl.mechanism": "PLAIN",
                "sasl.username": "u",
            },
        ),
        (
            {
                "tls": {
                    "enabled": True,
                    "existingSecret": "s",
                    "certificateKey": "user.crt",
                    "privateKeyKey": "user.key",
                }
            },
            {
                "security.protocol": "SSL",
                "ssl.ca.location": "/etc/jobsizer/tls/ca.crt",
                "ssl.certificate.location": "/etc/jobsizer/tls/user.crt",
                "ssl.key.location": "/etc/jobsizer/tls/user.key",
            },
        ),
    ],
)
def test_tls_and_sasl_become_kafka_properties(values, properties):
    assert config_of(render(**values))["kafka"]["properties"] == properties


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"image": {}}, "repository"),
        ({"config": {}}, "brokers"),
        ({"replica": 3}, "replica"),
        ({"replicas": "two"}, "replicas"),
        ({"port": 80}, "port"),
        ({"sasl": {"mechanism": "SCRAM-SHA-512"}}, "existingSecret"),
        ({"sasl": {"existingSecret": "s"}}, "mechanism"),
        ({"tls": {"existingSecret": "s"}}, "enabled"),
        ({"tls": {"enabled": True, "existingSecret": "s", "certificateKey": "c"}}, "privateKeyKey"),
        ({"config": config_with(service={"listen": "127.0.0.1:1"})}, "listen"),
        ({"config": config_with(kafka={"properties": {"sasl.password": "x"}})}, "sasl.password"),
        ({"config": config_with(kafka={"properties": {"sasl": {"password": "x"}}})}, "sasl"),
    ],
)
def test_the_schema_refuses(values, named):
    done = helm("template", values=values)
    assert done.returncode != 0
    assert "schema" in done.stderr
    assert named in done.stderr
