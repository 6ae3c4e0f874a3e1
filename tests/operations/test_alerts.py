"""The alert rules, under promtool."""

import re
from pathlib import Path

import yaml
from support import CHART, ROOT, run, tool

RULES = CHART / "files/alerts.yaml"
CASES = Path(__file__).with_name("alerts.test.yaml")


def test_the_rules_fire_when_they_should():
    assert "SUCCESS" in run(tool("promtool"), "test", "rules", CASES)


def test_every_alert_has_a_firing_case_and_a_runbook_entry():
    groups = yaml.safe_load(RULES.read_text())["groups"]
    alerts = {rule["alert"] for group in groups for rule in group["rules"]}
    cases = yaml.safe_load(CASES.read_text())["tests"]
    checks = [check for case in cases for check in case["alert_rule_test"]]
    assert {check["alertname"] for check in checks if "exp_alerts" in check} == alerts
    runbook = (ROOT / "docs/runbook.md").read_text()
    assert set(re.findall(r"^## (Jobsizer\w+)$", runbook, re.MULTILINE)) == alerts
