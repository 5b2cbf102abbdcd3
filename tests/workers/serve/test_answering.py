"""Gathering requests, and the bounds on what waits."""

import asyncio
import json
import threading
from dataclasses import replace

import pytest
from prometheus_client import CollectorRegistry

from tests.corpora import as_documents, in_tree, sample_model, tagged_rows
from tests.pipeline import to_json
from tests.workers.worker.test_labelling import TEXT
from textcls.documents import truth_of
from textcls.errors import InputError
from textcls.inputs.messages import Fields
from textcls.labels.building import LabelSettings
from textcls.model.file import write_model
from workers.runtime.logs import LogSettings
from workers.runtime.settings import KafkaSettings, Names, StartupSettings
from workers.scoring.answers import Scorer
from workers.scoring.settings import ReviewSettings
from workers.serve import outbox as outbox_module
from workers.serve.answering import MOST_LARGE_WAITING, Answerer, BusyError
from workers.serve.api import Api
from workers.serve.models import ModelFile
from workers.serve.outbox import Outbox
from workers.serve.settings import HttpSettings, ServeSettings
from workers.store.registry import RegistrySettings

SETTINGS = ServeSettings(
    *(HttpSettings(), Fields(), LabelSettings(), ReviewSettings(), Names(), KafkaSettings()),
    *(RegistrySettings(), StartupSettings(), LogSettings()),
)


@pytest.fixture(scope="module")
def models(model_file):
    return ModelFile(model_file)


def at_once(answerer, bodies):
    async def ask():
        return await asyncio.gather(*map(answerer.answer, bodies), return_exceptions=True)

    return asyncio.run(ask())


def small(count):
    return [to_json({"id": n, "text": TEXT}) for n in range(count)]


def before_scoring(monkeypatch, action):
    answer = Scorer.answer

    def watched(self, documents, *rest):
        action(documents)
        return answer(self, documents, *rest)

    monkeypatch.setattr(Scorer, "answer", watched)


def test_requests_that_arrive_together_are_scored_together_and_fail_alone(models, monkeypatch):
    sizes = []
    before_scoring(monkeypatch, lambda documents: sizes.append(len(documents)))
    bad, empty, *replies = at_once(Answerer(SETTINGS, models, None), [b"{", b"[]", *small(30)])
    assert isinstance(bad, InputError) and json.loads(empty) == []
    assert ([json.loads(reply)["id"] for reply in replies], sizes) == ([*range(30)], [30])


def test_a_fault_in_scoring_leaves_no_request_waiting(models, monkeypatch):
    answerer = Answerer(SETTINGS, models, None)
    with monkeypatch.context() as patch:
        before_scoring(patch, lambda _: 1 / 0)
        assert {type(reply) for reply in at_once(answerer, small(3))} == {ZeroDivisionError}
    assert {type(reply) for reply in at_once(answerer, small(3))} == {bytes}


def test_large_requests_queue_within_a_bound_and_hold_up_no_small_one(models, monkeypatch):
    small_one_scored = threading.Event()

    def hold_large_ones(documents):
        if documents[0].id == "large":
            assert small_one_scored.wait(60)
        small_one_scored.set()

    before_scoring(monkeypatch, hold_large_ones)
    bodies = [to_json({"id": "large", "text": TEXT * 1000})] * (MOST_LARGE_WAITING + 1)
    *large, refused, last = at_once(Answerer(SETTINGS, models, None), bodies + small(1))
    assert {type(reply) for reply in [*large, last]} == {bytes}
    assert isinstance(refused, BusyError)


def test_a_full_outbox_counts_what_it_drops_and_stops_no_answer(models, monkeypatch):
    monkeypatch.setattr(outbox_module, "MOST_BYTES", 1000)
    outbox = Outbox(SETTINGS.kafka, SETTINGS.names)  # never started, as in an outage
    answerer = Answerer(SETTINGS, models, outbox)
    replies = at_once(answerer, small(10)) + at_once(answerer, small(7))
    assert {type(reply) for reply in replies} == {bytes}
    assert (outbox.waiting, outbox.outcomes["overflow"]) == (10, 7)


def post(settings, models, body, headers):
    """Return the status and the reply."""
    api, sent = Api(settings, Answerer(settings, models, None), CollectorRegistry(), None), []

    async def receive():
        return {"type": "http.request", "body": body}

    async def send(message):
        sent.append(message)

    scope = {"type": "http", "method": "POST", "path": "/classify", "headers": [*headers.items()]}
    asyncio.run(api(scope, receive, send))
    return sent[0]["status"], json.loads(sent[1]["body"])


def test_a_web_page_cannot_post_plain_text_without_a_token(models):
    settings = replace(SETTINGS, fields=Fields(plain_text=True))
    plain = {b"content-type": b"text/plain"}
    assert post(settings, models, TEXT.encode(), plain)[0] == 200
    assert post(settings, models, TEXT.encode(), plain | {b"origin": b"null"})[0] == 403


def test_an_internal_error_does_not_quote_the_document(models, monkeypatch):
    before_scoring(monkeypatch, lambda documents: int(documents[0].text))
    answer = post(SETTINGS, models, *small(1), {b"content-type": b"application/json"})
    assert answer == (500, {"error": "internal error (ValueError)"})


def test_a_multi_label_model_gives_all_its_labels(tmp_path):
    model, rows = sample_model("tagged tree"), in_tree(tagged_rows("test"))
    write_model(model, path := tmp_path / "tags.model")
    (reply,) = at_once(Answerer(SETTINGS, ModelFile(path), None), [to_json(rows)])
    messages = json.loads(reply)
    assert [m["truth"] for m in messages] == [sorted(row["label"]) for row in rows]
    given = [truth_of(score["label"] for score in m["labels"]) for m in messages]
    assert given == [each or () for each in model.answers(model.classify(as_documents(rows)))]
