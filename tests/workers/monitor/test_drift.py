"""The shipped alert rules, on what the monitor exports for a real model's labels."""

import json
import re
import subprocess
from collections import Counter

import numpy as np
import pytest

from tests.corpora import (
    ROOT,
    as_documents,
    sample_model,
    sample_rows,
    shared_rows,
    tagged_rows,
    train_fast,
)
from tests.servers.processes import require
from tests.workers.monitor.observing import Observing, labels_of
from textcls.training import train
from workers.monitor.catalog import Baseline
from workers.monitor.classes import Classes
from workers.monitor.drift import drifts, label_drift
from workers.monitor.exporter import snapshot_points
from workers.monitor.traffic import Traffic
from workers.status.drift import drift_warnings


def observe(registry, model, rows):
    registry.redis.flushdb()
    registry.publish(model)
    monitor = Observing(registry)
    monitor.add(labels_of(model, rows))
    return monitor.snapshot()


def assert_drift_alert(registry, snapshot, folder, *, fires):
    """Also check that `status` warns of just the same models and signals, and return those."""
    warnings = "\n".join(drift_warnings(registry))
    warned = set(re.findall(r"model (\w+) drifts in ([\w ]+) \(", warnings))
    assert bool(warned) == fires, warnings
    series = []
    for name, labels, value in snapshot_points(snapshot, 0):
        pairs = ",".join(f'{key}="{text}"' for key, text in labels.items())
        if "label" not in labels and not np.isnan(value):
            series.append({"series": f"textcls_{name}{{{pairs}}}", "values": f"{value:f}x20"})
    firing = 'group by (model, signal) (ALERTS{alertname="TextclsDrift", alertstate="firing"})'
    expected = [{"labels": f'{{model="{m}", signal="{s}"}}', "value": 1} for m, s in warned]
    check = {"expr": firing, "eval_time": "20m", "exp_samples": expected}
    test = {"interval": "1m", "input_series": series, "promql_expr_test": [check]}
    rules = str(ROOT / "deploy" / "prometheus" / "alerts.yml")
    path = folder / "drift.yml"
    path.write_text(json.dumps({"rule_files": [rules], "tests": [test]}))
    result = subprocess.run([require("promtool"), "test", "rules", path], capture_output=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return warned


def test_other_traffic_fires_the_drift_alert_and_ordinary_traffic_does_not(
    registry, model, tmp_path
):
    ordinary = sample_rows("test") * 3
    assert_drift_alert(registry, observe(registry, model, ordinary), tmp_path, fires=False)
    one_class = [row for row in ordinary if row["label"] == model.labels[0]] * 6
    assert_drift_alert(registry, observe(registry, model, one_class), tmp_path, fires=True)
    english = [{"text": line, "label": "?"} for line in (ROOT / "LICENSE").read_text().split("\n")]
    assert_drift_alert(registry, observe(registry, model, english * 3), tmp_path, fires=True)


def test_on_headlines_accuracy_is_estimated_and_another_corpus_is_noticed(registry, tmp_path):
    if (training := shared_rows("thucnews_titles", "train")) is None:
        pytest.skip("the public corpora are not in ../shared/data")
    model = train_fast(training[::5])
    snapshot = observe(registry, model, shared_rows("thucnews_titles", "test"))
    view = snapshot.windows["5m"]
    accuracy = view.quality[model.version, "all"].summary.micro.precision
    assert view.traffic[model.version].estimated_accuracy == pytest.approx(accuracy, abs=0.02)
    assert_drift_alert(registry, snapshot, tmp_path, fires=False)
    for corpus in ("waimai", "fewclue_tnews"):
        snapshot = observe(registry, model, shared_rows(corpus, "test"))
        assert_drift_alert(registry, snapshot, tmp_path, fires=True)


def test_a_small_sample_of_many_classes_is_not_drift():
    expected = dict.fromkeys(map(str, range(119)), 1 / 119)
    drawn = Counter(np.random.default_rng(0).choice(list(expected), 300).tolist())
    baseline = Baseline(Classes(expected), 10_000, 0.9, 0, 0, expected)
    assert label_drift(Traffic(300, 0, drawn, 0.9, 0), baseline) < 0.05


def test_labels_that_a_model_was_trained_to_withhold_are_no_drift(registry, tmp_path):
    # Half of the classes are shuffled among themselves, so that none of those can be precise.
    rows = sample_rows("train")
    names = sorted({row["label"] for row in rows})
    vague, rng = names[: len(names) // 2], np.random.default_rng(0)
    rows = [r | {"label": str(rng.choice(vague))} if r["label"] in vague else r for r in rows]
    model = train(as_documents(rows), preset="fast", min_precision=0.9)
    snapshot = observe(registry, model, sample_rows("test") * 6)
    traffic = snapshot.windows["5m"].traffic[model.version]
    assert traffic.abstention > 0.4
    assert label_drift(traffic, snapshot.baselines[model.version]) < 0.1
    assert_drift_alert(registry, snapshot, tmp_path, fires=False)

    one_class = [row for row in sample_rows("test") if row["label"] == names[-1]] * 30
    snapshot = observe(registry, model, one_class)
    warned = assert_drift_alert(registry, snapshot, tmp_path, fires=True)
    assert (model.version, "label mix") in warned


def test_a_stream_that_is_mostly_abstained_on_is_drift(registry, model, tmp_path):
    registry.publish(model)
    monitor, ordinary = Observing(registry), labels_of(model, sample_rows("test"))
    abstained = [message | {"label": None, "reason": "unfamiliar"} for message in ordinary]
    monitor.add(ordinary * 2 + abstained * 3)
    warned = assert_drift_alert(registry, monitor.snapshot(), tmp_path, fires=True)
    assert warned == {(model.version, "abstentions")}


@pytest.mark.parametrize("mode", ["canary", "shadow"])
def test_the_candidate_drifts_too(registry, model, weak_model, tmp_path, mode):
    registry.publish(model)
    registry.publish(weak_model, mode, 100)
    rows = [row for row in sample_rows("test") if row["label"] == model.labels[0]] * 30
    served, other = (weak_model, model) if mode == "canary" else (model, weak_model)
    monitor = Observing(registry, auto_rollback=False)
    monitor.add(labels_of(served, rows, beside=other))
    warned = assert_drift_alert(registry, monitor.snapshot(), tmp_path, fires=True)
    assert {(model.version, "label mix"), (weak_model.version, "label mix")} <= warned


@pytest.mark.parametrize("name", ["tagged", "tree", "tagged tree"])
def test_several_labels_and_hierarchies_drift_only_on_other_traffic(registry, name):
    model = sample_model(name)

    def signals(rows):
        snapshot = observe(registry, model, rows)
        traffic = snapshot.windows["1h"].traffic[model.version]
        return {signal.name for signal in drifts(traffic, snapshot.baselines[model.version])}

    ordinary = (tagged_rows if model.multi_label else sample_rows)("test") * 3
    # Tagged rows repeat each other's text, so training finds too few unknown words.
    assert signals(ordinary) <= {"unknown words"}
    assert "label mix" in signals([r for r in ordinary if r["label"] == ordinary[1]["label"]] * 9)
