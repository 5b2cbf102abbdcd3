"""Several topics in, and a topic for each class out. The texts are model-written."""

import json
from dataclasses import replace

import pytest

from tests.workers.worker.test_labelling import batch_of, served
from textcls.errors import ConfigError
from textcls.labels.message import LabelMessage, Score
from workers.messages.dead_letters import Notes
from workers.messages.documents import DocumentSettings
from workers.runtime.settings import Names
from workers.scoring.settings import LabellingSettings, ReviewSettings
from workers.store.reloader import Serving
from workers.worker.delivery import OutputLimits
from workers.worker.labelling import Labeller
from workers.worker.routing import Router

SPORT, MONEY = {"id": 1, "text": "主队进球赢得比赛"}, {"id": 2, "text": "央行降准股市上涨"}
EMPTY = {"id": 3, "text": ""}


@pytest.fixture
def label(model):
    def run(batch, rows_field=None, **names):
        documents = DocumentSettings(rows_field=rows_field)
        settings = LabellingSettings(documents, review=ReviewSettings(1, 0))
        limits = OutputLimits(10_000, 10_000, 10_000, 1000, 1000)
        return Labeller(settings, Names(**names)).label(
            batch, {"main": Serving(served(model))}, limits
        )

    return run


def test_a_document_goes_on_as_it_came_with_its_label_in_headers(label):
    earlier = [("trace", b"t"), ("textcls.label", b"of another model")]
    batch = batch_of([SPORT, MONEY, EMPTY], [b"k", None, None], [earlier, None, None])
    output = label(batch, routes="体育=sport，*=rest")
    added = [("textcls.label", "体育".encode()), ("textcls.message", output.labels[0])]
    assert output.copies["sport"] == [(b"k", batch.values[0], [("trace", b"t"), *added])]
    assert [(json.loads(v), h[0][1].decode()) for _, v, h in output.copies["rest"]] == [
        (MONEY, "财经"),
        (EMPTY, ""),
    ]
    output = label(batch, routes="体育=sport")
    assert (len(output.labels), list(output.copies)) == (3, ["sport"])


def test_each_row_goes_its_own_way_and_one_that_does_not_fit_goes_nowhere(label):
    rows = [SPORT, MONEY, MONEY | {"padding": "x" * 1000}]
    output = label(batch_of([{"type": "INSERT", "data": rows}]), "data", routes="体育=a,财经=b")
    assert {topic: [json.loads(r.value) for r in rs] for topic, rs in output.copies.items()} == {
        "a": [{"type": "INSERT", "data": [SPORT]}],
        "b": [{"type": "INSERT", "data": [MONEY]}],
    }
    (notes,) = (Notes.read(letter.headers) for letter in output.dead_letters)
    assert (notes.row, notes.reason, len(output.labels)) == (2, "label_too_large", 2)


def test_several_labels_and_hierarchies():
    router = Router({"sport": "sport", "sport/ball": "ball", "money": "money", "*": "rest"})

    def topics(*labels):
        scores = [Score(label, 0.9) for label in labels]
        return router.topics(LabelMessage(1, None, "m", labels=scores), "/")

    assert topics("sport/ball/tennis", "sport/ski", "sport/run") == {
        "ball": "sport/ball/tennis",
        "sport": "sport/ski",
    }
    assert topics("money", "sports") == {"money": "money", "rest": "sports"}
    assert topics() == {"rest": None}


def test_a_route_for_a_class_that_the_model_lacks_is_warned_of(label, caplog):
    label(batch_of([SPORT]), routes="体肓=sport,*=rest")
    assert [r.message for r in caplog.records] == ['--routes names "体肓", which the model lacks']


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ({"routes": "体育=体育"}, "ASCII letters"),
        ({"routes": "体育"}, "CLASS=TOPIC"),
        ({"routes": "体育=a,体育=b"}, "once for each class"),
        ({"routes": "体育=textcls.documents"}, "different names"),
        ({"documents_topic": "a,textcls.labels"}, "different names"),
        ({"documents_topic": "a,"}, "ASCII letters"),
        ({"documents_pattern": "*"}, "no regular expression"),
    ],
)
def test_names_that_cannot_work_are_refused(names, cause):
    with pytest.raises(ConfigError, match=cause):
        Names(**names)


def test_a_pattern_matches_whole_names_and_none_that_we_write():
    names = Names(documents_pattern=r".*", routes="a=news.sport", avro_labels_topic="avro")
    assert names.sources_among([*names.topics, "__consumer_offsets", "b", "a"]) == ["a", "b"]
    names = Names(documents_pattern=r"news\.[a-z]+")
    found = names.sources_among(["news.a", "news.a.old", "my.news.a", "textcls.documents"])
    assert found == ["news.a", "textcls.documents"]


def test_with_several_topics_labels_and_reviews_name_theirs(label):
    batch = replace(batch_of([SPORT, SPORT]), topics=["a", "b"])
    output = label(batch, documents_topic="a,b")
    for values in (output.labels, [review.value for review in output.reviews]):
        assert [(m["id"], m["topic"]) for m in map(json.loads, values)] == [(1, "a"), (1, "b")]
    assert output.keys == [b"a/1", b"b/1"]
