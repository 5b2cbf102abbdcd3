"""Workers, monitors, Kafka, Redis and Prometheus together."""

import json
import math
import random

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient
from sklearn.metrics import accuracy_score, precision_recall_fscore_support
from sklearn.preprocessing import MultiLabelBinarizer

from tests.corpora import ROOT, sample_model, sample_rows, tagged_rows, train_fast
from tests.dashboards import BOARDS, dashboard_queries
from tests.pipeline import Pipeline
from tests.servers import wait_until
from tests.workers.monitor.joining import label
from workers.kafka.cluster import Cluster
from workers.monitor.lag import LagWatcher
from workers.monitor.quality import UNKNOWN
from workers.runtime.settings import KafkaSettings, Names
from workers.store.rollouts import decisions

ALERTS = ROOT / "deploy" / "prometheus" / "alerts.yml"


@pytest.fixture
def pipeline(stack, kafka):
    stack.env |= {"TEXTCLS_KAFKA_SESSION_TIMEOUT": 6, "TEXTCLS_CONSOLE": "false"}
    return Pipeline(kafka, stack.namespace)


def documents(count, prefix="d"):
    rows = sample_rows("test")
    return [rows[n % len(rows)] | {"id": f"{prefix}{n}"} for n in range(count)]


def without_truth(rows):
    return [{name: value for name, value in row.items() if name != "label"} for row in rows]


def monitors_have_caught_up(pipeline):
    names = pipeline.names
    with pipeline.cluster() as cluster:
        lags = cluster.lag(names.monitor_group, [names.labels, names.feedback])
    return not any(lag.waiting for lag in lags.values())


def expected_figures(labels, truths):
    """Return scikit-learn's scores, by metric and by class or average."""
    true = [truths[message["id"]] for message in labels]
    given = [message["label"] or "abstained" for message in labels]
    classes = sorted({*true, *given} - {"abstained"})
    verdicts = {("verdicts", name): true.count(name) for name in classes}
    return scored(true, given, classes, classes) | verdicts


def scored(true, given, columns, classes):
    figures = {}
    for average in (None, "micro", "macro"):
        scores = precision_recall_fscore_support(
            true, given, labels=columns, average=average, zero_division=0 if average else math.nan
        )
        for metric, values in zip(("precision", "recall", "f1"), scores, strict=False):
            named = {average: values} if average else dict(zip(classes, values, strict=True))
            figures |= {(metric, name): v for name, v in named.items() if not math.isnan(v)}
    return figures


def queried_figures(prometheus, selectors):
    names = "textcls_(overall_)?(precision|recall|f1)|textcls_verdicts"
    series = prometheus.query(
        f'max by (__name__, label, average) ({{__name__=~"{names}", {selectors}}})'
    )
    return {
        (labels["__name__"].rpartition("_")[2], labels.get("label") or labels["average"]): value
        for labels, value in series
    }


def test_figures_and_dashboards_are_right_through_messy_feedback_and_a_killed_monitor(
    stack, pipeline, prometheus, registry, model, weak_model
):
    rng, names = random.Random(0), pipeline.names
    rows = documents(3_000)
    rows[7] = {"id": "d7", "text": "！！！", "label": rows[7]["label"]}
    truths = {row["id"]: row["label"] for row in rows[:2_400]}
    verdicts = [{"id": id_, "label": truth} for id_, truth in truths.items()]
    early, late = verdicts[:600], verdicts[600:]
    mistakes = [{"id": v["id"], "label": rng.choice(model.labels)} for v in verdicts[::3]]

    registry.publish(model)
    registry.publish(weak_model, "shadow", 20)
    stack.run("rollout", "abort")
    registry.publish(weak_model, "shadow", 20)
    workers = [stack.start("worker", "--audit-rate", 0.25) for _ in range(2)]
    doomed, survivor = stack.start("monitor"), stack.start("monitor")
    for service in (*workers, doomed, survivor):
        service.wait_ready()
    jobs = {"worker": [w.port for w in workers], "monitor": [doomed.port, survivor.port]}
    server = prometheus(jobs, rule_files=[ALERTS])
    wait_until(lambda: server.value("sum(up)") == 4)
    assert server.query("textcls_precision or textcls_overall_recall") == []

    pipeline.send(mistakes, topic=names.feedback)
    pipeline.send([*early, b"{", {"id": "nobody", "label": "体育"}], topic=names.feedback)
    pipeline.send([*without_truth(rows[:1_500]), b"{"])
    doomed.wait_until(lambda: doomed.metric("textcls_overall_verdicts"), "the first verdicts")
    pipeline.send(without_truth(rows[1_500:]))
    doomed.kill()
    successor = stack.start("monitor", env={"TEXTCLS_METRICS_PORT": doomed.port})
    pipeline.drain(*workers)
    labels = {message["id"]: message for message in pipeline.labels()}
    pipeline.send(late + rng.sample(verdicts, 500), topic=names.feedback)
    pipeline.send(rng.sample(list(labels.values()), 500), topic=names.labels)
    successor.wait_ready().wait_until(lambda: monitors_have_caught_up(pipeline), interval=0.5)

    judged = [labels[id_] for id_ in truths]
    audited = [message for message in judged if message.get("review") == "audit"]
    assert any(message["label"] is None for message in judged)
    assert 400 < len(audited) < 800
    # The last thing sent is counted last, so once both monitors show it they show everything.
    pipeline.send([{"id": "the end", "label": "体育"}], topic=names.feedback)
    wait_until(lambda: server.value('count(textcls_unmatched_feedback{window="1h"} == 2)') == 2)
    for window in ("1h", "24h"):
        for sample, messages in (("all", judged), ("audit", audited)):
            selectors = f'model="{model.version}", window="{window}", sample="{sample}"'
            expected = expected_figures(messages, truths)
            assert queried_figures(server, selectors) == pytest.approx(expected, abs=1e-12)

    panels = dict(dashboard_queries(BOARDS - {"learner"}))
    for panel, query in panels.items():
        assert any(math.isfinite(value) for _, value in server.query(query)), panel

    def shown(board, title):
        return server.value(panels[board, title, title])

    def accuracy(messages, side=lambda message: message):
        return sum(side(m)["label"] == truths[m["id"]] for m in messages) / len(messages)

    assert shown("traffic", "Ready workers") == 2
    assert shown("quality", "Verdicts") == len(judged)
    assert shown("quality", "Accuracy of the active model") == pytest.approx(accuracy(judged))
    assert shown("rollout", "Paired verdicts") == len(audited)
    difference = accuracy(audited, lambda message: message["other"]) - accuracy(audited)
    assert shown("rollout", "Difference") == pytest.approx(difference)
    assert server.query('ALERTS{alertname=~"Textcls(Drift|OffsetsLost|ReloadFailing)"}') == []

    # Lag shows when every worker is dead, and two monitors don't double it.
    for worker in workers:
        worker.kill()
    pipeline.send(rows[:70])
    wait_until(lambda: server.value('sum(textcls_consumer_lag{topic=~".*documents"})') == 140)
    assert shown("traffic", "Documents waiting") == 70
    wait_until(lambda: server.query('ALERTS{alertname="TextclsNoWorker"}'), "the alert")
    assert shown("traffic", "Ready workers") == 0
    assert successor.stop() == 0


def test_a_worse_canary_is_rolled_back_with_its_evidence(stack, pipeline, registry, model):
    worse = sample_model("fewer")
    registry.publish(model)
    registry.publish(worse, "canary", 50)
    worker, monitor = stack.start("worker"), stack.start("monitor")
    worker.wait_ready()
    pipeline.send(documents(2_000))
    monitor.wait_for_log("canary rolled back")
    worker.wait_until(lambda: not worker.samples("textcls_model_info", role="candidate"))

    state = json.loads(stack.run("rollout", "--json").stdout)
    assert (state["active"], state["candidate"]) == (model.version, None)
    (decision,) = state["decisions"]
    assert (decision["action"], decision["candidate"]) == ("rolled back", worse.version)
    assert decision["evidence"]["high"] < 0 < decision["evidence"]["pairs"] < 1_200
    stamp = "textcls_rollout_decision_timestamp_seconds"
    monitor.wait_until(lambda: monitor.metric(stamp, action="rolled_back") == decision["time"])


def test_multi_label_figures_equal_scikit_learns_and_a_worse_canary_is_rolled_back(
    stack, pipeline, prometheus, registry
):
    model, names = sample_model("tagged"), pipeline.names
    # It has never seen one class, so it is often partly right.
    dropped = model.labels[0]
    worse = train_fast([row for row in tagged_rows("train") if dropped not in row["label"]])
    rows = [row | {"id": f"d{n}"} for n, row in enumerate(tagged_rows("test") * 12)]
    rows[7] |= {"title": "", "text": "！！！"}
    rows[8] |= {"label": []}
    judged, later = rows[:600], rows[600:]
    registry.publish(model)
    worker, monitor = stack.start("worker", "--audit-rate", 0.5), stack.start("monitor")
    server = prometheus({"monitor": [monitor.port]})

    pipeline.send(judged[:200] + without_truth(judged[200:]))
    # Keyed alike, so that each correction follows its mistake whatever the clock's grain.
    mistakes = [{"id": row["id"], "labels": model.labels[:3]} for row in judged[200::3]]
    verdicts = [{"id": row["id"], "label": row["label"]} for row in judged[200:]]
    feedback = mistakes + verdicts
    pipeline.send(feedback, topic=names.feedback, keys=[m["id"].encode() for m in feedback])
    pipeline.drain(worker)
    selectors = f'model="{model.version}", window="1h", sample="all"'

    answers = {m["id"]: [score["label"] for score in m["labels"]] for m in pipeline.labels()}
    flags = MultiLabelBinarizer(classes=model.labels).fit_transform
    true, given = flags([r["label"] for r in judged]), flags([answers[r["id"]] for r in judged])
    assert {0, 1, 2} <= set(given.sum(axis=1))
    expected = scored(true, given, None, model.labels)
    expected |= {("verdicts", name): n for name, n in zip(model.labels, true.sum(0), strict=True)}

    def figures_match():
        return queried_figures(server, selectors) == pytest.approx(expected, abs=1e-12)

    wait_until(figures_match, "scikit-learn's figures")
    accuracy = server.value(f"textcls_overall_accuracy{{{selectors}}}")
    assert accuracy == pytest.approx(accuracy_score(true, given))
    assert server.value(f"textcls_overall_verdicts{{{selectors}}}") == len(judged)

    registry.publish(worse, "canary", 50)
    worker.wait_until(lambda: worker.samples("textcls_model_info", role="candidate"))
    pipeline.send(without_truth(later))
    pipeline.drain(worker)
    audited = {item["id"] for item in pipeline.messages(names.review) if item["review"] == "audit"}
    verdicts = [{"id": r["id"], "label": r["label"]} for r in later if r["id"] in audited]
    pipeline.send(verdicts, topic=names.feedback)
    monitor.wait_for_log("canary rolled back")
    worker.wait_until(lambda: not worker.samples("textcls_model_info", role="candidate"))
    (decision,) = decisions(registry, registry.deployment())
    assert (decision.evidence.measure, decision.evidence.finding) == ("F1", "worse")
    assert registry.deployment().active == model.version


def test_a_broken_canary_is_withdrawn_without_feedback_and_status_names_drift(
    stack, pipeline, registry, model
):
    following = dict(zip(model.labels, model.labels[1:] + model.labels[:1], strict=True))
    broken = train_fast([row | {"label": following[row["label"]]} for row in sample_rows("train")])
    registry.publish(model)
    registry.publish(broken, "canary", 50)
    worker, monitor = stack.start("worker"), stack.start("monitor")
    worker.wait_ready()
    pipeline.send(without_truth(documents(2_000)))
    monitor.wait_for_log("canary rolled back")
    worker.wait_until(lambda: not worker.samples("textcls_model_info", role="candidate"))
    (decision,) = json.loads(stack.run("rollout", "--json").stdout)["decisions"]
    evidence = decision["evidence"]
    assert (evidence["pairs"], evidence["disagreement"]["standing"]) == (0, "broken")
    assert "Nothing is wrong" in stack.run("status").stdout

    pipeline.send([{"id": n, "text": f"qzx{n} wvk{n} jjq{n} xxv{n}"} for n in range(3_000)])
    pipeline.drain(worker)
    monitor.wait_until(lambda: monitors_have_caught_up(pipeline), interval=0.5)
    shown = stack.run("status").stdout
    assert f"active model {model.version} drifts in unknown words" in shown
    assert "Nothing is wrong" not in shown


def test_series_stay_bounded_and_honest_through_a_dropped_class_and_a_redis_outage(
    stack, pipeline, redis_server, registry, model
):
    registry.publish(model)
    monitor, names, fewer = stack.start("monitor"), pipeline.names, sample_model("fewer")

    def send_labels(ids, name):
        messages = [label(id_, name, model.version, truth=name) for id_ in ids]
        pipeline.send(messages, topic=names.labels)

    def classes():
        return {labels["label"] for labels, _ in monitor.samples("textcls_verdicts")}

    def verdicts():
        return monitor.metric("textcls_overall_verdicts", window="1h", sample="all")

    for name in model.labels:
        send_labels([name], name)
    send_labels(range(1_000), fewer.labels[0])
    pipeline.send([{"id": n, "label": f"made up {n}"} for n in range(1_000)], topic=names.feedback)
    monitor.wait_until(lambda: monitor.metric("textcls_verdicts", label=UNKNOWN) == 3_000)
    monitor.wait_until(lambda: classes() == {*model.labels, UNKNOWN})

    registry.publish(fewer)
    monitor.wait_until(lambda: classes() == {*fewer.labels, UNKNOWN})
    (dropped,) = set(model.labels) - set(fewer.labels)
    assert dropped not in monitor.get("/metrics")[1]

    before = verdicts()
    redis_server.stop()
    monitor.wait_until(lambda: not monitor.samples("textcls_precision"), "no data")
    assert monitor.get("/readyz")[0] == 503
    assert monitor.samples("textcls_consumer_lag")
    send_labels(range(1_000, 1_050), fewer.labels[0])
    monitor.wait_for_log("trying again")
    redis_server.start()
    monitor.wait_ready().wait_until(lambda: verdicts() == before + 50)


def test_records_that_retention_deletes_unread_are_counted_once(kafka, pipeline, registry):
    names = pipeline.names
    pipeline.send(documents(100), keys=[b"one partition"] * 100)
    with pipeline.cluster() as cluster:
        (place,) = [place for place, end in cluster.ends(names.documents).items() if end]
        cluster.commit(names.worker_group, {place: 10})
    watcher = LagWatcher(pipeline.settings, names, registry.redis)
    watcher.step()
    assert (watcher.lags[names.worker_group][place].waiting, watcher.lost.total()) == (90, 0)

    admin = AdminClient({"bootstrap.servers": kafka.bootstrap})
    for start in (40, 40, 65):
        for deletion in admin.delete_records([TopicPartition(*place, start)]).values():
            deletion.result(60)
        watcher.step()
        assert watcher.lost == {names.worker_group: start - 10, names.monitor_group: 0}
    watcher.finish()


def test_a_server_that_never_answers_ends_the_monitor_with_one_line(stack):
    env = {"TEXTCLS_REDIS_URL": f"redis://{stack.closed_address}"}
    monitor = stack.start("monitor", "--no-console", "--startup-timeout", 0, env=env)
    assert monitor.process.wait(120) == 1
    assert f"can't use Redis at {stack.closed_address}" in monitor.log.splitlines()[-1]
    assert "Traceback" not in monitor.log


def test_a_monitor_waits_for_the_labels_topic_and_creates_the_feedback_topic(stack, kafka):
    names = Names(stack.namespace)
    monitor = stack.start("monitor", "--no-console").wait_for_log("textcls topics create")
    status, state = monitor.get("/readyz")
    assert status == 503
    assert names.labels in state
    with Cluster(KafkaSettings(kafka.bootstrap)) as cluster:
        cluster.create_topics([names.labels], 2)
        monitor.wait_ready()
        assert cluster.partitions(names.feedback) == [0, 1]
