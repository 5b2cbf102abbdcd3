"""Framed messages, from real serialisers and a stand-in registry. Texts are model-written."""

import json
import random
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from tests.serialisers import FORMATS, frame, read_avro
from tests.servers.schema_registry import SchemaRegistry
from tests.workers.worker.test_labelling import batch_of, served
from textcls.errors import ConfigError
from textcls.inputs.messages import Fields
from textcls.labels.building import LabelSettings
from textcls.labels.message import LabelMessage, Opinion, Score, encode_label
from workers.messages.dead_letters import Notes
from workers.messages.documents import DocumentReader, DocumentSettings
from workers.messages.schemas import ID_HEADER, SchemaOutageError, SchemaSettings
from workers.messages.schemas.labels import AvroLabels
from workers.runtime.settings import Names
from workers.scoring.settings import LabellingSettings
from workers.store.reloader import Serving
from workers.worker.delivery import OutputLimits
from workers.worker.labelling import Labeller

SPORT, MONEY = {"id": 0, "text": "主队进球赢得比赛"}, {"id": 2**62, "text": "央行降准股市上涨"}
LIMITS = OutputLimits(*[10_000] * 4)
every_format = pytest.mark.parametrize("kind", FORMATS)
every_framing = pytest.mark.parametrize("in_header", [False, True])


def settings(registry, rows_field=None, **fields):
    return DocumentSettings(Fields(**fields), False, rows_field, SchemaSettings(registry.url))


@pytest.fixture
def label(model):
    def run(documents, values, headers=None):
        labeller = Labeller(LabellingSettings(documents))
        batch = batch_of(values, None, headers)
        output = labeller.label(batch, {"main": Serving(served(model))}, LIMITS)
        return list(map(json.loads, output.labels)), output

    return run


def errors(output):
    return [Notes.read(letter.headers).error for letter in output.dead_letters]


@every_format
@every_framing
def test_framed_messages_get_the_labels_of_plain_json(label, schema_registry, kind, in_header):
    values, headers = frame(schema_registry.url, kind, "docs", [SPORT, MONEY], in_header=in_header)
    labels, output = label(settings(schema_registry), [*values, MONEY], [*headers, None])
    assert labels == label(DocumentSettings(), [SPORT, MONEY, MONEY])[0]
    assert not any(output.headers)


@every_format
@every_framing
def test_a_bad_row_s_dead_letter_is_in_its_message_s_schema(
    label, schema_registry, kind, in_header
):
    page = {"site": "a", "posts": [SPORT, {"id": 7, "story": "降准"}, MONEY]}
    framed = frame(schema_registry.url, kind, "docs", [page], shape="Page", in_header=in_header)
    labels, output = label(settings(schema_registry, "posts", text_field="text"), *framed)
    assert [(m["id"], m["row"]) for m in labels] == [(0, 0), (2**62, 2)]
    ((_, value, headers),) = output.dead_letters
    assert ID_HEADER in dict(headers) if in_header else value[:5] == framed[0][0][:5]
    mended = settings(schema_registry, "posts", text_field="story", copy_fields="site")
    assert [(m["id"], m["fields"]) for m in label(mended, [value], [headers])[0]] == [
        (7, {"site": "a"})
    ]


@pytest.mark.parametrize(
    ("kind", "at"),
    [("avro", datetime(2027, 1, 1, tzinfo=UTC)), ("protobuf", "2027-01-01T00:00:00Z")],
)
def test_a_copied_time_is_spelled_as_in_json(label, schema_registry, kind, at):
    framed = frame(schema_registry.url, kind, "docs", [MONEY | {"at": at}])
    (found,), _ = label(settings(schema_registry, copy_fields="at"), *framed)
    assert found["fields"] == {"at": "2027-01-01T00:00:00Z"}


@pytest.mark.parametrize("plain_text", [False, True])
def test_a_frame_without_a_registry_names_the_setting(label, schema_registry, plain_text):
    values, headers = frame(schema_registry.url, "avro", "docs", [MONEY], in_header=True)
    values.append(b"\0\0\0\0\1" + json.dumps(MONEY).encode())
    _, output = label(DocumentSettings(Fields(plain_text=plain_text)), values, [*headers, None])
    assert ["--schema-registry-url" in error for error in errors(output)] == [True, True]


def test_an_unknown_schema_is_a_dead_letter_and_is_asked_for_once(label, schema_registry):
    labels, output = label(settings(schema_registry), [b"\0\0\0\0\x63abc"] * 50 + [MONEY])
    assert (len(labels), errors(output)) == (1, ["the Schema Registry has no schema 99"] * 50)
    assert schema_registry.requests <= 2


@every_format
def test_no_damage_crashes_the_worker_or_is_quoted(label, schema_registry, kind):
    (value,), _ = frame(schema_registry.url, kind, "docs", [{"id": 1, "text": "secret " * 5}])
    chance = random.Random(0)
    values = [value[:end] for end in range(len(value))]
    values += [value[:at] + chance.randbytes(2) + value[at + 1 :] for at in range(5, len(value))]
    labels, output = label(settings(schema_registry), values)
    assert len(labels) + len(output.dead_letters) == len(values)
    assert output.dead_letters and "secret" not in "".join(errors(output))


@pytest.mark.parametrize(
    "failure",
    [
        "hang up",
        (500, {"error_code": 50001, "message": "Error in the backend data store"}),
        (403, {"error_code": 40301, "message": "User is denied operation"}),
        (404, b"<html>no such page"),
        (200, b"<html>log in"),
        (200, {}),
    ],
    ids=str,
)
def test_a_registry_that_fails_is_no_document_s_fault(schema_registry, failure):
    known = batch_of(frame(schema_registry.url, "avro", "docs", [MONEY])[0])
    new = batch_of(frame(schema_registry.url, "protobuf", "docs", [MONEY])[0])
    reader = DocumentReader(settings(schema_registry))
    reader.prepare(known)
    schema_registry.failure = failure
    assert len(reader.read(known).documents) == 1
    with pytest.raises(SchemaOutageError, match="Schema Registry at http://127"):
        reader.read(new)
    schema_registry.failure = None
    assert len(reader.read(new).documents) == 1


def test_logging_in():
    with SchemaRegistry("key:pass:word") as registry:
        url = registry.url.replace("//", "//key:pass%3Aword@")
        batch = batch_of(frame(url, "avro", "docs", [MONEY])[0])
        right = SchemaSettings(registry.url, "key", "pass:word")
        assert DocumentReader(DocumentSettings(schemas=right)).read(batch).documents
        wrong = DocumentSettings(schemas=replace(right, schema_registry_password="other"))
        with pytest.raises(SchemaOutageError, match="HTTP 401"):
            DocumentReader(wrong).read(batch)
    with pytest.raises(ConfigError, match="put a password in") as refusal:
        SchemaSettings(url)
    assert "word@" not in str(refusal.value)


def test_a_missing_extra_gives_the_install_line(monkeypatch, schema_registry):
    monkeypatch.setattr("textcls.errors.find_spec", lambda _: None)
    with pytest.raises(ConfigError, match=r"pip install 'textcls\[schemas\]'"):
        SchemaSettings(schema_registry.url)


def without_nulls(value):
    if isinstance(value, list):
        return list(map(without_nulls, value))
    if not isinstance(value, dict):
        return value
    return {k: without_nulls(v) for k, v in value.items() if v is not None and v is not False}


def test_avro_labels_say_what_the_json_ones_do(schema_registry, model, weak_model):
    documents = settings(schema_registry, copy_fields="tags")
    names = Names(avro_labels_topic="avro")
    labeller = Labeller(LabellingSettings(documents, LabelSettings(2, 2)), names)
    values, headers = frame(schema_registry.url, "avro", "docs", [SPORT], in_header=True)
    values += [MONEY | {"tags": ["a", 1], "label": "财经"}, {"id": 10**30, "text": ""}]
    tasks = {
        "main": Serving(served(model), served(weak_model), "shadow", 100),
        "mood": Serving(served(weak_model)),
    }
    batch = batch_of(values, None, [*headers, None, None])
    schema_registry.failure = "hang up"
    with pytest.raises(SchemaOutageError, match="can't register avro-value"):
        labeller.prepare(batch[1:])
    schema_registry.failure = None
    output = labeller.label(batch, tasks, LIMITS)
    expected = [m | {"id": str(m["id"])} for m in map(json.loads, output.labels)]
    expected[1]["fields"] = {"tags": '["a",1]'}
    found = read_avro(schema_registry.url, "avro", output.copies["avro"])
    assert without_nulls(found) == without_nulls(expected)
    with pytest.raises(ConfigError, match="needs --schema-registry-url"):
        Labeller(LabellingSettings(), names)


def test_avro_labels_hold_several_labels(schema_registry):
    other = Opinion("m2", "a", 0.5, ("a", "b"))
    message = LabelMessage("1", "a", "m1", 0.9, 0.5, ("a", "c"), None, other, 0, [Score("a", 0.9)])
    label = encode_label(message)
    (value,) = AvroLabels(SchemaSettings(schema_registry.url), "avro").encode([label])
    (found,) = read_avro(schema_registry.url, "avro", [(None, value, None)])
    assert without_nulls(found) == json.loads(label)
