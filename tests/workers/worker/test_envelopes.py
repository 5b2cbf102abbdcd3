"""Messages that hold rows. The texts are model-written."""

import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.pipeline import to_json
from tests.workers.worker.test_labelling import LIMITS, batch_of, served
from textcls.inputs.messages import Fields
from workers.messages.dead_letters import ONLY_ROW, Notes
from workers.messages.documents import DocumentSettings
from workers.messages.feedback import decode_feedback, decode_labels
from workers.scoring.settings import LabellingSettings, ReviewSettings
from workers.store.reloader import Serving
from workers.worker.labelling import Labeller

SPORT, MONEY = {"id": "1", "text": "主队进球赢得比赛"}, {"id": "2", "text": "央行降准股市上涨"}
FIRST_ROW = {"text_field": "data.0.text", "id_field": "data.0.id"}
AFTER = {"text_field": "after.text", "id_field": "after.id"}


def canal(kind, rows, **more):
    return {"id": 9, "database": "news", "table": "posts", "type": kind, "data": rows, **more}


def connect(payload):
    return {"schema": {"type": "struct", "fields": []}, "payload": payload}


@pytest.fixture(scope="module")
def label(model):
    def run(messages, rows_field=None, keys=None, headers=None, key_as_id=False, **fields):
        documents = DocumentSettings(Fields(**fields), key_as_id, rows_field)
        labeller = Labeller(LabellingSettings(documents, review=ReviewSettings(1, 0)))
        batch = batch_of(messages, keys, headers)
        output = labeller.label(batch, {"main": Serving(served(model))}, LIMITS)
        return list(map(json.loads, output.labels)), output

    return run


@pytest.mark.parametrize(
    ("message", "options"),
    [
        ({"type": "INSERT", "data": [SPORT, MONEY]}, FIRST_ROW),
        ({"items": [SPORT, MONEY]}, {"text_field": "items.0.text", "id_field": "items.0.id"}),
        (canal("UPDATE", [SPORT, MONEY], old=[{}, {}]), {"rows_field": "data"}),
        ({"a": {"b": [SPORT, MONEY]}}, {"rows_field": "a.b"}),
        ({"a.b": [SPORT, MONEY]}, {"rows_field": "a.b"}),
        ({"a": [{"b": [SPORT, MONEY]}]}, {"rows_field": "a.0.b"}),
        ({"log": json.dumps([SPORT, MONEY])}, {"rows_field": "log"}),
        ({"log": [json.dumps(SPORT), json.dumps(MONEY)]}, {"rows_field": "log"}),
        ({"log": json.dumps({"docs": [SPORT, MONEY]})}, {"rows_field": "log.docs"}),
        (connect({"docs": [SPORT, MONEY]}), {"rows_field": "docs"}),
    ],
)
def test_each_row_gets_the_label_that_it_would_get_alone(label, message, options):
    labels, output = label([message], keys=[b"shared"], **options)
    alone, _ = label([SPORT, MONEY])
    assert labels == [m | {"offset": 100, "row": row} for row, m in enumerate(alone)]
    assert [m["label"] for m in labels] == ["体育", "财经"]
    assert output.keys == [b"1", b"2"]
    reviews = [json.loads(review.value) for review in output.reviews]
    assert [{"id": r["id"], "text": r["text"]} for r in reviews] == [SPORT, MONEY]


@pytest.mark.parametrize(
    ("message", "options"),
    [
        *(({"op": op, "before": None, "after": MONEY}, {"rows_field": "after"}) for op in "cur"),
        ({"op": "c", "after": MONEY}, AFTER),
        ({"op": "c", "after": json.dumps(MONEY)}, {"rows_field": "after"}),
        (connect({"op": "c", "after": MONEY}), {"rows_field": "after"}),
        (connect({"op": "c", "after": MONEY}), {"rows_field": "payload.after"}),
        (connect({"op": "c", "after": MONEY}), AFTER),
        (connect(MONEY), {}),
        ({"database": "news", "type": "bootstrap-insert", "data": MONEY}, {"rows_field": "data"}),
        ({"type": "DELETE", "op": "d", "data": None, **MONEY}, {}),
        (MONEY | {"__deleted": "false"}, {}),
    ],
)
def test_a_lone_row_keeps_its_key(label, message, options):
    (found,), output = label([message], keys=[b"key"], **options)
    assert (found["id"], found["label"], output.keys) == ("2", "财经", [b"key"])


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ({"type": "DELETE", "data": [MONEY], "old": None}, "delete"),
        ({"type": "DELETE", "old": [MONEY], "data": None}, "delete"),
        ({"database": "news", "type": "delete", "data": MONEY}, "delete"),
        (canal("ALTER", None, isDdl=True, sql="ALTER TABLE posts ADD a INT"), "schema_change"),
        ({"database": "news", "type": "table-alter", "def": {}}, "schema_change"),
        (canal("QUERY", None, isDdl=False), "no_rows"),
        (canal("TIDB_WATERMARK", None), "no_rows"),
    ],
)
@pytest.mark.parametrize("options", [FIRST_ROW, {"rows_field": "data"}])
def test_canal_events_that_are_no_documents(label, message, reason, options):
    _, output = label([message], **options)
    assert output.counts == {"skipped": 1, f"skipped:{reason}": 1}


@pytest.mark.parametrize(
    ("event", "reason"),
    [
        ({"op": "d", "before": MONEY, "after": None}, "delete"),
        ({"op": "t", "source": {}}, "delete"),
        ({"databaseName": "news", "ddl": "DROP TABLE posts", "tableChanges": []}, "schema_change"),
        ({"ts_ms": 1}, "no_rows"),
        ({"status": "BEGIN", "id": "571"}, "no_rows"),
        ({"op": "m", "message": {}}, "no_rows"),
        ({"op": "u", "after": {"id": 1, "text": "__debezium_unavailable_value"}}, "unchanged"),
        (None, "null"),
    ],
)
def test_debezium_events_that_are_no_documents(label, event, reason):
    for message, options in [
        (event, AFTER),
        (event, {"rows_field": "after"}),
        (connect(event), {"rows_field": "after"}),
        (connect(event), {"rows_field": "payload.after"}),
    ]:
        assert label([message], **options)[1].counts == {"skipped": 1, f"skipped:{reason}": 1}


def test_a_flattened_delete_is_skipped_after_any_number_of_inserts(label):
    rows = [MONEY | {"__deleted": flag} for flag in ("false", "false", "true")]
    labels, output = label([MONEY, *rows])
    assert (len(labels), output.counts["skipped:delete"]) == (3, 1)


@pytest.mark.parametrize(
    ("message", "options", "cause"),
    [
        (canal("INSERT", [MONEY]), {}, "set --rows-field data"),
        ({"op": "c", "after": MONEY}, {}, "set --rows-field after"),
        (canal("INSERT", [MONEY]), {"rows_field": "rows"}, 'no rows in "rows"'),
        (canal("INSERT", None), {"rows_field": "data"}, 'no rows in "data"'),
        ({"op": "u", "after": None, "patch": "{}"}, {"rows_field": "after"}, "no rows"),
        ({"log": '[{"text": '}, {"rows_field": "log"}, "not valid JSON"),
        ({"log": "started"}, {"rows_field": "log"}, "not a string"),
        ([MONEY], {"rows_field": "data"}, "not a list"),
        ({"data": [0] * 200_000}, {"rows_field": "data"}, "has 200,000 rows"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_message_whose_rows_cannot_be_told_is_one_dead_letter(label, message, options, cause):
    labels, output = label([message], **options)
    (letter,) = output.dead_letters
    assert not labels and cause in Notes.read(letter.headers).error


@pytest.mark.parametrize("as_string", [False, True])
def test_a_bad_row_is_a_dead_letter_alone_in_its_envelope(label, as_string):
    rows = [SPORT, {"id": "x", "story": "降准"}, MONEY, 42, {"id": "i" * 6000, "text": "降准"}]
    message = canal("UPDATE", json.dumps(rows) if as_string else rows, old=list("abcde"))
    labels, output = label([message], "data", [b"key"], [[("trace", b"t")]])
    assert [(m["id"], m["row"]) for m in labels] == [("1", 0), ("2", 2)]
    notes = [Notes.read(letter.headers) for letter in output.dead_letters]
    assert [(n.row, n.reason) for n in notes] == [
        (1, "invalid"),
        (3, "invalid"),
        (4, "label_too_large"),
    ]
    for note, (key, value, headers) in zip(notes, output.dead_letters, strict=True):
        copy = json.loads(value)
        copy["data"] = json.loads(copy["data"]) if as_string else copy["data"]
        assert copy == canal("UPDATE", [rows[note.row]], old=["abcde"[note.row]])
        assert (key, headers[0]) == (b"key", ("trace", b"t"))
    (mended,), _ = label([output.dead_letters[0].value], "data", text_field="story")
    assert mended["id"] == "x"


def test_a_large_envelope_is_not_copied_for_each_bad_row_and_a_replay_reads_one_row(label):
    message = {"data": [{"story": str(n)} for n in range(8000)], "padding": "x" * 8000}
    _, output = label([message], "data")
    assert [Notes.read(letter.headers).omitted for letter in output.dead_letters] == [True] * 8000
    labels, _ = label([message], "data", headers=[[(ONLY_ROW, b"7")]], text_field="story")
    assert [m["row"] for m in labels] == [7]


def test_default_ids_and_copied_fields(label):
    rows = [{"text": "降准", "url": "u"}, {"text": "进球", "table": "own"}]
    messages = [canal("INSERT", rows), {"data": rows[0]}, {"data": []}]
    labels, output = label(messages, "data", copy_fields="table,url")
    assert [m["id"] for m in labels] == ["docs-2-100-0", "docs-2-100-1", "docs-2-101-0"]
    assert [m["fields"] for m in labels[:2]] == [{"table": "posts", "url": "u"}, {"table": "own"}]
    assert output.counts["skipped:no_rows"] == 1
    labels, _ = label(messages, "data", [b"k"] * 3, key_as_id=True)
    assert [m["id"] for m in labels] == ["k-0", "k-1", "k"]


def test_rows_may_be_plain_texts(label):
    labels, _ = label([{"texts": [SPORT["text"], "[快讯]股市上涨"]}], "texts", plain_text=True)
    assert [m["label"] for m in labels] == ["体育", "财经"]


def test_reading_only_the_first_of_a_list_is_warned_of(label, caplog):
    labels, output = label([{"id": "a", "parts": [SPORT, MONEY]}], text_field="parts.0.text")
    assert (len(labels), output.counts["ambiguous"]) == (1, 1)
    assert "--rows-field" in caplog.text


def test_a_fractional_id_stays_a_number_and_meets_its_feedback(label):
    _, output = label([MONEY | {"id": 1.5}])
    (record,) = decode_labels(output.labels)
    assert record.id == json.loads(output.reviews[0].value)["id"] == 1.5
    assert decode_feedback(b'{"id": 1.5, "label": "a"}', 0)[0] == str(record.id)


def test_a_candidate_s_labels_name_their_rows(model, weak_model):
    settings = LabellingSettings(DocumentSettings(rows_field="data"))
    serving = replace(Serving(served(model), served(weak_model), "canary"), percent=50)
    batch = batch_of([{"data": [MONEY | {"id": n} for n in range(50)]}])
    labels = list(
        map(json.loads, Labeller(settings).label(batch, {"main": serving}, LIMITS).labels)
    )
    assert [m["row"] for m in labels] == list(range(50))
    assert len({m["model"] for m in labels}) == 2


_names = st.sampled_from(["data", "old", "type", "text", "id", "schema", "payload", "0", "op"])
_json = st.recursive(
    st.none() | st.integers() | st.floats() | st.sampled_from(["", "{", "降准", "[]"]),
    lambda inner: st.lists(inner) | st.dictionaries(_names, inner) | inner.map(json.dumps),
    max_leaves=8,
)


@pytest.mark.slow
@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(
    st.dictionaries(_names, _json) | st.fixed_dictionaries({"data": st.lists(_json)}),
    st.sampled_from([FIRST_ROW, {"rows_field": "data"}, {"rows_field": "payload.data.0"}, {}]),
)
def test_no_envelope_crashes_the_worker_or_vanishes(label, message, options):
    labels, output = label([to_json(message)], **options)
    outcomes = len(labels) + len(output.dead_letters) + output.counts["skipped"]
    is_listed = options.get("rows_field") == "data" and message.keys() == {"data"}
    rows = message["data"] if is_listed and isinstance(message["data"], list) else ()
    assert outcomes >= max(len(rows), 1)
