"""Several tasks in one label message."""

import json
from collections import Counter
from dataclasses import replace

import msgspec
import pytest

from tests.corpora import sample_model
from tests.workers.worker.test_labelling import LIMITS, batch_of, headlines, served
from textcls.features import extractor
from textcls.labels.building import LabelSettings
from textcls.text.lexicon import Entry, Meaning, build_lexicon
from workers.scoring.settings import LabellingSettings, ReviewSettings
from workers.store.reloader import Serving
from workers.worker.labelling import Labeller

SETTINGS = LabellingSettings(labels=LabelSettings(2, 2), review=ReviewSettings(0.1, 0.1))
OF_THE_DOCUMENT = {"id", "truth", "partition", "offset"}


@pytest.fixture(scope="module")
def tasks(model, weak_model):
    """Two that read alike, one that weighs titles otherwise, and one with another lexicon."""
    factors = msgspec.structs.replace(model.config.factors, title=7.0)
    titled = replace(model, config=msgspec.structs.replace(model.config, factors=factors))
    lexicon = build_lexicon({"股市": Entry(False, 5, Meaning())}, 100)
    models = {"main": model, "weak": weak_model, "titled": titled}
    models["other"] = replace(model, lexicon=lexicon)
    return {name: Serving(served(each)) for name, each in models.items()}


def label(tasks):
    rows = [row | {"title": row["text"][:4], "label": "x"} for row in headlines(300)]
    output = Labeller(SETTINGS).label(batch_of([*rows, {"id": 0, "text": ""}]), tasks, LIMITS)
    reviews = [json.loads(review.value) for review in output.reviews]
    return list(map(json.loads, output.labels)), reviews, output.counts


def test_each_task_answers_and_asks_for_reviews_as_it_would_alone(tasks, model):
    tasks = tasks | {"tried": Serving(served(model), served(sample_model("fewer")), "canary", 30)}
    together, reviews, counts = label(tasks)
    answers = [message.pop("tasks") for message in together]
    seen = []
    for name, serving in tasks.items():
        alone, own_reviews, _ = label({"main": serving})
        assert alone not in seen and own_reviews
        seen.append(alone)
        if name == "main":
            assert together == alone
            assert [item for item in reviews if "task" not in item] == own_reviews
            continue
        expected = [{k: v for k, v in m.items() if k not in OF_THE_DOCUMENT} for m in alone]
        assert [answer[name] for answer in answers] == expected
        named = [item for item in reviews if item.get("task") == name]
        assert named == [item | {"task": name} for item in own_reviews]
        assert counts[f"{name}/empty"] == 1
    assert counts["labelled"] + counts["abstained"] == 301


def test_a_batch_is_segmented_once_for_each_lexicon(tasks, monkeypatch):
    calls, segment = Counter(), extractor.segment

    def counting(lexicon, text):
        calls[len(lexicon.nodes)] += 1
        return segment(lexicon, text)

    monkeypatch.setattr(extractor, "segment", counting)
    label(tasks)
    assert list(calls.values()) == [1, 1]
