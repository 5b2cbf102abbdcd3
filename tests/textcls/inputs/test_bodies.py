"""A body under any usual name is read alike from a message, a file and a Python mapping."""

import csv
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.corpora import write_rows
from tests.reading import read_documents
from textcls.errors import InputError
from textcls.inputs.messages import DocumentDecoder, Fields
from textcls.inputs.records import to_documents

TITLE, BODY, LESS = "今日要闻", "央行宣布降准，股市全线上涨，银行板块领涨", "别的内容"


def as_message(record, decoder=None):
    return (decoder or DocumentDecoder()).decode(json.dumps(record).encode())


def as_csv(path, records):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list({key: 0 for r in records for key in r}))
        writer.writeheader()
        writer.writerows(records)
    return path


@pytest.mark.parametrize(
    "record",
    [
        {"title": TITLE, "content": BODY},
        {"Headline": TITLE, "Body": BODY},
        {"标题": TITLE, "正文": BODY},
        {"title": TITLE, "description": BODY},
        {"title": TITLE, "text": "", "content": BODY},
        {"title": TITLE, "text": None, "content": BODY},
        {"title": TITLE, "summary": LESS, "content": BODY},
    ],
)
@pytest.mark.filterwarnings("error")
def test_every_door_reads_the_same_body(record, tmp_path):
    documents = [
        as_message(record),
        *to_documents([record]),
        *read_documents(write_rows(tmp_path / "a.jsonl", [record])),
        *read_documents(as_csv(tmp_path / "a.csv", [record])),
    ]
    assert [(d.title, d.text, d.unread) for d in documents] == [(TITLE, BODY, None)] * 4


def test_rows_of_one_file_may_keep_their_bodies_under_different_names(tmp_path):
    rows = [{"title": TITLE, "text": BODY}] * 10_000 + [{"title": TITLE, "content": BODY}]
    for path in (write_rows(tmp_path / "a.jsonl", rows), as_csv(tmp_path / "a.csv", rows)):
        assert {document.text for document in read_documents(path)} == {BODY}


def test_a_message_takes_its_truth_and_id_only_from_the_configured_fields():
    document = as_message({"content": BODY, "category": "财经", "uuid": "u1", "Label": "财经"})
    assert (document.label, document.id) == (None, None)


@pytest.mark.parametrize(
    ("record", "text", "unread"),
    [
        ({"text": LESS, "content": BODY}, LESS, "content"),
        ({"body": LESS, "content": BODY}, BODY, "body"),
        ({"title": TITLE, "story": BODY}, "", "story"),
        ({"title": TITLE, "content": {"rendered": BODY}}, "", "content"),
    ],
)
def test_a_body_that_may_be_unread_is_named(record, text, unread):
    decoder = DocumentDecoder()
    for _ in range(2):  # the second meets the quick path
        document = as_message(record, decoder)
        assert (document.text, document.unread) == (text, unread)
    with pytest.warns(UserWarning, match=f'"{unread}" may be the body'):
        assert to_documents([record])[0].text == text


def test_a_file_warns_of_a_second_body(tmp_path):
    rows = [{"text": LESS, "content": BODY}]
    for path in (write_rows(tmp_path / "a.jsonl", rows), as_csv(tmp_path / "a.csv", rows)):
        with pytest.warns(UserWarning, match=r'"content" may be the body.*--text-column'):
            assert [document.text for document in read_documents(path)] == [LESS]


def test_a_named_text_field_is_the_only_body():
    decoder = DocumentDecoder(Fields(text_field="text"))
    assert as_message({"text": LESS, "content": BODY}, decoder).unread is None
    assert as_message({"title": TITLE, "content": BODY}, decoder).text == ""


names = st.sampled_from(["text", "Content", "body", "summary", "query", "title", "headline", "x"])
records = st.dictionaries(names, st.sampled_from([None, "", " ", "ab", "a b c d", 1]), max_size=4)


@pytest.mark.slow
@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.lists(records, max_size=5))
def test_earlier_messages_never_change_how_one_is_read(stream):
    def outcome(record, decoder):
        try:
            return as_message(record, decoder)
        except InputError as error:
            return str(error)

    practised = DocumentDecoder()
    for record in stream * 2:
        assert outcome(record, practised) == outcome(record, DocumentDecoder())
