"""From Kafka's Java producer, through a worker and a monitor, to Prometheus."""

import json
from contextlib import suppress

import numpy as np
import pytest
from sklearn.metrics import precision_recall_fscore_support

from tests.corpora import sample_rows, shared_rows, train_fast, write_rows
from tests.pipeline import CLIENTS, Pipeline, publish, to_json
from tests.servers import wait_until
from textcls.model.file import write_model

SCORED = ("label", "confidence", "reason", "truth", "model", "idf_epoch")


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Return 10,000 headlines, and two models with their files."""
    train, test = (shared_rows("thucnews_titles", split) for split in ("train", "test"))
    if train is None:
        train, items = sample_rows("train"), sample_rows("test")
        # So short that the model is unsure of them, as it is of real headlines.
        test = [
            {"id": f"h{n}", "text": row["text"][n // len(items) % 20 :][:8], "label": row["label"]}
            for n in range(10_000)
            for row in [items[n % len(items)]]
        ]
    step = max(1, len(train) // 4000)
    models = [train_fast(train[:: 3 * step]), train_fast(train[::step])]
    paths = [tmp_path_factory.mktemp("headlines") / "news.model" for _ in models]
    for model, path in zip(models, paths, strict=True):
        write_model(model, path)
    # Both halves of the stream must hold every class.
    return test[::2] + test[1::2], models, paths


def offline_scores(labels, classes):
    """Return scikit-learn's precision and recall, by the label of their series."""
    truth, given = [m["truth"] for m in labels], [m["label"] or "" for m in labels]

    def scores(average):
        return precision_recall_fscore_support(truth, given, labels=classes, average=average)[:2]

    by_label = dict(zip(classes, zip(*scores(None), strict=True), strict=True))
    return by_label | {average: scores(average) for average in ("micro", "macro")}


@pytest.mark.parametrize("client", CLIENTS)
def test_headlines_through_a_model_swap(stack, kafka, prometheus, corpus, client, tmp_path):
    rows, models, paths = corpus
    stack.env["TEXTCLS_KAFKA_CLIENT"] = client
    pipeline = Pipeline(kafka, stack.namespace)
    registry = publish(stack, models[0])
    registry.pin(models[0].version, 0)
    worker = stack.start("worker")
    # An epoch of the monitor's own would replace the one that this test adds.
    monitor = stack.start("monitor", "--no-console", "--idf-min-documents", 1_000_000)
    scraper = prometheus({"worker": [worker.port], "monitor": [monitor.port]})

    kafka.console_produce(pipeline.names.documents, map(to_json, rows[:5000]))
    pipeline.drain(worker)
    stack.run("publish", paths[1])
    registry.pin(models[1].version, 0)
    worker.wait_until(lambda: worker.metric("textcls_model_info", model=models[1].version))
    kafka.console_produce(pipeline.names.documents, map(to_json, rows[5000:]))
    pipeline.drain(worker)

    labels = pipeline.labels()
    assert sorted(m["id"] for m in labels) == sorted(row["id"] for row in rows)
    file = write_rows(tmp_path / "headlines.jsonl", rows)
    for model, path in zip(models, paths, strict=True):
        served = [m for m in labels if m["model"] == model.version]
        printed = map(json.loads, stack.run("predict", path, file).stdout.splitlines())
        offline = {m["id"]: [m.get(name) for name in SCORED] for m in printed}
        assert len(served) == 5000
        assert [[m.get(name) for name in SCORED] for m in served] == [
            offline[m["id"]] for m in served
        ]

        expected = offline_scores(served, list(model.labels))
        for column, measure in enumerate(["precision", "recall"]):
            wanted = {label: pair[column] for label, pair in expected.items()}
            assert_exported(scraper, measure, model.version, wanted)
    wait_until(lambda: scraper.value("sum(textcls_documents_total)") == 10_000)

    model = models[1]
    changed = (model.idf * np.random.default_rng(0).uniform(0.2, 2, len(model.idf))).astype("f4")
    registry.pin(model.version, None)
    registry.add_epoch(model.version, changed)
    epoch = worker.wait_until(lambda: worker.metric("textcls_idf_epoch", model=model.version))
    pipeline.send(rows[5000:5200])
    pipeline.drain(worker)
    again = {m["id"]: m["confidence"] for m in pipeline.labels() if m["idf_epoch"] == epoch}
    under_new, under_old = (
        model.classify([row["text"] for row in rows[5000:5200]], idf=idf).confidence
        for idf in (changed, model.idf)
    )
    served_again = [again[row["id"]] for row in rows[5000:5200]]
    assert served_again == pytest.approx(under_new, abs=1e-4)
    assert np.mean(np.abs(under_old - served_again) > 1e-3) > 0.3


def assert_exported(scraper, measure, version, wanted):
    selector = f'{{model="{version}",window="1h",sample="all"}}'

    def exported():
        series = scraper.query(f"textcls_{measure}{selector}")
        series += scraper.query(f"textcls_overall_{measure}{selector}")
        return {labels.get("label") or labels["average"]: value for labels, value in series}

    with suppress(TimeoutError):
        wait_until(lambda: exported() == pytest.approx(wanted, abs=1e-9), interval=0.3)
    assert exported() == pytest.approx(wanted, abs=1e-9)
