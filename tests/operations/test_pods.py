"""The real binary, started as the chart would start it, on Kafka with TLS and SCRAM."""

import json

from chart import Pod, render
from support import PATIENCE_S, binary, free_port, get, is_ok, job_ads, run, serve

TASKS = [f"task{number}" for number in range(12)]


def secure_pod(kafka, folder, ip):
    manifests = render(
        config={"kafka": {"brokers": kafka["secure-address"]}, "topics": {"partitions": 4}},
        tls={"enabled": True, "existingSecret": "authority"},
        sasl={"mechanism": "SCRAM-SHA-512", "existingSecret": "user"},
        port=free_port(),
        ipv6=":" in ip,
    )
    assert kafka["password"] not in json.dumps(manifests)
    secrets = {
        "authority": {"ca.crt": kafka["ca.pem"]},
        "user": {"username": kafka["username"], "password": kafka["password"]},
    }
    return Pod(manifests, folder, secrets, ip)


def shares_the_work(pod):
    return "\njobsizer_partitions 2\n" in get(pod.url("/metrics")).text


def answers_for_every_task(pod):
    return all(is_ok(pod.url(f"/api/advice/crab/{task}")) for task in TASKS)


def test_an_ipv4_and_an_ipv6_pod_get_ready_ask_each_other_and_stop(kafka, tmp_path):
    pods = [
        secure_pod(kafka, tmp_path / "a", "127.0.0.1"),
        secure_pod(kafka, tmp_path / "b", "::1"),
    ]
    with (
        serve(tmp_path / "a.log", binary(), *pods[0].args, env=pods[0].env) as first,
        serve(tmp_path / "b.log", binary(), *pods[1].args, env=pods[1].env) as second,
    ):
        first.wait_until(lambda: is_ok(pods[0].probe_url("readinessProbe")))
        second.wait_until(lambda: is_ok(pods[1].probe_url("readinessProbe")))
        assert all(is_ok(pod.probe_url("livenessProbe")) for pod in pods)

        ads = "".join(job_ads(task, range(30)) for task in TASKS)
        run(binary(), "feed", "-", env=pods[0].env, input=ads)
        first.wait_until(lambda: all(map(shares_the_work, pods)))
        first.wait_until(lambda: all(map(answers_for_every_task, pods)))
        assert "FAIL" not in run(binary(), "doctor", env=pods[1].env)

        for server in [first, second]:
            server.process.terminate()
            assert server.process.wait(PATIENCE_S) == 0
            log = server.log.read_text()
            assert "stopped" in [json.loads(line)["message"] for line in log.splitlines()]
            assert kafka["password"] not in log
