"""The dashboard, the alerts and the manual, against a real Prometheus."""

import itertools
import json
import math
import re
import time

import pytest
import yaml
from support import (
    CHART,
    PATIENCE_S,
    ROOT,
    binary,
    free_port,
    get,
    is_ok,
    job_ads,
    run,
    serve,
    tool,
)

DASHBOARD = json.loads((CHART / "files/dashboard.json").read_text())
# What Grafana would put in.
VARIABLES = {"$instance": ".*", "$__rate_interval": "5m", "$__range": "1h"}
GPUS = {"RequestGPUs": 2, "GPUsAverageUsage": 0.5}
TUNED = {"JobSizerOriginalMaxWallTimeMins": 2000, "JobSizerOriginalRequestMemory": 8000}


@pytest.fixture(scope="module")
def settings(kafka):
    """Topics and groups apart from those of the other tests on this broker."""
    topics = ["inputs", "observations", "updates", "controls", "rejects"]
    names = {f"JOBSIZER_TOPICS_{topic.upper()}": f"watched.{topic}" for topic in topics}
    return names | {"JOBSIZER_KAFKA_BROKERS": kafka["address"], "JOBSIZER_KAFKA_GROUP": "watched"}


@pytest.fixture(scope="module")
def service(settings, tmp_path_factory):
    address, log = f"127.0.0.1:{free_port()}", tmp_path_factory.mktemp("service") / "log"
    with serve(log, binary(), "run", "--listen", address, env=settings) as server:
        server.wait_until(lambda: is_ok(f"http://{address}/readyz"))
        # The metrics of GPUs appear with the first job that had one.
        run(binary(), "feed", "-", env=settings, input=job_ads("gpus", range(1), **GPUS))
        server.wait_until(lambda: "gpu_unused" in get(f"http://{address}/metrics").text)
        yield address


@pytest.fixture(scope="module")
def fleet(settings, service, tmp_path_factory):
    """The addresses of an agent and a feed, by their scrape jobs. The agent finds no schedd."""
    folder = tmp_path_factory.mktemp("fleet")
    agent, feed = (f"127.0.0.1:{free_port()}" for _ in range(2))
    env = settings | {"JOBSIZER_APPLY_LISTEN": agent, "PATH": ""}
    follow = ["feed", "--follow", folder / "history", "--listen", feed]
    with (
        serve(folder / "agent.log", binary(), "apply", env=env) as first,
        serve(folder / "feed.log", binary(), *follow, env=env) as second,
    ):
        first.wait_until(lambda: is_ok(f"http://{agent}/healthz"))
        second.wait_until(lambda: is_ok(f"http://{feed}/healthz"))
        yield {"jobsizer-agent": agent, "jobsizer-feed": feed}


@pytest.fixture(scope="module")
def prometheus(service, fleet, tmp_path_factory):
    """Its API, once it has scraped the service and the fleet."""
    address, folder = f"127.0.0.1:{free_port()}", tmp_path_factory.mktemp("prometheus")
    config = {
        "global": {"scrape_interval": "500ms"},
        "scrape_configs": [
            {"job_name": job, "static_configs": [{"targets": [target]}]}
            for job, target in ({"jobsizer": service} | fleet).items()
        ],
    }
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    options = [
        f"--config.file={folder}/config.yaml",
        f"--storage.tsdb.path={folder}/data",
        f"--web.listen-address={address}",
    ]
    with serve(folder / "log", tool("prometheus"), *options) as server:
        server.wait_until(lambda: is_ok(f"http://{address}/-/ready"))
        api = f"http://{address}/api/v1"
        for series in ["jobsizer_ready", "jobsizer_agent_info", "jobsizer_feed_info"]:
            server.wait_until(lambda series=series: has_data(api, series))
        yield api


def has_data(api, query):
    for name, value in VARIABLES.items():
        query = query.replace(name, value)
    answer = get(f"{api}/query", query=query)
    assert answer.ok, f"{query}: {answer.text}"
    return any(math.isfinite(float(each["value"][1])) for each in answer.json()["data"]["result"])


def test_every_query_of_the_dashboard_returns_data(prometheus, settings):
    panels = [each for panel in DASHBOARD["panels"] for each in panel.get("panels", [panel])]
    empty = [target["expr"] for panel in panels for target in panel.get("targets", [])]
    assert empty
    deadline = time.monotonic() + PATIENCE_S
    # A rate needs events between two scrapes, so records keep coming.
    for batch in itertools.count():
        ads = job_ads(f"tuned{batch}", range(200), **TUNED) + job_ads(f"new{batch}", range(2))
        ads += job_ads(f"gpus{batch}", range(2), **GPUS)
        ads += job_ads("rejected", range(1), end_s=time.time() + 86400)
        run(binary(), "feed", "-", env=settings, input=ads)
        time.sleep(1)
        empty = [query for query in empty if not has_data(prometheus, query)]
        if not empty or time.monotonic() > deadline:
            break
    assert empty == []


def test_the_dashboard_can_list_the_replicas(prometheus, service):
    [query] = [each["query"] for each in DASHBOARD["templating"]["list"] if each["type"] == "query"]
    series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", query).groups()
    answer = get(f"{prometheus}/label/{label}/values", **{"match[]": series})
    assert answer.json()["data"] == [service]


def test_the_alerts_read_series_that_the_service_an_agent_or_a_feed_has(prometheus):
    rules = (CHART / "files/alerts.yaml").read_text()
    selectors = re.findall(r"jobsizer_\w+(?:\{.*?\})?", rules)
    assert selectors
    assert [selector for selector in selectors if not has_data(prometheus, selector)] == []


def test_the_manual_lists_exactly_the_metrics_of_the_service(service):
    text = get(f"http://{service}/metrics").text
    run(tool("promtool"), "check", "metrics", input=text)
    manual = (ROOT / "docs/metrics.md").read_text()
    listed = re.findall(r"^\| `(jobsizer_(?!agent_|feed_)\w+)", manual, re.MULTILINE)
    assert set(listed) == set(re.findall(r"^# TYPE (jobsizer_\w+)", text, re.MULTILINE))


@pytest.mark.parametrize("page", ["rollout.md", "runbook.md"])
def test_the_guides_name_only_metrics_that_exist(prometheus, page):
    known = set(get(f"{prometheus}/label/__name__/values").json()["data"])
    known |= {name.removesuffix("_bucket") for name in known}
    assert set(re.findall(r"jobsizer_\w+", (ROOT / "docs" / page).read_text())) - known == set()
