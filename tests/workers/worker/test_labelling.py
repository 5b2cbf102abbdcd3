import json
import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.corpora import sample_model, sample_rows
from tests.pipeline import to_json
from textcls.curation.suggestions import doubts
from textcls.inputs.messages import Fields
from textcls.labels.building import LabelSettings
from textcls.model.rules import Rule
from textcls.training.policies import adjust
from workers.messages.dead_letters import Notes
from workers.messages.documents import DocumentSettings
from workers.messages.records import Batch, record_size
from workers.scoring.settings import LabellingSettings, ReviewSettings
from workers.store.reloader import Served, Serving
from workers.worker.delivery import OutputLimits
from workers.worker.labelling import Labeller

LIMITS = OutputLimits(10_000, 10_000, 10_000)
TEXT = "央行宣布降准，股市上涨"
NO_REVIEWS = ReviewSettings(0, 0)


def served(model):
    return Served(model, 0, model.idf)


def batch_of(messages, keys=None, headers=None):
    values = [m if m is None or isinstance(m, bytes) else to_json(m) for m in messages]
    count = len(values)
    nothing = [None] * count
    offsets = range(100, 100 + count)
    return Batch(
        ["docs"] * count,
        [2] * count,
        offsets,
        [0] * count,
        keys or nothing,
        values,
        headers or nothing,
    )


def headlines(count):
    rows = sample_rows("test")
    return [
        {"id": f"d{n}", "text": rows[n % len(rows)]["text"][: 8 + n // len(rows)]}
        for n in range(count)
    ]


@pytest.fixture(scope="module")
def label(model):
    def run(
        messages, *, keys=None, headers=None, serving=None, fields=None, key_as_id=False, **options
    ):
        documents = DocumentSettings(fields or Fields(), key_as_id)
        labeller = Labeller(LabellingSettings(documents, **{"review": NO_REVIEWS, **options}))
        batch = batch_of(messages, keys, headers)
        output = labeller.label(batch, {"main": serving or Serving(served(model))}, LIMITS)
        return [json.loads(value.decode()) for value in output.labels], output

    return run


def test_a_label_names_its_model_epoch_source_and_truth(label, model):
    (message,), output = label([{"id": "a1", "text": TEXT, "label": 1, "unknown": [1]}])
    expected = model.classify([TEXT])
    message.pop("known", None)
    assert message == {
        "id": "a1",
        "label": model.labels[expected.best[0]],
        "confidence": pytest.approx(expected.confidence[0], abs=1e-4),
        "model": model.version,
        "idf_epoch": 0,
        "truth": "1",
        "partition": 2,
        "offset": 100,
    }
    assert (output.keys, output.counts["labelled"]) == ([b"a1"], 1)


def test_ids_keys_and_headers(label):
    messages = [{"id": 9223372036854775807, "text": TEXT}, {"text": TEXT}, {"id": 0, "text": TEXT}]
    keys, headers = [None, b"user-7", b""], [[("trace", b"t")], None, None]
    labels, output = label(messages, keys=keys, headers=headers)
    assert [m["id"] for m in labels] == [9223372036854775807, "docs-2-101", 0]
    assert (output.keys, output.headers) == ([b"9223372036854775807", b"user-7", b""], headers)
    assert label(messages, keys=keys, key_as_id=True)[0][1]["id"] == "user-7"


@pytest.mark.parametrize(
    "bad", [b"\xff\xfe\x00", b'{"text":', b"[]", b"42", b'{"text": null}', b'{"text": {}}', b""]
)
def test_a_bad_message_is_a_dead_letter_and_its_neighbours_are_labelled(label, bad):
    messages = [None, {"id": "a", "text": TEXT}, bad, {"id": "b", "text": TEXT}]
    labels, output = label(messages, keys=[b"k"] * 4, headers=[[("trace", b"t")]] * 4)
    assert [(m["id"], m["offset"]) for m in labels] == [("a", 101), ("b", 103)]
    ((key, value, headers),) = output.dead_letters
    assert (key, value, headers[0]) == (b"k", bad, ("trace", b"t"))
    notes = Notes.read(headers)
    assert (notes.reason, notes.topic, notes.partition, notes.offset) == ("invalid", "docs", 2, 102)
    assert +output.counts == Counter(
        {"skipped:null": 1}, labelled=2, skipped=1, dead_letter=1, invalid=1
    )


@pytest.mark.parametrize(
    "value",
    [
        b"\xef\xbb\xbf" + to_json({"text": TEXT}),
        to_json({"text": TEXT})[:-2] + b'\\ud83d"}',
        to_json({"text": TEXT + "\n\r\n\u2028\x00"}),
        to_json({"id": "x", "text": TEXT}).replace(b'"x"', b'"x\\ud83d"'),
    ],
)
def test_untidy_messages_get_the_clean_ones_label(label, value):
    (clean, untidy), _ = label([{"text": TEXT}, value])
    assert (untidy["label"], untidy["confidence"]) == (clean["label"], clean["confidence"])


def test_abstentions_and_cut_texts_say_so(label):
    texts = ["", "　", "！！！", "ꙮꙮꙮ", TEXT * 30_000]
    labels, output = label([{"text": text} for text in texts])
    assert all(m["label"] is None and m["reason"] and m["confidence"] >= 0 for m in labels[:4])
    assert [m.get("truncated", False) for m in labels] == [False] * 4 + [True]
    assert (output.counts["abstained"], output.counts["labelled"]) == (4, 1)


def test_message_settings(label):
    fields = Fields(text_field="post.body", id_field="uid", copy_fields="site,post.url")
    messages = [
        {"uid": 7, "post": {"body": TEXT}},
        {"site": "a", "post": {"body": TEXT, "url": "u"}},
    ]
    (bare, full), _ = label(messages, fields=fields)
    (plain,), _ = label([TEXT.encode()], fields=Fields(plain_text=True))
    assert (bare["id"], "fields" in bare) == (7, False)
    assert full["fields"] == {"site": "a", "post.url": "u"}
    assert bare["confidence"] == full["confidence"] == plain["confidence"]


def test_top_labels_and_terms(label):
    (message,), _ = label([{"text": TEXT}], labels=LabelSettings(top_labels=3, top_terms=2))
    first, second, third = message["top_labels"]
    assert first == {"label": message["label"], "confidence": message["confidence"]}
    assert first["confidence"] >= second["confidence"] >= third["confidence"]
    assert len(message["terms"]) == 2 and all(term in TEXT for term in message["terms"])


def test_what_would_not_fit_becomes_a_dead_letter_that_does(label):
    messages = [{"id": "i" * 6000, "text": TEXT}, b"x" * 20_000, {"text": TEXT}, {"text": TEXT}]
    labels, output = label(messages, headers=[None, None, [("big", bytes(20_000))], None])
    assert [m["offset"] for m in labels] == [103]
    notes = [Notes.read(letter.headers) for letter in output.dead_letters]
    assert sorted((n.offset, n.reason, n.omitted) for n in notes) == [
        (100, "label_too_large", False),
        (101, "invalid", True),
        (102, "label_too_large", True),
    ]
    assert all(record_size(*letter) <= LIMITS.dead_letters for letter in output.dead_letters)


@pytest.mark.parametrize("mode", ["shadow", "canary"])
def test_a_rollout_pairs_both_models_on_a_share_chosen_by_id(label, model, weak_model, mode):
    documents = headlines(4000)
    serving = Serving(served(model), served(weak_model), mode, 25)
    review = ReviewSettings(audit_rate=0.05, uncertain_rate=0)
    labels, _ = label(documents, serving=serving, review=review)
    alone = {
        m.version: label(documents, serving=Serving(served(m)))[0] for m in (model, weak_model)
    }
    for row, message in enumerate(labels):
        for opinion in filter(None, [message, message.get("other")]):
            expected = alone[opinion["model"]][row]
            assert (opinion["label"], opinion["confidence"]) == (
                expected["label"],
                expected["confidence"],
            )
        assert "other" in message or (message["model"] == model.version and "review" not in message)
        assert message.get("other", {}).get("model") != message["model"]
    paired = sum("other" in m for m in labels) / 4000
    by_candidate = sum(m["model"] == weak_model.version for m in labels) / 4000
    assert paired == pytest.approx(0.25 + 0.75 * 0.05, abs=0.035)
    assert by_candidate == (pytest.approx(0.25, abs=0.035) if mode == "canary" else 0)
    backwards, _ = label(documents[::-1], serving=serving, review=review)
    assert [m["model"] for m in backwards[::-1]] == [m["model"] for m in labels]


@pytest.mark.parametrize("step", [3, 1000])
def test_reviews_keep_their_rates_at_any_batch_size(model, step):
    documents = headlines(6000)
    random.Random(0).shuffle(documents)
    labeller = Labeller(LabellingSettings(review=ReviewSettings(0.05, 0.02)))
    batch, labels, reviews = batch_of(documents), [], []
    for start in range(0, len(batch), step):
        output = labeller.label(
            batch[start : start + step], {"main": Serving(served(model))}, LIMITS
        )
        labels += map(json.loads, output.labels)
        reviews += (json.loads(review.value) for review in output.reviews)
    kinds = Counter(review["review"] for review in reviews)
    assert 240 <= kinds["audit"] <= 360 and 90 <= kinds["uncertain"] <= 120
    marked = {m["id"]: (m["review"], m["label"]) for m in labels if "review" in m}
    assert {r["id"]: (r["review"], r["predicted"]) for r in reviews} == marked
    texts = {document["id"]: document["text"] for document in documents}
    assert all(review["text"] == texts[review["id"]] for review in reviews)
    tenth = sorted(m["confidence"] for m in labels)[600]
    low = [r["confidence"] <= tenth for r in reviews if r["review"] == "uncertain"]
    assert sum(low) >= 0.95 * len(low)


_texts = st.text(st.characters(exclude_categories=())) | st.just(TEXT)
_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | _texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_texts, inner, max_size=3),
    max_leaves=5,
)
_objects = st.fixed_dictionaries(
    {"text": _texts}, optional=dict.fromkeys(["id", "title", "html", "label", "extra"], _json)
).map(lambda message: json.dumps(message).encode())
_damaged = st.builds(
    lambda v, at, b: v[:at] + b + v[at + 1 :], _objects, st.integers(0, 80), st.binary(max_size=2)
)


@pytest.mark.slow
@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(
    st.lists(
        st.tuples(st.none() | st.binary(), st.none() | st.binary() | _objects | _damaged),
        min_size=1,
    ),
    st.sampled_from([Fields(), Fields(copy_fields="extra,id"), Fields(plain_text=True)]),
)
def test_no_bytes_crash_the_worker_or_vanish(label, records, fields):
    keys, values = map(list, zip(*records, strict=True))
    labels, output = label(
        values,
        keys=keys,
        fields=fields,
        key_as_id=True,
        labels=LabelSettings(2, 2),
        review=ReviewSettings(1, 1),
    )
    dead = [Notes.read(letter.headers).offset for letter in output.dead_letters]
    expected = [100 + row for row, value in enumerate(values) if value is not None]
    assert sorted([m["offset"] for m in labels] + dead) == expected
    assert all(0 <= message["confidence"] <= 1 for message in labels)
    assert all(json.loads(review.value.decode())["review"] for review in output.reviews)


def test_a_second_body_is_counted_and_warned_of_once(label, caplog):
    messages = [{"text": TEXT, "content": TEXT}] * 3 + [{"title": "要闻", "content": TEXT}]
    labels, output = label(messages)
    assert (output.counts["ambiguous"], len(labels)) == (3, 4)
    assert [r.message for r in caplog.records] == [
        '"content" may be the body of a document, and was not read: choose with --text-field'
    ]


def test_unfamiliar_text_is_counted_and_takes_at_most_half_of_the_reviews(label):
    foreign = [{"id": n, "text": f"Shares rose again on day {n}"} for n in range(1000)]
    labels, output = label(foreign + headlines(1000), review=ReviewSettings(0, 0.02))
    assert {(m["label"], m["reason"]) for m in labels[:1000]} == {(None, "unfamiliar")}
    assert output.counts["unfamiliar"] == 1000
    reviewed = Counter(m.get("reason") == "unfamiliar" for m in labels if "review" in m)
    assert reviewed == {True: 20, False: 20}


@pytest.mark.parametrize("name", ["tagged", "tree"])
def test_sets_and_paths_go_for_review_when_near_another_answer(label, name):
    model, rows = sample_model(name), headlines(2000)
    labels, output = label(rows, serving=Serving(served(model)), review=ReviewSettings(0, 0.02))
    doubt = doubts(model, model.classify([row["text"] for row in rows]))
    picked = [n for n, m in enumerate(labels) if "review" in m and "reason" not in m]
    assert len(picked) >= 10 and doubt[picked].min() >= np.quantile(doubt, 0.9)
    given = {
        m["id"]: [s["label"] for s in m["labels"]] if "labels" in m else m["label"] for m in labels
    }
    for item in (json.loads(review.value) for review in output.reviews):
        assert item["predicted"] == given[item["id"]]


def test_a_ruled_label_is_never_reviewed_as_uncertain(label, model):
    ruled = adjust(model, model.config, [Rule("的", model.labels[0])])
    labels, _ = label(headlines(2000), serving=Serving(served(ruled)), review=ReviewSettings(0, 1))
    assert {("rule" in m, "review" in m) for m in labels} >= {(True, False), (False, True)}
    assert not any("rule" in m and "review" in m for m in labels)


def test_a_multi_label_shadow_is_given_the_whole_truth(label, model):
    serving = Serving(served(model), served(sample_model("tagged")), "shadow", 100)
    (message,), _ = label([{"text": TEXT, "label": ["b", "a"]}], serving=serving)
    assert message["truth"] == ["a", "b"] and "labels" not in message
    assert message["other"]["labels"][0] == message["other"]["label"]
