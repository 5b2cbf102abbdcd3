"""Alert rules, the runbook and dashboards agree with each other and with the code."""

import json
import re
import subprocess

import yaml

from deploy.grafana.generate import FOLDER, dashboards
from tests.corpora import ROOT
from tests.servers.processes import require
from workers.learner import metrics as learner_metrics
from workers.monitor.exporter import HELP
from workers.runtime.endpoints import LEARNER_PORT, MONITOR_PORT, WORKER_PORT

PROMETHEUS = ROOT / "deploy" / "prometheus"


def load(path):
    return yaml.safe_load(path.read_text("utf-8"))


def alerts():
    groups = load(PROMETHEUS / "alerts.yml")["groups"]
    return {rule["alert"]: rule for group in groups for rule in group["rules"] if "alert" in rule}


def promtool(*arguments):
    result = subprocess.run([require("promtool"), *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_prometheus_takes_its_config_and_scrapes_the_default_ports():
    promtool("check", "config", PROMETHEUS / "prometheus.yml")
    jobs = load(PROMETHEUS / "prometheus.yml")["scrape_configs"]
    ports = {job["job_name"]: job["dns_sd_configs"][0]["port"] for job in jobs}
    assert ports == {"worker": WORKER_PORT, "monitor": MONITOR_PORT, "learner": LEARNER_PORT}


def test_each_alert_is_proved_quiet_and_firing():
    promtool("test", "rules", PROMETHEUS / "alerts.test.yml")
    tests = load(PROMETHEUS / "alerts.test.yml")["tests"]
    checks = [check for test in tests for check in test["alert_rule_test"]]
    proved = {(check["alertname"], "exp_alerts" in check) for check in checks}
    assert proved == {(name, firing) for name in alerts() for firing in (False, True)}


def test_each_alert_has_its_section_in_the_runbook():
    sections = re.findall(r"^## (\w+)$", (ROOT / "docs" / "runbook.md").read_text("utf-8"), re.M)
    assert sections == list(alerts())
    for name, rule in alerts().items():
        assert rule["annotations"]["runbook"] == f"docs/runbook.md#{name.lower()}"


def test_each_metric_of_the_monitor_is_documented():
    page = (ROOT / "docs" / "monitoring.md").read_text("utf-8")
    assert set(HELP) <= set(re.findall(r"`textcls_(\w+)", page))


def test_each_metric_of_the_learner_is_documented_and_on_its_dashboard():
    for path in (ROOT / "docs" / "learning.md", FOLDER / "learner.json"):
        assert set(learner_metrics.HELP) <= set(
            re.findall(r"textcls_(\w+)", path.read_text("utf-8"))
        )


def test_the_dashboards_are_what_their_code_generates():
    assert {path: path.read_text("utf-8") for path in FOLDER.iterdir()} == dashboards()


def test_the_dashboards_use_the_provisioned_data_source():
    provisioning = FOLDER.parent / "provisioning" / "datasources" / "prometheus.yml"
    (source,) = load(provisioning)["datasources"]
    panels = [panel for text in dashboards().values() for panel in json.loads(text)["panels"]]
    assert {panel["datasource"]["uid"] for panel in panels} == {source["uid"]}
