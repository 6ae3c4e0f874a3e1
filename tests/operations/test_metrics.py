"""The dashboard, the alerts and the manual, against a real Prometheus that scrapes the service."""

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
        yield address


@pytest.fixture(scope="module")
def prometheus(service, tmp_path_factory):
    """Its API, once it has scraped the service."""
    address, folder = f"127.0.0.1:{free_port()}", tmp_path_factory.mktemp("prometheus")
    config = {
        "global": {"scrape_interval": "500ms"},
        "scrape_configs": [{"job_name": "jobsizer", "static_configs": [{"targets": [service]}]}],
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
        server.wait_until(lambda: has_data(api, "jobsizer_ready"))
        yield api


def has_data(api, query):
    for name, value in VARIABLES.items():
        query = query.replace(name, value)
    answer = get(f"{api}/query", query=query)
    assert answer.ok, f"{query}: {answer.text}"
    return any(math.isfinite(float(each["value"][1])) for each in answer.json()["data"]["result"])


def test_every_query_of_the_dashboard_returns_data(prometheus, settings):
    empty = [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
    assert empty
    deadline = time.monotonic() + PATIENCE_S
    # A rate needs events between two scrapes, so records keep coming.
    for batch in itertools.count():
        ads = job_ads(f"tuned{batch}", range(200), **TUNED) + job_ads(f"new{batch}", range(2))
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


def test_the_alerts_read_series_that_the_service_has(prometheus):
    rules = (CHART / "files/alerts.yaml").read_text()
    selectors = re.findall(r"jobsizer_(?!agent_|feed_)\w+(?:\{.*?\})?", rules)
    assert selectors
    assert [selector for selector in selectors if not has_data(prometheus, selector)] == []


def test_the_manual_lists_exactly_the_metrics_of_the_service(service):
    text = get(f"http://{service}/metrics").text
    run(tool("promtool"), "check", "metrics", input=text)
    manual = (ROOT / "docs/metrics.md").read_text()
    listed = re.findall(r"^\| `(jobsizer_(?!agent_|feed_)\w+)", manual, re.MULTILINE)
    assert set(listed) == set(re.findall(r"^# TYPE (jobsizer_\w+)", text, re.MULTILINE))
