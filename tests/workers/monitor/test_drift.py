"""The shipped alert rules, on what the monitor exports for a real model's labels."""

import json
import subprocess
from collections import Counter

import msgspec
import numpy as np
import pytest

from tests.corpora import ROOT, as_documents, sample_rows, shared_rows, train_fast
from tests.servers.processes import require
from tests.workers.monitor.observing import Observing
from textcls.labels import LabelSettings, label_messages
from workers.monitor.exporter import snapshot_points
from workers.monitor.traffic import label_drift


def observe(registry, model, rows):
    registry.redis.flushdb()
    registry.publish(model)
    documents = as_documents([row | {"id": number} for number, row in enumerate(rows)])
    messages = label_messages(model, documents, model.classify(documents), LabelSettings())
    monitor = Observing(registry)
    monitor.add(msgspec.to_builtins(messages))
    return monitor.snapshot()


def assert_drift_alert(snapshot, folder, *, fires):
    series = []
    for name, labels, value in snapshot_points(snapshot):
        pairs = ",".join(f'{key}="{text}"' for key, text in labels.items())
        if "label" not in labels:
            series.append({"series": f"textcls_{name}{{{pairs}}}", "values": f"{value:f}x20"})
    firing = 'group(ALERTS{alertname="TextclsDrift", alertstate="firing"}) or vector(0)'
    check = {"expr": firing, "eval_time": "20m", "exp_samples": [{"value": int(fires)}]}
    test = {"interval": "1m", "input_series": series, "promql_expr_test": [check]}
    rules = str(ROOT / "deploy" / "prometheus" / "alerts.yml")
    path = folder / "drift.yml"
    path.write_text(json.dumps({"rule_files": [rules], "tests": [test]}))
    result = subprocess.run([require("promtool"), "test", "rules", path], capture_output=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_other_traffic_fires_the_drift_alert_and_ordinary_traffic_does_not(
    registry, model, tmp_path
):
    ordinary = sample_rows("test") * 3
    assert_drift_alert(observe(registry, model, ordinary), tmp_path, fires=False)
    one_class = [row for row in ordinary if row["label"] == model.labels[0]] * 6
    assert_drift_alert(observe(registry, model, one_class), tmp_path, fires=True)
    english = [{"text": line, "label": "?"} for line in (ROOT / "LICENSE").read_text().split("\n")]
    assert_drift_alert(observe(registry, model, english * 3), tmp_path, fires=True)


def test_on_headlines_accuracy_is_estimated_and_another_corpus_is_noticed(registry, tmp_path):
    if (training := shared_rows("thucnews_titles", "train")) is None:
        pytest.skip("the public corpora are not in ../shared/data")
    model = train_fast(training[::5])
    snapshot = observe(registry, model, shared_rows("thucnews_titles", "test"))
    view = snapshot.windows["5m"]
    accuracy = view.quality[model.version, "all"].summary.micro.precision
    assert view.traffic[model.version].estimated_accuracy == pytest.approx(accuracy, abs=0.02)
    assert_drift_alert(snapshot, tmp_path, fires=False)
    for corpus in ("waimai", "fewclue_tnews"):
        snapshot = observe(registry, model, shared_rows(corpus, "test"))
        assert_drift_alert(snapshot, tmp_path, fires=True)


def test_a_small_sample_of_many_classes_is_not_drift():
    expected = dict.fromkeys(map(str, range(119)), 1 / 119)
    drawn = Counter(np.random.default_rng(0).choice(list(expected), 300).tolist())
    assert label_drift(drawn, expected) < 0.05
